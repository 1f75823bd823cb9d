// The reference's own einsum. It shares no planning or indexing with the emitters.
#pragma once

#include <cstdint>
#include <vector>

#include "generator/check/einsum/operands.hpp"

namespace ptxgen::generator {

/// A float result. It has more bits than f64 on every host, so it can judge that type too.
struct Exact {
  long double value = 0;
  long double squares = 0;  ///< The sum of the products' squared magnitudes.
  long double imaginary = 0;
};

/// One element of a float type, real or complex.
Exact exact_at(model::Element element, const std::uint8_t* run, std::int64_t index);

/// For each axis of the output, the indices at which it is wanted.
using OutputGrid = std::vector<std::vector<std::int64_t>>;

/// The results at every point of `grid`, in row-major order.
std::vector<Exact> contract_floats(const emitters::EinsumProblem& problem, const Sizes& sizes, const Operands& operands,
                                   const OutputGrid& grid);

/// Likewise, modulo 2^64. Its low bits are right for every narrower type, signed or not.
std::vector<std::uint64_t> contract_integers(const emitters::EinsumProblem& problem, const Sizes& sizes,
                                             const Operands& operands, const OutputGrid& grid);

/// The products that either takes, with axes of these lengths.
double contraction_cost(const emitters::EinsumProblem& problem, const std::vector<std::int64_t>& lengths);

}  // namespace ptxgen::generator
