// The blocks that run together. Without `.reqnctapercluster`, a cluster is one block.
#pragma once

#include <deque>

#include "ir/sim/block.hpp"

namespace ptxgen::sim {

/// Serves all clusters of one launch in turn.
class Cluster {
 public:
  Cluster(const Program& program, const LaunchShape& shape, std::span<const std::uint64_t> parameters,
          GlobalMemory& memory);

  /// `position` is that of the block of rank 0.
  void run(const Coordinates& position);

 private:
  void schedule();
  [[noreturn]] void report_deadlock();
  std::string describe_site(const Coordinates& position) const;

  ClusterState state_;
  std::deque<Block> blocks_;
};

}  // namespace ptxgen::sim
