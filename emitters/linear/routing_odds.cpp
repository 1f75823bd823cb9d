#include "emitters/linear/routing_odds.hpp"

#include <algorithm>
#include <cmath>

#include "ptxgen/tile/shared.hpp"

namespace ptxgen::emitters {
namespace {

constexpr double kTailDeviations = 2.5;

/// That a token picks a given matrix.
double chance(const LinearProblem& problem) {
  return std::min(static_cast<double>(problem.slots()) / static_cast<double>(problem.matrices()), 1.0);
}

/// By squaring, since `pow` need not round alike on every host.
double power(double base, std::int64_t exponent) {
  return exponent == 0 ? 1 : (exponent % 2 == 0 ? 1 : base) * power(base * base, exponent / 2);
}

/// Near the normal distribution's share below `deviations`.
double share_below(double deviations) {
  const double u = std::clamp(0.5 + deviations / (2 * kTailDeviations), 0.0, 1.0);
  return u * u * u * (10 - 15 * u + 6 * u * u);
}

}  // namespace

double rows_per_matrix(const LinearProblem& problem) {
  return static_cast<double>(problem.m.max * problem.slots()) / static_cast<double>(problem.matrices());
}

double matrices_in_use(const LinearProblem& problem) {
  return static_cast<double>(problem.matrices()) * (1 - power(1 - chance(problem), problem.m.max));
}

double expected_x_tiles(const LinearProblem& problem, int tile_rows) {
  if (!problem.routed()) return static_cast<double>(tile::ceil_div(problem.m.max, tile_rows) * problem.slots());
  return matrices_in_use(problem) + tiles_with_row(problem, tile_rows, tile_rows);
}

double tiles_with_row(const LinearProblem& problem, int tile_rows, int row) {
  const double mean = rows_per_matrix(problem), deviation = std::sqrt(mean * (1 - chance(problem))) + 0.1;
  const auto certain = static_cast<std::int64_t>(std::max(mean - kTailDeviations * deviation - row, 0.0) / tile_rows);
  auto tiles = static_cast<double>(certain);
  for (std::int64_t held = certain * tile_rows + row; static_cast<double>(held) < mean + kTailDeviations * deviation;
       held += tile_rows)
    tiles += share_below((mean - static_cast<double>(held) - 0.5) / deviation);
  return static_cast<double>(problem.matrices()) * tiles;
}

}  // namespace ptxgen::emitters
