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
std::vector<MatrixBytes> branches_of(const WeightGeometry& geometry, const WeightPlanes& planes) {
  const std::span all{planes};
  if (!geometry.gated) return {{all, ""}};
  return {{all.first(all.size() / 2), ""}, {all.last(all.size() / 2), kGateSuffix}};
}

void check_lengths(const WeightGeometry& geometry, const WeightPlanes& given) {
  if (!is_valid(geometry.format)) fail(Status::InvalidArgument, "{} is no valid format", geometry.text());
  const std::vector<Plane> planes = geometry.format.planes();
  const std::vector<std::int64_t> expected = geometry.operand_bytes();
  if (given.size() != expected.size())
    fail(Status::InvalidArgument, "{} has {} operands, not {}", geometry.text(), expected.size(), given.size());
  for (std::size_t i = 0; i < expected.size(); ++i) {
    if (std::cmp_equal(given[i].size(), expected[i])) continue;
    fail(Status::BadWeights, "{}{} has {} bytes, but {} needs exactly {}", planes[i % planes.size()].name(),
         i < planes.size() ? "" : kGateSuffix, given[i].size(), geometry.text(), expected[i]);
  }
}

WeightPlanes matrix_of(std::int64_t matrices, WeightPlanes planes, std::int64_t index) {
  for (Bytes& plane : planes) {
    const std::size_t bytes = plane.size() / matrices;
    plane = plane.subspan(index * bytes, bytes);
  }
  return planes;
}

}  // namespace

void check_weights(const WeightGeometry& geometry, const WeightPlanes& planes) {
  check_lengths(geometry, planes);
  for (std::int64_t i = 0; i < geometry.matrices; ++i)
    check_matrix(geometry, i, matrix_of(geometry.matrices, planes, i));
}

void check_matrix(const WeightGeometry& geometry, std::size_t index, const WeightPlanes& planes) {
  if (std::cmp_greater_equal(index, geometry.matrices)) {
    fail(Status::InvalidArgument, "there is no expert or group {} in {}", index, geometry.text());
  }
  WeightGeometry one = geometry;
  one.matrices = 1;
  try {
    check_lengths(one, planes);
    for (const MatrixBytes& branch : branches_of(one, planes)) check_values(one, branch);
  } catch (const Error& error) {
    if (geometry.matrices == 1) throw;
    fail(error.status(), "in expert or group {}, {}", index, error.what());
  }
}

void check_weights(const BankGeometry& geometry, const WeightPlanes& planes) {
  geometry.parts.size() == 1 ? check_weights(geometry.parts.front(), planes) : check_matrix(geometry, 0, planes);
}

void check_matrix(const BankGeometry& geometry, std::size_t index, const WeightPlanes& planes) {
  if (geometry.parts.size() == 1) return check_matrix(geometry.parts.front(), index, planes);
  auto next = planes.begin();
  for (std::size_t i = 0; i < geometry.parts.size(); ++i) {
    const auto first = std::exchange(next, next + std::ssize(geometry.parts[i].operand_bytes()));
    try {
      check_matrix(geometry.parts[i], index, {first, next});
    } catch (const Error& error) {
      fail(error.status(), "in part {}, {}", i, error.what());
    }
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

std::uint64_t fingerprint(std::int64_t matrices, const WeightPlanes& planes) {
  std::vector<std::uint64_t> each(matrices);
  for (std::int64_t i = 0; i < matrices; ++i) each[i] = matrix_fingerprint(matrix_of(matrices, planes, i));
  return stack_fingerprint(each);
}

}  // namespace ptxgen::model
