// What the references of all operations share: which outputs are compared, and how the result is told.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "generator/bytes.hpp"
#include "runtime/model/element.hpp"

namespace ptxgen::generator {

/// The products that a reference may take before it samples the outputs.
inline constexpr std::int64_t kDefaultBudget = 1 << 25;

struct Verdict {
  std::string failure;        ///< Empty if the output is right.
  std::int64_t compared = 0;  ///< The outputs that were held against their exact values.
  double worst = 0;           ///< The largest error, as a share of its bound.

  bool ok() const { return failure.empty(); }
};

/// Adds up the comparisons of single outputs.
class Tally {
 public:
  /// `share` is as from `share_of_bound`. `describe` gives the words for a wrong output, and is called for the first.
  void add(double share, const auto& describe) {
    ++compared_;
    worst_ = std::max(worst_, share);
    if (share <= 1) return;
    if (wrong_++ == 0) first_wrong_ = describe();
  }

  /// A `coverage_failure`, of an output that was not written or a gap that was, goes before any wrong value.
  Verdict verdict(const std::string& coverage_failure) const;

 private:
  std::int64_t compared_ = 0;
  std::int64_t wrong_ = 0;
  double worst_ = 0;
  std::string first_wrong_;
};

/// `wanted` of the indices below `count`, in order: the ends, where tails go wrong, and random ones between.
std::vector<std::int64_t> sample_indices(std::int64_t count, std::int64_t wanted);

/// What keeping and judging one output costs. It bounds the memory when k is small.
inline constexpr std::int64_t kProductsPerOutput = 64;
/// The indices that are sampled along an axis, however small the budget.
inline constexpr std::int64_t kFewestPerAxis = 16;

inline std::vector<std::int64_t> sample_axis(std::int64_t count, std::int64_t wanted) {
  return sample_indices(count, std::max(wanted, kFewestPerAxis));
}

/// At most 1 if `value`, which was stored as `element`, is right.
double share_of_bound(double exact, double bound, double value, model::Element element);

inline bool is_poison(ByteView bytes) {
  return std::ranges::all_of(bytes, [](std::uint8_t byte) { return byte == kPoison; });
}

}  // namespace ptxgen::generator
