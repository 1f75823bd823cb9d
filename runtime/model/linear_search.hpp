// Finding a linear by its shape.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "runtime/model/manifest.hpp"

namespace ptxgen::model {

inline constexpr float kDefaultEpsilon = 1e-6F;
inline constexpr float kDefaultGateAlpha = 1.702F;

struct LinearShape {
  WeightGeometry weights;
  std::int64_t m = 0;
  Element input = Element::F32;
  Element output = Element::F32;
  std::int64_t x_stride = 0;
  std::int64_t y_stride = 0;
  std::int64_t align = kDefaultAlignment;
  std::int64_t top_k = 0;  ///< With this, the matrices are experts.
  bool input_per_expert = false;
  bool grouped = false;
  bool bias = false;
  /// These are a spec's words, or empty for its default.
  std::string_view activation, gate, gate_layout, norm, precision;
  std::optional<float> limit, gate_alpha, epsilon;
  bool combine = false;
  bool residual = false;
};

struct LinearMatch {
  const Kernel* kernel = nullptr;
  std::vector<std::int64_t> values;
};

/// What a linear writes unless its spec says otherwise.
Element default_output(Element input);

/// Whether the two read rows of k values in the same way. A group of k columns is a whole row under another name.
bool read_alike(WeightFormat a, WeightFormat b, std::int64_t k);

/// Of the kernels that serve the shape, the one that knew most of it when it was generated. Throws Status::NotFound
/// with the spec entry that would.
LinearMatch find_linear(const Manifest& manifest, const LinearShape& shape);

}  // namespace ptxgen::model
