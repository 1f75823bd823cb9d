// A softmax-weighted mean of values, over some of the keys. Such parts can be merged in any grouping.
#pragma once

#include <limits>
#include <optional>
#include <vector>

#include "ir/tile/accumulator.hpp"
#include "ir/tile/running_sums.hpp"
#include "ptxgen/dsl/value.hpp"

namespace ptxgen::emitters {

/// Scores count powers of two. A key that is not seen has `kUnseen`.
inline constexpr float kUnseen = -std::numeric_limits<float>::infinity();

struct SoftmaxPart {
  /// Of no keys. It is finite, so that its difference from any score is no NaN.
  static constexpr float kNoScore = std::numeric_limits<float>::lowest();

  dsl::F32 largest;                ///< Score.
  dsl::F32 sum;                    ///< Of the keys' weights: 2 to the power of their score less `largest`.
  std::vector<dsl::Value> values;  ///< Some columns of the values times those weights.

  /// The mean, or zeros if no key was seen. A `sink` is the score of one more key, whose value is zero.
  std::vector<dsl::Value> mean(const std::optional<dsl::F32>& sink) const;
};

SoftmaxPart merge(const std::vector<SoftmaxPart>& parts);

/// A lane's two rows of the MMAs, over its warp's keys so far. Its sums are those of its own columns of scores.
struct RunningSoftmax {
  tile::RunningSums<dsl::Value> largest, sums, values;

  /// Gives the keys' weights beside the largest score so far, to which it also brings the running sums. `places` has
  /// the layout of `values`.
  tile::Accumulator weigh(const tile::Accumulator& places, const tile::Accumulator& scores) const;
};

}  // namespace ptxgen::emitters
