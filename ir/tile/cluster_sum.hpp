#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "ptxgen/dsl/kernel.hpp"

namespace ptxgen::tile {

/// Adds up floats over the blocks of a cluster and over the teams of each, in that order. The sums of warp w go to the
/// block whose rank is w modulo the cluster's size.
class ClusterSum {
 public:
  using Values = std::vector<dsl::F32>;
  static constexpr int kVector = 4;

  struct Shape {
    int teams = 1;
    int warps = 0;   ///< Of a team: a multiple of the cluster's size.
    int values = 0;  ///< Of a lane: a multiple of `kVector`.
    /// Whether it adds more than once. The warps of a block must then meet at a barrier between two rounds.
    bool repeats = false;

    int bytes() const;
  };

  /// It may be used after the cluster's next barrier.
  ClusterSum(dsl::Kernel& kernel, const Shape& shape, const dsl::Ptr& memory);

  /// Runs `use` in the warps that get sums.
  void add(const dsl::U32& team, const dsl::U32& warp, const Values& values,
           const std::function<void(const Values&)>& use) const;

 private:
  int sources() const { return k_.cluster() * shape_.teams; }

  /// The barrier that completes once all of a round has come.
  dsl::Ptr arrived(const dsl::U32& inbox) const;

  /// Where, in the block that owns them, a lane's first vector of the sums of `warp` from `source` lies.
  dsl::Ptr slot(const dsl::U32& inbox, const dsl::U32& warp, const dsl::U32& source) const;

  void send(const dsl::U32& inbox, const dsl::U32& team, const dsl::U32& warp, const Values& values) const;
  Values received_sums(const dsl::U32& inbox, const dsl::U32& warp) const;

  dsl::Kernel& k_;
  Shape shape_;
  dsl::Ptr memory_;
  std::optional<dsl::Var> round_;
};

}  // namespace ptxgen::tile
