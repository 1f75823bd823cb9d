// The two programs of a sum that several blocks share.
#pragma once

#include "emitters/einsum/planning/index_program.hpp"

namespace ptxgen::emitters {

/// The program, storing dense parts in place of its results. They are in the order of its kept axes.
IndexProgram storing_parts(IndexProgram program, const TensorPlace& parts);

/// The program that adds those parts up into the results.
IndexProgram adding_parts(const IndexProgram& program, const TensorPlace& parts, const Size& splits);

/// With its kept axes from the output's shortest stride up.
IndexProgram in_output_order(IndexProgram program);

}  // namespace ptxgen::emitters
