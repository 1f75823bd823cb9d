#include <cstring>

#include "ir/sim/block.hpp"

namespace ptxgen::sim {
namespace {

using ptx::Op;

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

/// Four 8 x 8 matrices of 16-bit elements. Each lane addresses one row in memory.
using MatrixRows = Lanes<std::array<std::uint16_t, 8>>;

/// The element that one half of a lane's register for a matrix holds.
std::uint16_t& element_of(MatrixRows& rows, int matrix, int lane, int half, bool transposed) {
  const int line = lane / 4, along = lane % 4 * 2 + half;
  return transposed ? rows[8 * matrix + along][line] : rows[8 * matrix + line][along];
}

}  // namespace

std::uint32_t Block::Issue::shared_address(int argument, int lane, std::uint32_t alignment) const {
  const std::uint32_t address = word(argument, lane) + arguments[argument].offset;
  if ((address & (alignment - 1)) != 0) {
    fail(Check::Alignment, "shared offset {} is misaligned: it must be a multiple of {}",
         static_cast<std::int32_t>(in_block(address, 0) - in_block(shared_base, 0)), alignment);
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

const std::byte* Block::read_global(std::uint64_t address, std::uint32_t bytes, Op op) {
  if (op == Op::LoadReadOnly) return cluster_.global.read(address, bytes, Reader::NonCoherent);
  const bool early = op != Op::PeekGlobal && cluster_.shape.programmatic && !ordering_.is_after_grid_wait(site_.thread);
  return cluster_.global.read(address, bytes, early ? Reader::BeforeGridWait : Reader::Ordinary);
}

std::byte* Block::write_global(std::uint64_t address, std::uint32_t bytes) {
  if (cluster_.shape.programmatic && !ordering_.is_after_grid_wait(site_.thread)) {
    fail(Check::GridDependency, "writes global address {:#x} before griddepcontrol.wait", address);
  }
  return cluster_.global.write(address, bytes);
}

void Block::load(const Issue& issue) {
  const int width = issue.form.width;
  const std::uint32_t element = element_bytes(issue.form), bytes = element * width;
  if (issue.form.op == Op::LoadShared) {
    issue.warp.loaded_register = issue.arguments[0].index;
    issue.warp.met_before_load = ordering_.last_met(issue.warp.index);
  }
  for_each_thread(issue.warp, issue.active, [&](int lane) {
    const std::byte* source = issue.form.op == Op::LoadShared
                                  ? shared_.read(site_, issue.shared_address(width, lane, bytes), bytes)
                                  : read_global(issue.global_address(width, lane, bytes), bytes, issue.form.op);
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

// Each row counts as accessed by the lane that addresses it.
void Block::load_matrices(const Issue& issue) {
  check_whole_warp(issue);
  const int matrices = issue.form.slots[0].count;
  const bool transposed = issue.form.op == Op::LoadMatricesTransposed;
  MatrixRows rows;
  for_each_thread(issue.warp, kAllLanes, [&](int lane) {
    const std::uint32_t address = issue.shared_address(matrices, lane, kChunkBytes);
    std::memcpy(rows[lane].data(), shared_.read(site_, address, kChunkBytes), kChunkBytes);
  });
  for (int matrix = 0; matrix < matrices; ++matrix) {
    for (int lane = 0; lane < kLanes; ++lane) {
      issue.warp.registers.words[issue.arguments[matrix].index][lane] =
          element_of(rows, matrix, lane, 0, transposed) | std::uint32_t{element_of(rows, matrix, lane, 1, transposed)}
                                                              << 16;
    }
  }
}

void Block::store_matrices(const Issue& issue) {
  check_whole_warp(issue);
  const bool transposed = issue.form.op == Op::StoreMatricesTransposed;
  MatrixRows rows;
  for (int matrix = 0; matrix < issue.form.slots[1].count; ++matrix) {
    for (int lane = 0; lane < kLanes; ++lane) {
      const std::uint32_t pair = issue.word(1 + matrix, lane);
      element_of(rows, matrix, lane, 0, transposed) = static_cast<std::uint16_t>(pair);
      element_of(rows, matrix, lane, 1, transposed) = static_cast<std::uint16_t>(pair >> 16);
    }
  }
  for_each_thread(issue.warp, kAllLanes, [&](int lane) {
    const std::uint32_t address = issue.shared_address(0, lane, kChunkBytes);
    std::byte* target = shared_.write(site_, address, kChunkBytes, Writer::Store, ordering_.now(site_.thread));
    std::memcpy(target, rows[lane].data(), kChunkBytes);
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
    std::memcpy(target, read_global(issue.global_address(1, lane, bytes), source_bytes), source_bytes);
  });
}

}  // namespace ptxgen::sim
