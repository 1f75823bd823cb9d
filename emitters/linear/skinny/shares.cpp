#include "emitters/linear/skinny/shares.hpp"

#include <algorithm>
#include <limits>
#include <map>

#include "emitters/linear/skinny/candidates.hpp"
#include "emitters/linear/skinny/cost.hpp"

namespace ptxgen::emitters {
namespace {

using tile::ceil_div;

/// `skinny_candidates` also tries clusters of two blocks, which one multiprocessor could not hold.
constexpr int kFewestSms = 2;

/// The bytes of codes that its busiest block reads.
std::int64_t load_of(const SkinnyShare& share) {
  const LinearProblem& problem = share.problem;
  return ceil_div(ceil_div(problem.n.max, tile::kMmaRows), share.sms) *
         bytes_of(info(problem.weight.kind).codes, problem.k.max);
}

struct Choice {
  double microseconds;
  SkinnySchedule schedule;
};

/// The best schedule for each number of threads. One that is `paired` leaves room for the next launch.
std::map<int, Choice> choices_for(const SkinnyShare& share, bool paired) {
  Card card = share.job.card;
  card.skinny.memory_rate *= double{1} * share.sms / card.sms;
  card.sms = share.sms;
  if (!paired) card.paired_shared_bytes = 0;
  std::map<int, Choice> choices;
  for (const SkinnySchedule& schedule : skinny_candidates(share.problem, share.schedule.x_rows, card)) {
    const SkinnyGeometry geometry{share.problem, schedule, card.target};
    if (schedule.splits > 1 || geometry.registers || (paired && !fits_twice(share.problem, schedule, geometry, card)))
      continue;
    const Choice choice{SkinnyWorkload{share.problem, schedule, card}.microseconds(), schedule};
    Choice& best = choices.try_emplace(geometry.threads, choice).first->second;
    if (choice.microseconds < best.microseconds) best = choice;
  }
  return choices;
}

}  // namespace

std::vector<SkinnyShare> share_card(std::vector<SkinnyShare> shares) {
  for (SkinnyShare& share : shares) share.sms = kFewestSms;
  for (auto taken = kFewestSms * std::ssize(shares); taken < shares.front().job.card.sms; ++taken)
    ++std::ranges::max_element(shares, {}, load_of)->sms;

  constexpr double kNever = std::numeric_limits<double>::infinity();
  double least = kNever;
  for (const bool paired : {true, false}) {
    std::vector<std::map<int, Choice>> all(shares.size());
    std::ranges::transform(shares, all.begin(), [&](const SkinnyShare& share) { return choices_for(share, paired); });
    for (const auto& [threads, of_first] : all.front()) {
      double slowest = 0;
      for (const auto& choices : all)
        slowest = choices.contains(threads) ? std::max(slowest, choices.at(threads).microseconds) : kNever;
      if (slowest >= least) continue;
      least = slowest;
      for (std::size_t i = 0; i < shares.size(); ++i) shares[i].schedule = all[i].at(threads).schedule;
    }
  }
  if (least == kNever) shares.clear();
  return shares;
}

}  // namespace ptxgen::emitters
