#include <cstring>

#include "ir/sim/block.hpp"

namespace ptxgen::sim {
namespace {

using ptx::Op;

constexpr std::uint32_t kCopyAlignment = 16;

static_assert(std::endian::native == std::endian::little, "registers and memory are copied byte for byte");

std::uint32_t element_bytes(const ptx::Form& form) { return bits(form.type) / 8; }

/// With constant sizes, so that no library call is made for each lane.
void copy_element(void* target, const void* source, std::uint32_t bytes) {
  if (bytes == 4) {
    std::memcpy(target, source, 4);
  } else if (bytes == 2) {
    std::memcpy(target, source, 2);
  } else {
    std::memcpy(target, source, 1);
  }
}

}  // namespace

std::uint32_t Block::Issue::shared_address(int argument, int lane, std::uint32_t alignment) const {
  const std::uint32_t address = word(argument, lane) + arguments[argument].offset;
  if ((address & (alignment - 1)) != 0) {
    fail(Check::Alignment, "shared offset {} is misaligned: it must be a multiple of {}",
         static_cast<std::int32_t>(address - SharedMemory::kBase), alignment);
  }
  return address;
}

std::uint64_t Block::Issue::global_address(int argument, int lane, std::uint32_t alignment) const {
  const auto address = warp.registers.read<std::uint64_t>(arguments[argument], lane) + arguments[argument].offset;
  if ((address & (alignment - 1)) != 0) {
    fail(Check::Alignment, "global address {:#x} is misaligned: it must be a multiple of {}", address, alignment);
  }
  return address;
}

const std::byte* Block::read_global(std::uint64_t address, std::uint32_t bytes, bool non_coherent) {
  if (non_coherent) return global_.read(address, bytes, Reader::NonCoherent);
  const bool early = programmatic_ && !ordering_.is_after_grid_wait(site_.thread);
  return global_.read(address, bytes, early ? Reader::BeforeGridWait : Reader::Ordinary);
}

std::byte* Block::write_global(std::uint64_t address, std::uint32_t bytes) {
  if (programmatic_ && !ordering_.is_after_grid_wait(site_.thread)) {
    fail(Check::GridDependency, "writes global address {:#x} before griddepcontrol.wait", address);
  }
  return global_.write(address, bytes);
}

void Block::load(const Issue& issue) {
  const int width = issue.form.width;
  const std::uint32_t element = element_bytes(issue.form), bytes = element * width;
  for_each_thread(issue.warp, issue.active, [&](int lane) {
    const std::byte* source =
        issue.form.op == Op::LoadShared
            ? shared_.read(site_, issue.shared_address(width, lane, bytes), bytes)
            : read_global(issue.global_address(width, lane, bytes), bytes, issue.form.op == Op::LoadReadOnly);
    for (int i = 0; i < width; ++i) {
      std::uint32_t value = 0;
      copy_element(&value, source + i * element, element);
      issue.warp.registers.words[issue.arguments[i].index][lane] = value;
    }
  });
}

void Block::store(const Issue& issue) {
  const std::uint32_t element = element_bytes(issue.form), bytes = element * issue.form.width;
  for_each_thread(issue.warp, issue.active, [&](int lane) {
    std::byte* target = issue.form.op == Op::StoreShared
                            ? shared_.write(site_, issue.shared_address(0, lane, bytes), bytes, Writer::Store,
                                            ordering_.now(site_.thread))
                            : write_global(issue.global_address(0, lane, bytes), bytes);
    for (int i = 0; i < issue.form.width; ++i) {
      const std::uint32_t value = issue.word(1 + i, lane);
      copy_element(target + i * element, &value, element);
    }
  });
}

void Block::copy_async(const Issue& issue) {
  const std::uint32_t bytes = issue.word(2, 0);
  for_each_thread(issue.warp, issue.active, [&](int lane) {
    const std::uint32_t source_bytes = issue.word(3, lane);
    if (source_bytes > bytes) fail(Check::Copy, "a copy of {} bytes has a source size of {}", bytes, source_bytes);
    std::byte* target = shared_.write(site_, issue.shared_address(0, lane, bytes), bytes, Writer::Copy,
                                      ordering_.copy_landing(site_.thread));
    std::memset(target, 0, bytes);
    if (source_bytes == 0) return;
    std::memcpy(target, read_global(issue.global_address(1, lane, bytes), source_bytes, false), source_bytes);
  });
}

void Block::copy_bulk(const Issue& issue) {
  for_each_thread(issue.warp, issue.active, [&](int lane) {
    const std::uint32_t bytes = issue.word(2, lane);
    if (bytes % kCopyAlignment != 0) {
      fail(Check::Copy, "a bulk copy's size must be a multiple of {}, not {}", kCopyAlignment, bytes);
    }
    Mbarrier& mbarrier = mbarrier_at(issue.shared_address(3, lane, Mbarrier::kBytes));
    check_in_phase(mbarrier);
    if (!ordering_.precedes_with_fence(mbarrier.initialised(), site_.thread)) {
      fail(Check::ProxyFence, "there is no fence.proxy.async between mbarrier.init and this copy");
    }
    const std::uint32_t target = issue.shared_address(0, lane, kCopyAlignment);
    const std::uint64_t source = issue.global_address(1, lane, kCopyAlignment);
    if (bytes == 0) return;
    std::byte* landing = shared_.write(site_, target, bytes, Writer::BulkCopy, mbarrier.end_of_this_phase());
    std::memcpy(landing, read_global(source, bytes, false), bytes);
    mbarrier.complete_bytes(bytes);
  });
  progressed_ = true;
}

}  // namespace ptxgen::sim
