// How a tensor-parallel engine shares each layer among its ranks.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "generator/import/layers.hpp"

namespace ptxgen::generator {

inline constexpr std::int64_t kMaxRanks = 1024;

/// The member along which ranks cut the layer, or null if each has all of it.
std::int64_t LayerShape::* cut_axis(const Layer& layer);

class Ranks {
 public:
  Ranks(const Checkpoint& checkpoint, const Layers& layers);

  /// Each shape that one of `count` ranks gets, in their order. Throws InputError if a cut would have to
  /// fall within a block or a head.
  std::vector<LayerShape> shapes_of(const Layer& layer, std::int64_t count) const;

  /// Whether each rank has all of it for want of a rule for its name, or of a count of heads that settles the cut.
  bool is_left_whole(const Layer& layer, std::int64_t count) const;

 private:
  std::vector<std::int64_t> share_out(const Layer& layer, std::int64_t size, std::int64_t unit,
                                      std::int64_t count) const;
  std::optional<std::int64_t> share_heads(const Layer& layer, std::int64_t count) const;
  [[noreturn]] void fail(const Layer& layer, std::int64_t count, std::string_view cause) const;

  const Checkpoint& checkpoint_;
  /// An MLP's up projections must be cut where its down projection is, so all MLPs of one width share a unit.
  std::map<std::int64_t, std::int64_t> unit_of_width_;
};

}  // namespace ptxgen::generator
