#pragma once

#include <functional>

#include "emitters/matmul/step_product.hpp"

namespace ptxgen::emitters {

/// The sums of a panel in shared memory, one set for each of the warps that share its rows. They are added in the order
/// of those warps, whatever the grid.
class PartialSums {
 public:
  /// There is a total for each plane.
  using Output = std::function<void(const dsl::U32& x_row, const dsl::U32& panel_row, std::vector<dsl::F32> totals)>;

  PartialSums(dsl::Kernel& k, const SkinnySchedule& schedule, const SkinnyGeometry& geometry);

  /// From a row's place in the MMAs of a band (upper or lower half, then quad, then warp) to its number in the band.
  /// Each quad has a strip of the stage to itself.
  tile::Layout row_of_place() const;

  /// Adds to the sums of `place` and the next, counted over the panel's bands and planes; or sets them, unless `begun`.
  void add(const dsl::U32& k_warp, const dsl::U32& place, const std::vector<RowSums>& sums,
           const dsl::Pred& begun) const;

  /// All consumers wait for each other, and share out the totals of the first `rows` rows.
  void finish(const dsl::U32& rows, const Output& output) const;

  /// Also between `finish` and the next panel.
  void wait_for_consumers() const;

 private:
  dsl::Ptr at(const dsl::U32& k_warp, const dsl::U32& x_row, const dsl::U32& place) const;

  dsl::Kernel& k_;
  const SkinnySchedule& schedule_;
  const SkinnyGeometry& geometry_;
};

}  // namespace ptxgen::emitters
