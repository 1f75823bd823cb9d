// Both ends of the wide skeleton's ring of weights: what producers copy into a stage, and where consumers find it.
#pragma once

#include "emitters/matmul/scale_stream.hpp"
#include "emitters/matmul/wide/tasks.hpp"

namespace ptxgen::emitters {

class WeightTiles {
 public:
  WeightTiles(EntryBuilder& k, const WidePlan& plan, const LinearOperands& operands);

  /// A producer warp starts fetching what its first copy needs.
  void warm_up() const;

  void copy(const tile::Stage& stage, const dsl::U32& producer, const WideTask& task, const dsl::U32& step) const;

  /// Row `row` of the 16 that begin at row `first_row` of a plane's tile.
  WeightRow row(const dsl::Ptr& stage, const WideTask& task, const dsl::U32& step, int plane, const dsl::U32& first_row,
                const dsl::U32& row) const;

 private:
  tile::Matrix codes(const WideTask& task, int plane) const;
  ScaleStream scales(const WideTask& task, int plane) const;
  dsl::Ptr staged_scales(const dsl::Ptr& stage, int plane) const;

  dsl::Kernel& k_;
  const WidePlan& plan_;
  const WideGeometry& geometry_;
  const LinearOperands& operands_;
  std::vector<dsl::U64> maps_;  ///< By plane, if the ring takes tensor copies.
};

}  // namespace ptxgen::emitters
