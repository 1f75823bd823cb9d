// The slots of last_wave.hpp. Sums lie as lanes hold them, so both ends move whole cache lines.
#pragma once

#include "emitters/linear/wide/plan.hpp"

namespace ptxgen::emitters {

class PartSums {
 public:
  PartSums(EntryBuilder& k, const WidePlan& plan);

  void store(const dsl::U32& slot, const dsl::U32& warp, const TileSums& sums) const;
  /// Adds up the slots at those `places`.
  TileSums add(const dsl::Range& slots, const dsl::U32& warp, const TileSums& places) const;

 private:
  /// Of the four sums that a lane has in eight columns.
  dsl::Ptr at(const dsl::U32& slot, const dsl::U32& warp, int sum_tile, const dsl::U32& first_column) const;

  dsl::Kernel& k_;
  const WidePlan& plan_;
  dsl::Ptr slots_;
};

}  // namespace ptxgen::emitters
