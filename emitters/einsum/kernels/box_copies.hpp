// Moves one tensor's box between global memory and its panels.
#pragma once

#include "emitters/einsum/kernels/tile_space.hpp"
#include "emitters/einsum/planning/contraction_schedule.hpp"

namespace ptxgen::emitters {

class BoxCopies {
 public:
  BoxCopies(EntryBuilder& k, const TileSpace& space, const PanelBox& box);

  const PanelBox& box() const { return box_; }

  /// The box as a matrix, where `memory` is what its region is part of.
  tile::SharedTile matrix(const dsl::Ptr& memory, int part = 0) const;
  dsl::Ptr place_of(const dsl::Ptr& memory, const Position& position, int part = 0) const;

  /// What its tensor copies bring to a stage.
  int mapped_bytes() const { return maps_.empty() ? 0 : box_.bytes(); }

  // Each of these does nothing unless the box moves in that way. What overhangs is loaded as zeros.
  void load_by_map(const tile::Stage& stage, const Position& corner) const;
  tile::LaneCopies lane_copies(const dsl::Ptr& stage, const Position& corner, const dsl::U32& thread,
                               int threads) const;
  void store_by_map(const dsl::Ptr& memory, const Position& corner) const;

 private:
  using Copy =
      std::function<void(const dsl::Ptr& panel, const dsl::U64& map, const std::vector<dsl::U32>& coordinates)>;

  void for_each_copy(const dsl::Ptr& memory, const Position& corner, const Copy& copy) const;

  EntryBuilder& k_;
  const TileSpace& space_;
  const PanelBox& box_;
  std::vector<int> mapped_axes_;
  std::vector<dsl::U64> maps_;  ///< One for each part, or none.
};

}  // namespace ptxgen::emitters
