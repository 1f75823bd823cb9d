// The order in which to time a part's candidates. It knows no GPU.
#pragma once

#include <random>

#include "emitters/operations.hpp"

namespace ptxgen::generator {

class Search {
 public:
  /// The first `certain` candidates are timed before any other, and the last of them leads until there are times.
  Search(std::vector<emitters::Candidate> candidates, std::size_t certain, unsigned seed);

  const emitters::Candidate& operator[](std::size_t index) const { return candidates_[index]; }

  /// Up to `count` that have not been given yet. It takes in turn the cost model's favourite, the one that is most like
  /// the leader, and one at random, since the model's favourites tend to be alike.
  std::vector<std::size_t> next(std::size_t count);

  void record(std::size_t index, double us);

  /// The fastest so far.
  std::size_t leader() const { return leader_; }

 private:
  using Waiting = std::vector<std::size_t>;

  Waiting::iterator pick();

  std::vector<emitters::Candidate> candidates_;
  std::size_t certain_;
  Waiting waiting_;  ///< The certain ones, then the others by their estimates.
  std::size_t given_ = 0, leader_;
  std::optional<double> leader_us_;
  std::minstd_rand random_;
};

}  // namespace ptxgen::generator
