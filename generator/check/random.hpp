#pragma once

#include <cstdint>

namespace ptxgen::generator {

/// SplitMix64. It fills gigabytes a second, and unlike the standard distributions it is the same in every library.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t bits() {
    std::uint64_t z = state_ += kStep;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
    return z ^ (z >> 31);
  }

  /// As it would be after `count` calls of `bits`.
  Random skipped(std::uint64_t count) const { return Random{state_ + count * kStep}; }

  /// From 0 to `count` - 1, for counts up to 2^32.
  std::int64_t below(std::int64_t count) {
    return static_cast<std::int64_t>((bits() >> 32) * static_cast<std::uint64_t>(count) >> 32);
  }

  double uniform(double low, double high) { return low + (high - low) * 0x1p-53 * static_cast<double>(bits() >> 11); }

 private:
  static constexpr std::uint64_t kStep = 0x9E3779B97F4A7C15;

  std::uint64_t state_;
};

}  // namespace ptxgen::generator
