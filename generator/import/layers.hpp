// Finds the linears among a checkpoint's tensors.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <set>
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
    const StoredTensor* zeros = nullptr;
    const StoredTensor* tensor_scale = nullptr;
    const StoredTensor* bias = nullptr;

    using Member = const StoredTensor* Part::*;
    static Member member_for(model::PlaneRole role);

    /// Those that it has.
    std::vector<const StoredTensor*> tensors() const;
  };

  std::vector<Part> parts;  ///< One for all the matrices, or one for each.
  model::WeightFormat format;
  LayerShape shape;
  Stack stack = Stack::None;
  Role role = Role::Other;
  const Tower* tower = nullptr;
  bool is_bare = false;           ///< No module's weight, so only its own model's code says which way round it lies.
  bool has_static_input = false;  ///< The checkpoint has one scale by which to quantise all of x.

  const std::string& name() const { return parts[0].codes->name; }
  bool has_bias() const { return parts[0].bias != nullptr; }

  /// Its place in the config's lists.
  std::optional<std::int64_t> number() const { return layer_number(name()); }

  /// Whether it is one E4M3 matrix with one scale, which a kernel for `fp8` can take as part of its alpha.
  bool fits_fp8() const;

  /// Whether their weights are stored alike.
  bool is_like(const Layer& other) const;

  /// In quotes, and with `*` for the numbers of its experts.
  std::string shown_name() const;

  /// For people: "8 experts of q4_k [512, 256]".
  std::string text() const;
};

/// In the order of the checkpoint's tensors, to which they point.
using Layers = std::deque<Layer>;

/// Why a tensor is in no layer.
struct Omission {
  enum class Kind : std::uint8_t {
    NoLinear,  ///< A norm, an embedding or the like, which needs no kernel.
    Unclear,   ///< Nothing settles how the model uses it.
    Unserved,  ///< A linear's weight, stored in a way that no kernel reads.
  };

  Kind kind = Kind::NoLinear;
  std::string reason;
};

struct LeftOut {
  const StoredTensor* codes = nullptr;
  Omission why;
};

/// What became of a checkpoint's weights.
struct Survey {
  Layers layers;
  std::vector<LeftOut> left_out;  ///< In the order of their names.
  std::set<std::string> notes;
};

/// Throws InputError for a weight whose scales are missing or contradict it, and for a stack that lacks an expert or
/// has an odd one.
Survey find_layers(const Checkpoint& checkpoint);

/// The gate of this up projection, if one kernel could read both.
const Layer* find_gate(const Layers& layers, const Layer& up);

/// The keys' and the values' projections, if they take the same x as this one of queries. Otherwise none.
std::vector<const Layer*> find_keys_and_values(const Layers& layers, const Layer& queries);

}  // namespace ptxgen::generator
