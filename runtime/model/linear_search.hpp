// Finding a linear by its shape.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "runtime/model/manifest.hpp"

namespace ptxgen::model {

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
  std::string_view activation;  ///< This and `gate` are a spec's words, or empty.
  std::string_view gate;
  std::optional<float> limit;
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
