// Shared memory is planned as plain data, so that a schedule's size is known before anything is emitted.
#pragma once

#include <concepts>

#include "ptxgen/dsl/kernel.hpp"

namespace ptxgen::tile {

template <std::integral Integer>
constexpr Integer ceil_div(Integer value, std::type_identity_t<Integer> divisor) {
  return (value + divisor - 1) / divisor;
}

template <std::integral Integer>
constexpr Integer round_up(Integer value, std::type_identity_t<Integer> multiple) {
  return ceil_div(value, multiple) * multiple;
}

struct Region {
  int offset = 0;
  int bytes = 0;

  dsl::Ptr in(const dsl::Ptr& memory) const { return memory + offset; }
};

/// Hands out the parts of a block's shared memory, or of one stage within it.
class Allocator {
 public:
  Region allocate(int bytes, int alignment = ptx::kSharedAlignment) {
    const Region region{round_up(bytes_, alignment), bytes};
    bytes_ = region.offset + bytes;
    return region;
  }

  int bytes(int alignment = ptx::kSharedAlignment) const { return round_up(bytes_, alignment); }

 private:
  int bytes_ = 0;
};

/// The least pitch from `bytes` on at which neighbouring rows fall into different banks, if each is read `run` bytes
/// at a time: an odd multiple of the run.
constexpr int conflict_free_pitch(int bytes, int run) { return (ceil_div(bytes, run) | 1) * run; }

}  // namespace ptxgen::tile
