#include "generator/tune/contest.hpp"

#include <algorithm>
#include <future>

#include "generator/tune/search.hpp"

namespace ptxgen::generator {
namespace {

using emitters::Candidate;

constexpr std::size_t kFewestInBatch = 8;
constexpr int kFinalRounds = 3;

/// A winner takes at most this share of the untuned time. Less of a gain is noise, and would cost a variant.
constexpr double kClearGain = 0.99;

/// A ranged size is timed up to here.
constexpr std::int64_t kLargestRangedSize = 16384;

/// The problem with one variant, its pin's part, and the sizes to time it at.
struct Setup {
  emitters::Problem problem;
  emitters::Part part;
  Sizes sizes;
};

Setup setup_of(emitters::Problem problem, const emitters::Part& part) {
  auto* linear = std::get_if<emitters::LinearProblem>(&problem.operation);
  if (!linear) return {problem, part};
  linear->m.max = part.last;
  Sizes sizes;
  for (const model::Variable& variable : describe(problem).variables)
    sizes[variable.name] = std::min(variable.max, kLargestRangedSize);
  return {problem, {1, part.last}, sizes};
}

Search search_of(std::vector<Candidate> candidates, const std::vector<emitters::ScheduleText>& seeds) {
  std::ptrdiff_t certain = 1;
  for (const emitters::ScheduleText& seed : seeds) {
    auto known = std::ranges::find(candidates, seed, &Candidate::schedule);
    if (known == candidates.end()) known = candidates.insert(known, {seed});
    if (known - candidates.begin() >= certain) std::iter_swap(known, candidates.begin() + certain++);
  }
  return {std::move(candidates), static_cast<std::size_t>(certain)};
}

/// In turn, so that a drift of the clock reaches both alike.
std::array<Measurement, 2> run_off(const LoadedKernel& first, const LoadedKernel& second, BenchFixture& fixture,
                                   const Stopwatch& measure) {
  std::array<Measurement, 2> means;
  for (int turn = 0; turn < 2 * kFinalRounds; ++turn) {
    const Measurement measured = measure(fixture, turn % 2 == 0 ? first : second);
    Measurement& mean = means[turn % 2];
    mean.us += measured.us / kFinalRounds;
    if (mean.verdict.ok()) mean.verdict = measured.verdict;
  }
  return means;
}

}  // namespace

Contest::Contest(emitters::Problem problem, const ptx::Target& target, emitters::Part part,
                 std::vector<emitters::ScheduleText> seeds)
    : problem_(std::move(problem)), target_(&target), part_(part), seeds_(std::move(seeds)) {}

Outcome Contest::hold(Bench& bench, const Compilers& compilers, const std::function<bool(std::size_t)>& goes_on,
                      const Stopwatch& measure) const {
  const Setup setup = setup_of(problem_, part_);
  const model::Kernel interface = describe(setup.problem);
  // Seeding the operands takes about as long as compiling the first batch.
  auto seeding = std::async(std::launch::async, [&] { return BenchFixture{bench, setup.problem, setup.sizes}; });
  std::optional<BenchFixture> fixture;
  Search search = search_of(candidates(problem_, *target_, part_), seeds_);

  Outcome outcome;
  const auto emit_one = [&](std::size_t index) {
    return emit(setup.problem, *target_, emitters::Pins{{setup.part, search[index].schedule}});
  };
  const std::size_t batch_size = std::max({kFewestInBatch, compilers.size(), seeds_.size() + 1});
  for (std::vector<std::size_t> batch = search.next(batch_size); !batch.empty(); batch = search.next(batch_size)) {
    const auto modules = compilers.compile(interface, batch.size(), [&](std::size_t i) { return emit_one(batch[i]); });
    if (!fixture) fixture.emplace(seeding.get());
    for (std::size_t i = 0; i < batch.size(); ++i) {
      const Measurement measured = measure(*fixture, bench.device().load(interface, modules[i]));
      outcome.timings.push_back({search[batch[i]], measured});
      if (measured.verdict.ok()) search.record(batch[i], measured.us);
    }
    if (!outcome.timings.front().measured.verdict.ok()) return outcome;
    if (!goes_on(outcome.timings.size())) break;
  }

  outcome.untuned = outcome.winner = outcome.timings.front();
  if (search.leader() == 0) return outcome;
  const auto load = [&](std::size_t index) { return bench.device().load(interface, emit_one(index)); };
  const auto [untuned, leader] = run_off(load(0), load(search.leader()), fixture.value(), measure);
  outcome.untuned = outcome.winner = {search[0], untuned};
  if (!untuned.verdict.ok()) outcome.timings.push_back({search[0], untuned});
  if (!leader.verdict.ok()) {
    outcome.timings.push_back({search[search.leader()], leader});
  } else if (leader.us <= kClearGain * untuned.us) {
    outcome.winner = {search[search.leader()], leader};
  }
  return outcome;
}

}  // namespace ptxgen::generator
