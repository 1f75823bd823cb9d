#include "generator/bench/replicas.hpp"

#include <algorithm>
#include <array>

namespace ptxgen::generator {
namespace {

/// As if each array had an allocation of its own.
constexpr std::uint64_t kAlignment = 256;

}  // namespace

Replicas::Replicas(const runtime::Context& context, std::span<const ByteView> arrays, std::int64_t count,
                   std::span<const std::uint64_t> origins)
    : count_(count), memory_(context, 0) {
  for (const ByteView array : arrays) {
    const std::uint64_t origin = origins.empty() ? 0 : origins[arrays_.size()];
    const std::uint64_t padding = -origin % kAlignment;
    arrays_.push_back({pitch_ + padding, origin, array.size()});
    pitch_ += (padding + array.size() + kAlignment - 1) / kAlignment * kAlignment;
  }
  const std::uint64_t total = pitch_ * count;
  memory_ = runtime::DeviceMemory{context, total};
  const std::array<std::byte, kAlignment> zeros{};
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    const std::uint64_t start = arrays_[i].start;
    const std::uint64_t end = start + arrays_[i].bytes;
    memory_.upload(std::span{zeros}.first(start % kAlignment), start - start % kAlignment);
    upload(0, i, arrays[i]);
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
  const auto [start, origin, bytes] = arrays_.at(index);
  return {whole(copy).address + start + origin, bytes};
}

void Replicas::upload(std::int64_t copy, std::size_t index, ByteView contents) {
  memory_.upload(std::as_bytes(contents), copy * pitch_ + arrays_.at(index).start);
}

Bytes Replicas::download(std::int64_t copy, std::size_t index, runtime::cu::Stream stream) const {
  Bytes bytes(arrays_.at(index).bytes);
  memory_.download(std::as_writable_bytes(std::span{bytes}), copy * pitch_ + arrays_[index].start, stream);
  return bytes;
}

runtime::Buffer Replicas::whole(std::int64_t copy) const { return {memory_.buffer().address + copy * pitch_, pitch_}; }

}  // namespace ptxgen::generator
