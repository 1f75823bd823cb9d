// How addresses of shared memory and of parameters are made up.
#pragma once

#include <cstdint>

namespace ptxgen::sim {

/// As on a GPU, the top byte of a shared address is the rank of the block that it lies in.
inline constexpr int kRankShift = 24;

constexpr std::uint32_t rank_of_address(std::uint32_t address) { return address >> kRankShift; }

constexpr std::uint32_t in_block(std::uint32_t address, std::uint32_t rank) {
  return (address & ((1U << kRankShift) - 1)) | rank << kRankShift;
}

/// No more aligned than a module declares, so that a kernel which assumes more is caught.
constexpr std::uint32_t shared_base(std::uint32_t alignment, std::uint32_t rank) {
  constexpr std::uint32_t kReservedBytes = 1024;
  return in_block(alignment < kReservedBytes ? kReservedBytes + alignment : alignment, rank);
}

/// Tensor copies and wgmma move shared memory in aligned chunks of this size.
inline constexpr std::uint32_t kChunkBytes = 16;

/// Permutes the chunks within each `width` bytes by the address's 128-byte line. A width of 0 changes nothing.
constexpr std::uint32_t swizzled(std::uint32_t address, std::uint32_t width) {
  return width == 0 ? address : address ^ (address / 128 % (width / kChunkBytes) * kChunkBytes);
}

/// What `cvta.param` adds, so that a kernel which leaves it out is caught.
inline constexpr std::uint64_t kGenericParameters = std::uint64_t{0x79} << 40;

}  // namespace ptxgen::sim
