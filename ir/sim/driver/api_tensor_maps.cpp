// Tensor maps, with the limits that cuda.h gives.
#include <cstring>

#include "ir/sim/driver/api.hpp"
#include "ir/sim/tensor_map.hpp"

namespace ptxgen::sim::api {
namespace {

constexpr std::uint64_t kLargestExtent = std::uint64_t{1} << 32, kStrideLimit = std::uint64_t{1} << 40;
constexpr std::uint32_t kLargestBox = 256, kLargestElementStride = 8;

bool is_up_to(int value, int last) { return value >= 0 && value <= last; }

}  // namespace

void cuTensorMapEncodeTiled(void* encoded, int type, std::uint32_t rank, void* base, const std::uint64_t* extents,
                            const std::uint64_t* strides, const std::uint32_t* box,
                            const std::uint32_t* element_strides, int interleave, int swizzle, int l2_promotion,
                            int fill) {
  current_context();
  require(state().card.compute_capability >= ptx::kHopperSm, abi::ERROR_NOT_SUPPORTED);
  require(encoded != nullptr && reinterpret_cast<std::uintptr_t>(encoded) % ptx::kTensorMapAlignment == 0);
  require(extents != nullptr && strides != nullptr && box != nullptr && element_strides != nullptr);
  require(rank >= 1 && rank <= TensorMap::kLargestRank);
  require(is_up_to(type, abi::kLastTensorType) && is_up_to(interleave, abi::kLastInterleave));
  require(is_up_to(swizzle, abi::kLastSwizzle) && is_up_to(l2_promotion, abi::kLastL2Promotion));
  require(is_up_to(fill, abi::kLastFill));
  require(type < std::ssize(abi::kTensorElementBytes) && interleave == 0 && fill == 0, abi::ERROR_NOT_SUPPORTED);

  TensorMap map{.signature = TensorMap::kSignature,
                .base = reinterpret_cast<std::uintptr_t>(base),
                .strides = {abi::kTensorElementBytes[type]},
                .rank = rank,
                .swizzle_bytes = swizzle == 0 ? 0 : kChunkBytes << swizzle};
  require(map.base % kChunkBytes == 0);
  for (std::uint32_t axis = 0; axis < rank; ++axis) {
    require(extents[axis] >= 1 && extents[axis] <= kLargestExtent);
    require(box[axis] >= 1 && box[axis] <= kLargestBox);
    require(element_strides[axis] >= 1 && element_strides[axis] <= kLargestElementStride);
    map.extents[axis] = static_cast<std::int64_t>(extents[axis]);
    map.box[axis] = box[axis];
    if (axis == 0) continue;
    require(strides[axis - 1] % kChunkBytes == 0 && strides[axis - 1] < kStrideLimit);
    require(element_strides[axis] == 1, abi::ERROR_NOT_SUPPORTED);
    map.strides[axis] = strides[axis - 1];
  }
  require(map.row_bytes() % kChunkBytes == 0 && (swizzle == 0 || map.row_bytes() <= map.swizzle_bytes));
  std::memcpy(encoded, &map, sizeof map);
}

}  // namespace ptxgen::sim::api
