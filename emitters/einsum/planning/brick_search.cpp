#include "emitters/einsum/planning/brick_search.hpp"

#include <algorithm>
#include <bit>
#include <set>

#include "emitters/einsum/planning/brick_cost.hpp"

namespace ptxgen::emitters {
namespace {

constexpr int kMostDepth = 64, kMostRounds = 6;
constexpr std::size_t kMostAxes = 12;

/// How a brick takes one axis.
struct Share {
  int lanes = 1, own = 1;

  auto operator<=>(const Share&) const = default;
};

/// Powers of two, and what covers a short axis exactly.
std::vector<Share> shares_of(const IndexProgram& program, int axis) {
  const Size& size = program.axis(axis).extent;
  const double longest = std::min(size.max(), 2 * size.typical());
  const std::int64_t extent = size.constant().value_or(0);
  std::set<Share> shares;
  for (int own = 1; own <= std::min<double>(longest, program.is_summed(axis) ? kMostDepth : 32); ++own) {
    const bool is_exact = extent != 0 && extent % own == 0 && extent <= BrickSchedule::kMostThreads;
    if (!std::has_single_bit(static_cast<unsigned>(own)) && !is_exact) continue;
    shares.insert({1, own});
    if (program.is_summed(axis)) continue;
    if (is_exact) shares.insert({static_cast<int>(extent / own), own});
    for (int lanes = 2; lanes <= BrickSchedule::kMostThreads && lanes * own <= longest; lanes *= 2)
      shares.insert({lanes, own});
  }
  return {shares.begin(), shares.end()};
}

/// The densest axes of each tensor, in the order of their numbers.
std::vector<int> likely_axes(const IndexProgram& program) {
  std::set<int> axes{0, static_cast<int>(program.kept.size())};
  std::vector<std::vector<int>> orders;
  for (int tensor = program.output(); tensor >= 0; --tensor) orders.push_back(axes_of(program, tensor));
  for (int rank = 0; rank < program.axes(); ++rank) {
    for (const std::vector<int>& order : orders) {
      if (rank < std::ssize(order) && axes.size() < kMostAxes) axes.insert(order[rank]);
    }
  }
  return {axes.begin(), axes.end()};
}

/// Starts from the smallest brick, and changes two axes at a time while that gains.
class Climb {
 public:
  Climb(const Card& card, const IndexProgram& program, int splits, const BrickLimits& limits)
      : card_(card), program_(program), limits_(limits), splits_(splits), axes_(likely_axes(program)) {
    for (const int axis : axes_) choices_.push_back(shares_of(program, axis));
    best_shares_.resize(axes_.size());
  }

  std::optional<BrickSchedule> run() {
    for (int round = 0; round < kMostRounds; ++round) {
      const std::vector<Share> before = best_shares_;
      for (std::size_t i = 0; i < axes_.size(); ++i) {
        for (std::size_t j = i + 1; j < axes_.size(); ++j) vary(i, j);
      }
      if (best_shares_ == before) break;
    }
    return best_;
  }

 private:
  void vary(std::size_t i, std::size_t j) {
    std::vector<Share> shares = best_shares_;
    for (const Share& first : choices_[i]) {
      for (const Share& second : choices_[j]) {
        std::tie(shares[i], shares[j]) = std::pair{first, second};
        if (is_within_limits(shares) && tried_.insert(shares).second) consider(shares);
      }
    }
  }

  bool is_within_limits(const std::vector<Share>& shares) const {
    double threads = 1, sums = 1, depth = 1;
    for (std::size_t i = 0; i < axes_.size(); ++i) {
      threads *= shares[i].lanes;
      (program_.is_summed(axes_[i]) ? depth : sums) *= shares[i].own;
    }
    const auto is_within = [](double value, int limit, int most) {
      return value <= most && (limit == 0 || value <= limit);
    };
    // Blocks that are far smaller than the best so far, and than a warp, are not worth rating.
    return is_within(threads, limits_.threads, BrickSchedule::kMostThreads) &&
           is_within(sums, limits_.sums, BrickSchedule::kMostSums) && is_within(depth, limits_.depth, kMostDepth) &&
           (!best_ || 2 * threads >= std::min(volume(best_->lanes), 2 * dsl::kWarpSize));
  }

  void consider(const std::vector<Share>& shares) {
    BrickSchedule schedule{.splits = splits_};
    for (std::size_t i = 0; i < axes_.size(); ++i) {
      if (shares[i].lanes > 1) schedule.lanes.push_back({axes_[i], shares[i].lanes});
      if (shares[i].own > 1)
        (program_.is_summed(axes_[i]) ? schedule.depth : schedule.own).push_back({axes_[i], shares[i].own});
    }
    // Padding is slow to find, so it is sought only for a brick that would win if it had no bank conflicts.
    for (const bool pads : {false, true}) {
      const std::optional<BrickGeometry> geometry = geometry_of(program_, schedule, card_, pads);
      if (!geometry) return;
      schedule.microseconds = microseconds(card_, program_, schedule, *geometry);
      if (best_ && schedule.microseconds >= best_->microseconds) return;
    }
    best_ = std::move(schedule);
    best_shares_ = shares;
  }

  const Card& card_;
  const IndexProgram& program_;
  const BrickLimits limits_;
  const int splits_;
  const std::vector<int> axes_;
  std::vector<std::vector<Share>> choices_;  ///< This and the others are by position in `axes_`.
  std::vector<Share> best_shares_;
  std::set<std::vector<Share>> tried_;
  std::optional<BrickSchedule> best_;
};

}  // namespace

std::optional<BrickSchedule> BrickSearch::choose(const IndexProgram& program, int splits, const BrickLimits& limits) {
  if (!suits_bricks(program)) return std::nullopt;
  const auto [best, is_new] =
      found_.try_emplace(traits_of(program, {splits, limits.threads, limits.sums, limits.depth}));
  if (is_new) best->second = Climb{card_, program, splits, limits}.run();
  return best->second;
}

}  // namespace ptxgen::emitters
