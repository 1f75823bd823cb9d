#include "runtime/tensor_map.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "runtime/model/fail.hpp"

namespace ptxgen::runtime {
namespace {

static_assert(sizeof(cu::TensorMap) == model::kTensorMapBytes);

// Both by the bit width of a number of bytes, which for a swizzle is counted in 32s.
constexpr std::array kTypes = {cu::kTensorUint8, cu::kTensorUint16, cu::kTensorUint32, cu::kTensorUint64};
constexpr std::array kSwizzles = {cu::kTensorSwizzleNone, cu::kTensorSwizzle32, cu::kTensorSwizzle64,
                                  cu::kTensorSwizzle128};

constexpr std::array<std::uint32_t, model::kMaxTensorRank> kEveryElement = {1, 1, 1, 1, 1};

}  // namespace

void check_can_encode(const Driver& driver, const model::Code& code) {
  if (driver.cuTensorMapEncodeTiled) return;
  for (const model::Variant& variant : code.variants) {
    for (const model::Step& step : variant.steps) {
      if (std::ranges::none_of(step.arguments, [](const auto& next) { return next.tensor_map.has_value(); })) continue;
      model::fail(Status::DriverTooOld,
                  "'{}' takes a tensor map, which needs a driver for CUDA 12.0, but the installed one supports {}; "
                  "upgrade it",
                  step.entry, cuda_version_text(driver.version()));
    }
  }
}

void encode_tensor_map(const Driver& driver, const model::TensorMap& map, const model::PlannedTensor& tensor,
                       cu::Address address, cu::TensorMap& encoded) {
  const int type = kTypes[std::bit_width<unsigned>(map.element_bytes) - 1];
  const int swizzle = kSwizzles[std::bit_width<unsigned>(map.swizzle / 32)];
  driver.check(driver.cuTensorMapEncodeTiled(&encoded, type, static_cast<std::uint32_t>(map.box.size()),
                                             std::bit_cast<void*>(address), tensor.shape.data(), tensor.strides.data(),
                                             reinterpret_cast<const std::uint32_t*>(map.box.data()),
                                             kEveryElement.data(), cu::kTensorInterleaveNone, swizzle,
                                             cu::kTensorPromoteL2By128, cu::kTensorFillZeros),
               "encode a tensor map");
}

}  // namespace ptxgen::runtime
