// A warp's registers, stored lane by lane so that an instruction is a loop which the compiler vectorises.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <vector>

namespace ptxgen::sim {

inline constexpr int kLanes = 32;

using LaneMask = std::uint32_t;
inline constexpr LaneMask kAllLanes = ~LaneMask{0};

template <class T>
using Lanes = std::array<T, kLanes>;

/// A table, because not every host can shift each element of a vector by its own amount.
inline constexpr Lanes<LaneMask> kLaneBit = [] {
  Lanes<LaneMask> bits{};
  for (int lane = 0; lane < kLanes; ++lane) bits[lane] = LaneMask{1} << lane;
  return bits;
}();

inline int first_lane(LaneMask lanes) { return std::countr_zero(lanes); }

void for_each_lane(LaneMask lanes, const auto& visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(first_lane(lanes));
}

/// A decoded operand. Constants, parameters and special registers have registers too, so all sources read alike.
struct Argument {
  std::uint32_t index = 0;  ///< A register of the operand's width, or the step that a branch goes to.
  std::int32_t offset = 0;  ///< What an address adds to its register.
};

struct RegisterFile {
  std::vector<LaneMask> predicates;
  std::vector<Lanes<std::uint32_t>> words;  ///< 16-bit values too, zero-extended.
  std::vector<Lanes<std::uint64_t>> double_words;

  template <class T>
  T read(Argument source, int lane) const {
    if constexpr (std::is_same_v<T, bool>) {
      return (predicates[source.index] & kLaneBit[lane]) != 0;
    } else if constexpr (sizeof(T) == 8) {
      return std::bit_cast<T>(double_words[source.index][lane]);
    } else {
      return std::bit_cast<T>(words[source.index][lane]);
    }
  }

  void write(Argument result, LaneMask values, LaneMask active) {
    predicates[result.index] = (predicates[result.index] & ~active) | (values & active);
  }
  void write(Argument result, const Lanes<std::uint32_t>& values, LaneMask active) {
    blend(words[result.index], values, active);
  }
  void write(Argument result, const Lanes<std::uint64_t>& values, LaneMask active) {
    blend(double_words[result.index], values, active);
  }

 private:
  template <class T>
  static void blend(Lanes<T>& target, const Lanes<T>& values, LaneMask active) {
    if (active == kAllLanes) {
      target = values;
    } else {
      for_each_lane(active, [&](int lane) { target[lane] = values[lane]; });
    }
  }
};

/// An instruction that touches registers only.
using Computation = void (*)(RegisterFile& registers, const Argument* arguments, LaneMask active);

}  // namespace ptxgen::sim
