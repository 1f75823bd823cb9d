#pragma once

#include <map>

#include "emitters/einsum/planning/brick_schedule.hpp"

namespace ptxgen::emitters {

/// The most threads of a block, sums of a thread and terms in a step; or 0 for any.
struct BrickLimits {
  int threads = 0, sums = 0, depth = 0;
};

/// It remembers what it found, since a large network has the same product many times.
class BrickSearch {
 public:
  explicit BrickSearch(const Card& card) : card_(card) {}

  /// A schedule with exactly these splits that the cost model likes, if the program suits bricks.
  std::optional<BrickSchedule> choose(const IndexProgram& program, int splits, const BrickLimits& limits);

 private:
  const Card& card_;
  std::map<std::vector<double>, std::optional<BrickSchedule>> found_;
};

}  // namespace ptxgen::emitters
