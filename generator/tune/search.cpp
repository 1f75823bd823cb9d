#include "generator/tune/search.hpp"

#include <algorithm>
#include <numeric>
#include <sstream>

namespace ptxgen::generator {
namespace {

/// The cost models are not wrong by more than this.
constexpr double kHopeless = 2;

/// The settings in which two schedules differ.
int distance(const emitters::ScheduleText& a, const emitters::ScheduleText& b) {
  constexpr int kFarthest = 1000;
  if (a.route != b.route) return kFarthest;
  std::istringstream first{a.settings}, second{b.settings};
  int differences = 0;
  for (std::string one, other; first >> one && second >> other;) differences += one != other ? 1 : 0;
  return differences;
}

}  // namespace

Search::Search(std::vector<emitters::Candidate> candidates, std::size_t certain, unsigned seed)
    : candidates_(std::move(candidates)),
      certain_(certain),
      waiting_(candidates_.size()),
      leader_(certain - 1),
      random_(seed) {
  std::iota(waiting_.begin(), waiting_.end(), 0);
  const auto estimate = [&](std::size_t index) { return candidates_[index].estimate_us; };
  std::ranges::sort(waiting_, {}, [&](std::size_t i) { return std::pair{i < certain ? 0 : estimate(i), i}; });
  if (waiting_.size() == certain) return;
  const double least = std::max(estimate(waiting_[certain]), estimate(0));
  std::erase_if(waiting_, [&](std::size_t index) { return index >= certain && estimate(index) > kHopeless * least; });
}

Search::Waiting::iterator Search::pick() {
  if (given_ < certain_ || given_ % 3 == 1) return waiting_.begin();
  if (given_ % 3 == 2) {
    return std::ranges::min_element(waiting_, {}, [&](std::size_t index) {
      return distance(candidates_[index].schedule, candidates_[leader_].schedule);
    });
  }
  // The lower of two draws leans to good estimates.
  const std::size_t first = random_() % waiting_.size();
  return waiting_.begin() + static_cast<std::ptrdiff_t>(std::min(first, random_() % waiting_.size()));
}

std::vector<std::size_t> Search::next(std::size_t count) {
  std::vector<std::size_t> batch;
  for (; batch.size() < count && !waiting_.empty(); ++given_) {
    const auto picked = pick();
    batch.push_back(*picked);
    waiting_.erase(picked);
  }
  return batch;
}

void Search::record(std::size_t index, double us) {
  if (leader_us_ && *leader_us_ <= us) return;
  leader_ = index;
  leader_us_ = us;
}

}  // namespace ptxgen::generator
