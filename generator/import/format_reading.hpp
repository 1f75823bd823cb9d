// What the readers of each way to store a weight share.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "generator/import/layers.hpp"
#include "generator/import/stored_weight.hpp"

namespace ptxgen::generator {

/// Why no kernel takes the weight, or nothing if one does.
using Obstacle = std::optional<std::string>;

/// One weight on its way to becoming a layer.
struct FormatReading {
  const Checkpoint& checkpoint;
  const StoredWeight& weight;
  Layer& layer;
  std::set<std::string>& notes;
  std::string_view storage;  ///< For people: "AWQ".

  const StoredTensor& codes() const { return *weight.codes; }
  const Quantization& quantization() const { return checkpoint.quantization(); }

  std::string no_kernel_takes(std::string_view what) const;
  std::string no_kernel_takes_with(const StoredTensor& companion) const;

  /// `how` follows "no kernel takes AWQ weights".
  std::string no_kernel_takes_these(std::string_view how) const;

  [[noreturn]] void fail_scales(std::string_view cause) const;

  /// Gives the layer its scales. `own` names the format's other companions, and any further one is an obstacle.
  Obstacle take_scales(std::span<const std::string_view> own = {}) const;
};

/// UE8M0 or a float, if the tensor holds either.
std::optional<model::Element> scale_element(const StoredTensor& scales);

/// As an element that a linear's x, y and bias can have.
std::optional<model::Element> float_element(const StoredTensor& tensor);

}  // namespace ptxgen::generator
