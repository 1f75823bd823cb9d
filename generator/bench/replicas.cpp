#include "generator/bench/replicas.hpp"

#include <algorithm>
#include <array>

namespace ptxgen::generator {
namespace {

/// As if each array had an allocation of its own.
constexpr std::uint64_t kAlignment = 256;

}  // namespace

Replicas::Replicas(const runtime::Context& context, std::span<const ByteView> arrays, std::int64_t count)
    : count_(count), memory_(context, 0) {
  for (const ByteView array : arrays) {
    arrays_.push_back({pitch_, array.size()});
    pitch_ += (array.size() + kAlignment - 1) / kAlignment * kAlignment;
  }
  const std::uint64_t total = pitch_ * count;
  memory_ = runtime::DeviceMemory{context, total};
  const std::array<std::byte, kAlignment> zeros{};
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    const std::uint64_t end = arrays_[i].address + arrays_[i].bytes;
    memory_.upload(std::as_bytes(arrays[i]), arrays_[i].address);
    memory_.upload(std::span{zeros}.first(-end % kAlignment), end);
  }

  using runtime::cu::Address;
  const runtime::Driver& driver = context.driver();
  const auto copy = driver.entry_point<Address, Address, std::size_t>("cuMemcpyDtoD_v2");
  const Address base = memory_.buffer().address;
  const runtime::ContextScope current{context};
  for (std::uint64_t done = pitch_; done < total; done *= 2) {
    driver.check(copy(base + done, base, std::min(done, total - done)), "copy within the device");
  }
  context.synchronize();
}

runtime::Buffer Replicas::array(std::int64_t copy, std::size_t index) const {
  return {whole(copy).address + arrays_.at(index).address, arrays_.at(index).bytes};
}

runtime::Buffer Replicas::whole(std::int64_t copy) const { return {memory_.buffer().address + copy * pitch_, pitch_}; }

}  // namespace ptxgen::generator
