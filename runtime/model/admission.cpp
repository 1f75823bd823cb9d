#include "runtime/model/admission.hpp"

#include <utility>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "runtime/model/fail.hpp"
#include "runtime/model/weight_rules.hpp"

namespace ptxgen::model {
namespace {

using Bytes = std::span<const std::byte>;

/// The weights, and then the gate's.
std::vector<MatrixBytes> sets_of(const WeightGeometry& geometry, const WeightPlanes& planes) {
  const bool scaled = geometry.format.scales.has_value();
  const auto set = [&](std::size_t first, std::string_view suffix) {
    return MatrixBytes{planes.at(first), scaled ? planes.at(first + 1) : Bytes(), suffix};
  };
  if (!geometry.gated) return {set(0, "")};
  return {set(0, ""), set(scaled ? 2 : 1, "_gate")};
}

void check_lengths(const WeightGeometry& geometry, const WeightPlanes& planes) {
  if (!is_valid(geometry.format)) fail(Status::InvalidArgument, "{} is no valid format", geometry.text());
  for (const MatrixBytes& set : sets_of(geometry, planes)) {
    const auto check = [&](std::string_view name, Bytes bytes, std::int64_t expected) {
      if (std::cmp_equal(bytes.size(), expected)) return;
      fail(Status::BadWeights, "{}{} has {} bytes, but {} needs exactly {}", name, set.suffix, bytes.size(),
           geometry.text(), expected);
    };
    check("w", set.codes, geometry.code_bytes());
    check("scales", set.scales, geometry.scale_bytes());
  }
}

WeightPlanes matrix_of(const WeightGeometry& geometry, WeightPlanes planes, std::int64_t index) {
  for (Bytes& plane : planes) {
    const std::size_t bytes = plane.size() / geometry.matrices;
    plane = plane.subspan(index * bytes, bytes);
  }
  return planes;
}

}  // namespace

void check_weights(const WeightGeometry& geometry, const WeightPlanes& planes) {
  check_lengths(geometry, planes);
  for (std::int64_t i = 0; i < geometry.matrices; ++i) check_matrix(geometry, i, matrix_of(geometry, planes, i));
}

void check_matrix(const WeightGeometry& geometry, std::size_t index, const WeightPlanes& planes) {
  if (std::cmp_greater_equal(index, geometry.matrices)) {
    fail(Status::InvalidArgument, "there is no expert or group {} in {}", index, geometry.text());
  }
  WeightGeometry one = geometry;
  one.matrices = 1;
  try {
    check_lengths(one, planes);
    for (const MatrixBytes& set : sets_of(one, planes)) check_values(one, set);
  } catch (const Error& error) {
    if (geometry.matrices == 1) throw;
    fail(error.status(), "in expert or group {}, {}", index, error.what());
  }
}

std::uint64_t matrix_fingerprint(const WeightPlanes& planes) {
  XXH3_state_t state{};
  XXH3_64bits_reset(&state);
  for (const Bytes plane : planes) XXH3_64bits_update(&state, plane.data(), plane.size());
  return XXH3_64bits_digest(&state);
}

std::uint64_t stack_fingerprint(std::span<const std::uint64_t> matrices) {
  return matrices.size() == 1 ? matrices.front() : matrix_fingerprint({std::as_bytes(matrices)});
}

std::uint64_t fingerprint(const WeightGeometry& geometry, const WeightPlanes& planes) {
  std::vector<std::uint64_t> matrices(geometry.matrices);
  for (std::int64_t i = 0; i < geometry.matrices; ++i) matrices[i] = matrix_fingerprint(matrix_of(geometry, planes, i));
  return stack_fingerprint(matrices);
}

}  // namespace ptxgen::model
