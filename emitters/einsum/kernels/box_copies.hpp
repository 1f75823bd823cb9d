// Moves one tensor's box between global memory and its panels.
#pragma once

#include "emitters/einsum/kernels/tile_space.hpp"
#include "emitters/einsum/planning/contraction_schedule.hpp"

namespace ptxgen::emitters {

class BoxCopies {
 public:
  BoxCopies(EntryBuilder& k, const TileSpace& space, const PanelBox& box);

  /// The box as a matrix, where `memory` is what its region is part of.
  tile::SharedTile matrix(const dsl::Ptr& memory) const;
  dsl::Ptr place_of(const dsl::Ptr& memory, const Position& position) const;

  /// What its tensor copies bring to a stage.
  int mapped_bytes() const { return map_ ? box_.panels.bytes() : 0; }

  // Each of these does nothing unless the box moves in that way. What overhangs is loaded as zeros.
  void load_by_map(const tile::Stage& stage, const Position& corner) const;
  tile::LaneCopies lane_copies(const dsl::Ptr& stage, const Position& corner, const dsl::U32& thread,
                               int threads) const;
  void store_by_map(const dsl::Ptr& memory, const Position& corner) const;

 private:
  using Copy = std::function<void(const dsl::Ptr& panel, const std::vector<dsl::U32>& coordinates)>;

  void for_each_copy(const dsl::Ptr& memory, const Position& corner, const Copy& copy) const;

  EntryBuilder& k_;
  const TileSpace& space_;
  const PanelBox& box_;
  std::vector<int> mapped_axes_;
  std::optional<dsl::U64> map_;
};

}  // namespace ptxgen::emitters
