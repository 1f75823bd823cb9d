#include "ir/sim/global_memory.hpp"

#include <algorithm>
#include <cstring>

#include "ir/sim/fault.hpp"

namespace ptxgen::sim {
namespace {

// The bits of a byte's state.
constexpr std::uint8_t kWritten = 1, kByThisLaunch = 2, kByEarlierLaunch = 4, kForbidden = 8;

constexpr std::uint64_t kAlignment = 256;
constexpr std::uint64_t kPageBytes = 4096;
constexpr std::uint64_t kLargestAllocation = std::uint64_t{1} << 40;

/// Keeps a small overrun out of the next allocation, and varies the low bits of addresses as a GPU does.
constexpr std::uint64_t kGap = (1 << 20) + kAlignment;

[[noreturn]] void refuse(std::uint64_t address, std::uint8_t state, Reader reader) {
  if ((state & kForbidden) != 0) {
    fail(Check::Bounds, "global address {:#x} is out of bounds, in the guard bytes around an operand", address);
  }
  if ((state & kWritten) == 0) fail(Check::Unwritten, "reads global address {:#x}, which nothing wrote", address);
  if ((state & kByThisLaunch) != 0 && reader == Reader::NonCoherent) {
    fail(Check::Race, "a non-coherent load reads global address {:#x}, which this launch wrote", address);
  }
  fail(Check::GridDependency, "reads global address {:#x}, which an earlier launch may still be writing, {}", address,
       reader == Reader::NonCoherent ? "with a non-coherent load, which griddepcontrol.wait does not hold back"
                                     : "before griddepcontrol.wait");
}

void mark_written_by_host(std::span<std::uint8_t> states) {
  for (std::uint8_t& state : states) state = (state & kForbidden) | kWritten;
}

}  // namespace

std::uint64_t GlobalMemory::allocate(std::uint64_t bytes) {
  if (bytes > kLargestAllocation) throw std::bad_alloc{};
  Allocation allocation{{next_address_, bytes}};
  allocation.data.reset(static_cast<std::byte*>(std::calloc(bytes + 1, 1)));
  allocation.states.reset(static_cast<std::uint8_t*>(std::calloc(bytes + 1, 1)));
  if (!allocation.data || !allocation.states) throw std::bad_alloc{};
  const std::uint64_t base = next_address_;
  allocations_.emplace(base, std::move(allocation));
  next_address_ += bytes / kAlignment * kAlignment + kGap;
  return base;
}

void GlobalMemory::free(std::uint64_t base) {
  allocations_.erase(base);
  recent_ = nullptr;
}

std::optional<AddressRange> GlobalMemory::allocation_at(std::uint64_t address) const {
  const auto after = allocations_.upper_bound(address);
  if (after == allocations_.begin() || !std::prev(after)->second.range.contains(address, 1)) return std::nullopt;
  return std::prev(after)->second.range;
}

void GlobalMemory::look_up(std::uint64_t address, std::uint64_t bytes) {
  const auto after = allocations_.upper_bound(address + kGap / 2);
  if (after == allocations_.begin()) {
    fail(Check::Bounds, "global address {:#x} is out of bounds, near no allocation", address);
  }
  recent_ = &std::prev(after)->second;
  if (const AddressRange& range = recent_->range; !range.contains(address, bytes)) {
    fail(Check::Bounds, "{} bytes at global address {:#x} are out of bounds, at offset {} of an allocation of {} bytes",
         bytes, address, static_cast<std::int64_t>(address - range.base), range.bytes);
  }
}

GlobalMemory::View GlobalMemory::view(std::uint64_t address, std::uint64_t bytes) {
  if (recent_ == nullptr || !recent_->range.contains(address, bytes)) look_up(address, bytes);
  const std::uint64_t offset = address - recent_->range.base;
  return {recent_->data.get() + offset, {recent_->states.get() + offset, bytes}};
}

void GlobalMemory::upload(std::uint64_t address, std::span<const std::byte> source) {
  const View target = view(address, source.size());
  std::ranges::copy(source, target.data);
  mark_written_by_host(target.states);
}

void GlobalMemory::download(std::uint64_t address, std::span<std::byte> target) {
  const View source = view(address, target.size());
  for (std::size_t i = 0; i < target.size(); ++i) {
    target[i] = source.data[i] | ((source.states[i] & kWritten) != 0 ? std::byte{0} : std::byte{0xFF});
  }
}

void GlobalMemory::copy(std::uint64_t target, std::uint64_t source, std::uint64_t bytes) {
  const View from = view(source, bytes), to = view(target, bytes);
  std::memmove(to.data, from.data, bytes);
  for (std::size_t i = 0; i < bytes; ++i) to.states[i] = (to.states[i] & kForbidden) | (from.states[i] & kWritten);
}

void GlobalMemory::fill(std::uint64_t address, std::span<const std::byte> pattern, std::uint64_t repeats) {
  const View target = view(address, std::min(repeats, kLargestAllocation + 1) * pattern.size());
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    for (std::uint64_t at = i; at < target.states.size(); at += pattern.size()) target.data[at] = pattern[i];
  }
  mark_written_by_host(target.states);
}

void GlobalMemory::forbid(std::uint64_t address, std::uint64_t bytes) {
  for (std::uint8_t& state : view(address, bytes).states) state |= kForbidden;
}

const std::byte* GlobalMemory::read(std::uint64_t address, std::uint32_t bytes, Reader reader) {
  const View source = view(address, bytes);
  const std::uint8_t checked = kWritten | kForbidden | (reader == Reader::Ordinary ? 0 : kByEarlierLaunch) |
                               (reader == Reader::NonCoherent ? kByThisLaunch : 0);
  std::uint8_t unusual = 0;
  for (const std::uint8_t state : source.states) unusual |= state ^ kWritten;
  if ((unusual & checked) == 0) return source.data;
  const auto bad = std::ranges::find_if(source.states, [&](int state) { return (state & checked) != kWritten; });
  refuse(address + (bad - source.states.begin()), *bad, reader);
}

std::byte* GlobalMemory::write(std::uint64_t address, std::uint32_t bytes) {
  const View target = view(address, bytes);
  for (std::uint32_t i = 0; i < bytes; ++i) {
    if ((target.states[i] & kForbidden) != 0) refuse(address + i, target.states[i], Reader::Ordinary);
    target.states[i] = kWritten | kByThisLaunch;
  }
  // An aligned store or chunk never straddles pages.
  recent_->unsettled_pages.insert((address - recent_->range.base) / kPageBytes);
  return target.data;
}

void GlobalMemory::update_unsettled(std::uint8_t (*update)(std::uint8_t)) {
  for (auto& [base, allocation] : allocations_) {
    for (const std::uint64_t page : allocation.unsettled_pages) {
      const std::uint64_t offset = page * kPageBytes;
      const View bytes = view(base + offset, std::min(kPageBytes, allocation.range.bytes - offset));
      std::ranges::transform(bytes.states, bytes.states.begin(), update);
    }
  }
}

void GlobalMemory::end_launch() {
  update_unsettled([](std::uint8_t state) -> std::uint8_t {
    return (state & kByThisLaunch) != 0 ? kWritten | kByEarlierLaunch : state;
  });
}

void GlobalMemory::synchronize() {
  update_unsettled([](std::uint8_t state) -> std::uint8_t { return state & (kWritten | kForbidden); });
  for (auto& [base, allocation] : allocations_) allocation.unsettled_pages.clear();
}

}  // namespace ptxgen::sim
