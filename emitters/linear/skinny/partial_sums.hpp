#pragma once

#include <functional>

#include "emitters/linear/skinny/step_product.hpp"

namespace ptxgen::emitters {

/// The sums of a panel in shared memory, one set for each of the warps that share its rows. They are added in the order
/// of those warps, and then of the blocks that split k, whatever the grid.
class PartialSums {
 public:
  /// There is a total for each branch.
  using Output = std::function<void(const dsl::U32& x_row, const dsl::U32& panel_row, std::vector<dsl::F32> totals,
                                    const dsl::Pred& exists)>;

  /// They may be used after the cluster's next barrier.
  PartialSums(dsl::Kernel& k, const SkinnySchedule& schedule, const SkinnyGeometry& geometry);

  /// From a row's place in the MMAs of a band (upper or lower half, then quad, then warp) to its number in the band.
  /// Each quad has a strip of the stage to itself.
  tile::Layout row_of_place() const;

  /// Adds to the sums of `place` and the next, counted over the panel's bands and branches; or sets them, unless
  /// `begun`.
  void add(const dsl::U32& k_warp, const dsl::U32& place, const std::vector<RowSums>& sums,
           const dsl::Pred& begun) const;

  /// All consumers wait for each other, and share out the totals of the first `rows` rows.
  void finish(const dsl::U32& warp, const dsl::U32& rows, const Output& output) const;

  /// Also between `finish` and the next panel.
  void wait_for_consumers() const;

 private:
  dsl::Ptr at(const dsl::U32& k_warp, const dsl::U32& x_row, const dsl::U32& place) const;

  /// Two neighbouring rows of the panel, whose places are neighbours too, for one row of x.
  struct RowPair {
    dsl::U32 x_row, row;
    dsl::Pred exists;
  };
  RowPair row_pair(const dsl::U32& index, const dsl::U32& rows) const;

  /// The sums over this block's warps, by row and then by branch.
  std::vector<dsl::F32> block_totals(const RowPair& pair) const;

  dsl::Kernel& k_;
  const SkinnySchedule& schedule_;
  const SkinnyGeometry& geometry_;
  int panel_rows_;
  std::optional<tile::ClusterSum> cluster_sum_;
};

}  // namespace ptxgen::emitters
