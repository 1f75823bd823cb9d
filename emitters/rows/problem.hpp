// The operations that treat each row by itself.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "emitters/kit/extent.hpp"
#include "runtime/model/weight_format.hpp"

namespace ptxgen::emitters {

/// x[m, k] of floats.
struct FloatRows {
  Extent m, k;
  model::Element input = model::Element::F32;
  std::optional<std::int64_t> x_stride;  ///< At least k.max; absent for dense rows.
};

/// y = x / sqrt(mean(x^2) + epsilon) * norm_weight
struct RmsNormProblem {
  static constexpr std::string_view kName = "rms_norm";
  static constexpr bool kIsUntuned = true;

  FloatRows x;
  model::Element output;
  float epsilon;
};

struct SoftmaxProblem {
  static constexpr std::string_view kName = "softmax";
  static constexpr bool kIsUntuned = true;

  FloatRows x;
  model::Element output;
};

/// The `ids` and `values` of each row's largest entries, from the largest down. Of equals the first comes first.
struct TopKProblem {
  static constexpr std::string_view kName = "top_k";
  static constexpr bool kIsUntuned = true;
  static constexpr int kMostChosen = 256;

  /// Over which entries `values` are a softmax.
  enum class Softmax : std::uint8_t { None, All, Chosen };
  static constexpr auto kSoftmaxNames = std::to_array<std::string_view>({"none", "all", "chosen"});

  FloatRows x;
  int top_k;  ///< At most k, at any launch.
  Softmax softmax;
};

/// y[i] = w[ids[i]], decoded; zeros if that id is out of range.
struct GatherProblem {
  static constexpr std::string_view kName = "gather";
  static constexpr bool kIsUntuned = true;

  Extent m, n, k;
  model::WeightFormat weight;
  model::Element index, output;
};

/// y[ids[i]] = x[i], unless that id is out of range. y has n rows.
struct ScatterProblem {
  static constexpr std::string_view kName = "scatter";
  static constexpr bool kIsUntuned = true;

  FloatRows x;
  Extent n;
  model::Element index, output;
};

}  // namespace ptxgen::emitters
