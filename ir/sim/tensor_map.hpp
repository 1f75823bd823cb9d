// The simulator's own encoding of a tensor map, which is as opaque to its callers as a real one.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "ir/ptx/module.hpp"
#include "ir/sim/addresses.hpp"

namespace ptxgen::sim {

/// Axes are listed innermost first. Those beyond the rank have one element.
struct TensorMap {
  static constexpr int kLargestRank = 5;
  static constexpr std::uint64_t kSignature = 0x50414D524F534E54;

  using Corner = std::array<std::int64_t, kLargestRank>;

  std::uint64_t signature = 0;  ///< Tells an encoded map from other bytes.
  std::uint64_t base = 0;
  std::array<std::int64_t, kLargestRank> extents{1, 1, 1, 1, 1};
  std::array<std::uint64_t, kLargestRank> strides{};  ///< In bytes; the first is an element's size.
  std::array<std::uint32_t, kLargestRank> box{1, 1, 1, 1, 1};
  std::uint32_t rank = 0;
  std::uint32_t swizzle_bytes = 0;
  std::uint32_t unused = 0;

  std::uint32_t row_bytes() const { return box[0] * static_cast<std::uint32_t>(strides[0]); }
  std::uint64_t rows() const { return std::uint64_t{box[1]} * box[2] * box[3] * box[4]; }

  /// Calls `visit(global address, shared address, bytes)` for what each chunk of a box has inside the tensor. The
  /// corner must lie at the start of a chunk.
  void for_each_chunk(const Corner& corner, std::uint32_t shared, const auto& visit) const {
    const auto element_bytes = static_cast<std::int64_t>(strides[0]);
    const std::int64_t first = corner[0] * element_bytes;
    const std::int64_t end = std::min(first + row_bytes(), extents[0] * element_bytes);
    for (std::uint64_t row = 0; row < rows(); ++row, shared += row_bytes()) {
      std::uint64_t global = base, rest = row;
      bool inside = true;
      for (std::uint32_t axis = 1; axis < rank; rest /= box[axis++]) {
        const std::int64_t index = corner[axis] + static_cast<std::int64_t>(rest % box[axis]);
        inside = inside && index >= 0 && index < extents[axis];
        global += static_cast<std::uint64_t>(index) * strides[axis];
      }
      for (std::int64_t at = std::max<std::int64_t>(first, 0); inside && at < end; at += kChunkBytes) {
        visit(global + at, swizzled(shared + static_cast<std::uint32_t>(at - first), swizzle_bytes),
              static_cast<std::uint32_t>(std::min<std::int64_t>(end - at, kChunkBytes)));
      }
    }
  }
};

static_assert(sizeof(TensorMap) == ptx::kTensorMapBytes);

}  // namespace ptxgen::sim
