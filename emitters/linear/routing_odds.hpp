// What cost models expect of a routing in which every token picks its experts at random.
#pragma once

#include "emitters/linear/problem.hpp"

namespace ptxgen::emitters {

/// The rows of y that meet one matrix, on average, at the largest m.
double rows_per_matrix(const LinearProblem& problem);

/// How many matrices meet any.
double matrices_in_use(const LinearProblem& problem);

/// How many tiles of `tile_rows` those rows make, over all matrices.
double expected_x_tiles(const LinearProblem& problem, int tile_rows);
/// With routing, how many of those have more than `row` rows, which is positive.
double tiles_with_row(const LinearProblem& problem, int tile_rows, int row);

}  // namespace ptxgen::emitters
