#pragma once

#include <functional>
#include <vector>

#include "ir/dsl/kernel.hpp"

namespace ptxgen::tile {

/// Adds up floats over the blocks of a cluster and over the teams of each, once, and in that order. Every team has
/// `warps` warps, a multiple of the cluster's size, and the sums of warp w go to the block whose rank is w modulo that
/// size.
class ClusterSum {
 public:
  using Values = std::vector<dsl::F32>;

  /// `values` is for each lane, and a multiple of 4.
  static int bytes(int teams, int warps, int values);

  /// It may be used after the cluster's next barrier.
  ClusterSum(dsl::Kernel& kernel, int teams, int warps, int values, const dsl::Ptr& memory);

  /// Runs `use` in the warps that get sums.
  void add(const dsl::U32& team, const dsl::U32& warp, const Values& values,
           const std::function<void(const Values&)>& use) const;

 private:
  dsl::Kernel& k_;
  int teams_;
  dsl::Ptr memory_, arrived_;
};

}  // namespace ptxgen::tile
