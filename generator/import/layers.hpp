// Finds the linears among a checkpoint's tensors.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "generator/import/checkpoint.hpp"
#include "generator/import/naming.hpp"
#include "runtime/model/weight_format.hpp"

namespace ptxgen::generator {

struct LayerShape {
  std::int64_t matrices = 1;
  std::int64_t n = 0;
  std::int64_t k = 0;

  bool operator==(const LayerShape&) const = default;
};

/// All that one launch of an ungated linear reads.
struct Layer {
  enum class Stack : std::uint8_t { None, Experts, Groups };

  struct Part {
    const StoredTensor* codes = nullptr;
    const StoredTensor* scales = nullptr;
    const StoredTensor* bias = nullptr;
  };

  std::vector<Part> parts;  ///< One for all the matrices, or one for each.
  model::WeightFormat format;
  LayerShape shape;
  Stack stack = Stack::None;
  Role role = Role::Other;

  const std::string& name() const { return parts[0].codes->name; }
  bool has_bias() const { return parts[0].bias != nullptr; }

  /// Whether their weights are stored alike.
  bool is_like(const Layer& other) const;

  /// In quotes, and with `*` for the numbers of its experts.
  std::string shown_name() const;

  /// For people: "8 experts of q4_k [512, 256]".
  std::string text() const;
};

/// In the order of the checkpoint's tensors, to which they point.
using Layers = std::deque<Layer>;

using SkipTensor = std::function<void(const StoredTensor&, std::string_view reason)>;

/// Once all is known to be well, `skip` hears of each tensor that is in no layer. Throws InputError for a weight whose
/// scales are missing or do not fit it, and for a stack that lacks an expert or has an odd one.
Layers find_layers(const Checkpoint& checkpoint, const SkipTensor& skip = {});

/// The gate of this up projection, if one kernel could read both.
const Layer* find_gate(const Layers& layers, const Layer& up);

}  // namespace ptxgen::generator
