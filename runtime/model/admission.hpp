// Checking a linear's weights, whole or one matrix of a stack at a time, and telling them apart.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "runtime/model/weight_format.hpp"

namespace ptxgen::model {

/// One buffer for each weight operand: the format's planes, and the same again for a gate. None needs any alignment.
using WeightPlanes = std::vector<std::span<const std::byte>>;

/// Throws Status::BadWeights, naming a wrong length or the first bad element.
void check_weights(const WeightGeometry& geometry, const WeightPlanes& planes);

/// The same for `planes` that hold matrix `index` of the stack alone.
void check_matrix(const WeightGeometry& geometry, std::size_t index, const WeightPlanes& planes);

// The same two for all of a kernel's weights.
void check_weights(const BankGeometry& geometry, const WeightPlanes& planes);
void check_matrix(const BankGeometry& geometry, std::size_t index, const WeightPlanes& planes);

/// XXH3-64 of one matrix's planes, end to end. It tells weights apart in diagnostics, and is no signature.
std::uint64_t matrix_fingerprint(const WeightPlanes& planes);

/// XXH3-64 of the matrices' fingerprints, so that they can arrive in any order. A lone matrix keeps its own.
std::uint64_t stack_fingerprint(std::span<const std::uint64_t> matrices);

/// Of weights that passed the check.
std::uint64_t fingerprint(std::int64_t matrices, const WeightPlanes& planes);

}  // namespace ptxgen::model
