// Sorts a checkpoint's tensors into weights, each with the tensors that lie beside it.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "generator/import/checkpoint.hpp"

namespace ptxgen::generator {

/// A tensor that may be a linear's weight.
struct StoredWeight {
  enum class Form : std::uint8_t {
    Module,  ///< X.weight
    Blocks,  ///< X_blocks, whose last two axes are the blocks of a row and their bytes.
    Packed,  ///< X.qweight or the like, whose shape means what its format says.
    Bare,    ///< A parameter under any other name.
  };

  struct Companion {
    std::string_view part;  ///< What follows X in its name: "weight_scale", "bias".
    const StoredTensor* tensor;
  };

  const StoredTensor* codes = nullptr;
  std::string_view stem;  ///< X
  Form form = Form::Module;
  std::vector<Companion> companions;

  const StoredTensor* find(std::string_view part) const;

  /// The companion that holds the scales of the weight, under any maker's name.
  const StoredTensor* scales() const;

  /// A companion that is not those scales, the bias, about x and y, or `known`. It may change what the codes mean.
  const Companion* stranger(std::span<const std::string_view> known = {}) const;
};

/// Each tensor is the codes or a companion of one. They are in the order of their codes' names.
std::vector<StoredWeight> gather_weights(const Checkpoint& checkpoint);

}  // namespace ptxgen::generator
