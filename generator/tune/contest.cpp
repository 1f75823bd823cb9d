#include "generator/tune/contest.hpp"

#include <algorithm>
#include <cstdlib>
#include <future>
#include <set>

#include <fmt/format.h>

#include "generator/check/coverage.hpp"
#include "generator/error.hpp"
#include "generator/tune/search.hpp"
#include "runtime/model/error.hpp"
#include "runtime/parallel.hpp"

namespace ptxgen::generator {
namespace {

using emitters::Candidate;

constexpr std::size_t kFewestInBatch = 8;
constexpr int kFinalRounds = 3;

/// A winner takes at most this share of the incumbent's time. Less of a gain is noise, and would cost a variant.
constexpr double kClearGain = 0.99;

/// A ranged size is timed up to here.
constexpr std::int64_t kLargestTunedSize = 16384;

/// The problem with one variant, its pin's part, and the sizes to time it at.
struct Setup {
  emitters::Problem problem;
  emitters::Part part;
  Sizes sizes;
};

Setup setup_of(emitters::Problem problem, const emitters::Part& part) {
  if (part_kind(problem) == emitters::PartKind::Steps) return {problem, part};
  problem = cut_after(problem, part);
  Sizes sizes;
  for (const model::Variable& variable : describe(problem).variables)
    sizes[variable.name] = largest_up_to(variable, kLargestTunedSize);
  return {problem, {1, part.last}, sizes};
}

Search search_of(std::vector<Candidate> candidates, const std::vector<emitters::ScheduleText>& seeds) {
  std::ptrdiff_t certain = 1;
  for (const emitters::ScheduleText& seed : seeds) {
    auto known = std::ranges::find(candidates, seed, &Candidate::schedule);
    if (known == candidates.end()) known = candidates.insert(known, {seed});
    if (known - candidates.begin() >= certain) std::iter_swap(known, candidates.begin() + certain++);
  }
  return {std::move(candidates), static_cast<std::size_t>(certain), std::random_device{}()};
}

/// The untuned schedule, the first seed if it is another and gave a right result, and the fastest. Each comes once.
std::vector<Timing> finalists_of(const Search& search, const std::vector<Timing>& timings,
                                 const std::vector<emitters::ScheduleText>& seeds) {
  constexpr std::size_t kUntuned = 0, kFirstSeed = 1;
  std::set<std::size_t> indices{kUntuned, search.leader()};
  if (!seeds.empty() && seeds.front() != search[kUntuned].schedule && timings[kFirstSeed].measured.verdict.ok()) {
    indices.insert(kFirstSeed);
  }
  std::vector<Timing> finalists;
  finalists.reserve(indices.size());
  for (const std::size_t index : indices) finalists.push_back({search[index]});
  return finalists;
}

/// Measures them in turn, so that a drift of the clock reaches all alike.
void run_off(std::vector<Timing>& finalists, const std::function<Measurement(std::size_t)>& measure) {
  for (int round = 0; round < kFinalRounds; ++round) {
    for (std::size_t i = 0; i < finalists.size(); ++i) {
      Measurement& mean = finalists[i].measured;
      const Measurement measured = measure(i);
      mean.us += measured.us / kFinalRounds;
      if (mean.verdict.ok()) mean.verdict = measured.verdict;
    }
  }
}

/// Runs `work`, and names the candidate if the device fails.
auto for_candidate(const Candidate& candidate, const auto& work) try {
  return work();
} catch (const model::Error& error) {
  throw SystemError(fmt::format("{} {}: {}", candidate.schedule.route, candidate.schedule.settings, error.what()));
}

/// Of equals, the earlier wins.
void choose_winner(const std::vector<Timing>& finalists, Outcome& outcome) {
  Timing winner = finalists.front();
  for (const Timing& finalist : finalists) {
    if (!finalist.measured.verdict.ok()) {
      outcome.timings.push_back(finalist);
    } else if (finalist.measured.us <= kClearGain * winner.measured.us) {
      winner = finalist;
    }
  }
  if (!finalists.front().measured.verdict.ok()) return;
  outcome.untuned = finalists.front();
  outcome.winner = winner;
}

}  // namespace

void turn_off_code_caches() {
  setenv("CUDA_CACHE_DISABLE", "1", 1);
  setenv("PTXGEN_CACHE_DIR", "", 1);
}

Contest::Contest(emitters::Problem problem, const ptx::Target& target, emitters::Part part,
                 std::vector<emitters::ScheduleText> seeds)
    : problem_(std::move(problem)), target_(&target), part_(part), seeds_(std::move(seeds)) {}

Outcome Contest::hold(Bench& bench, int jobs, const std::function<bool(std::size_t)>& goes_on,
                      const Stopwatch& measure) const {
  const Setup setup = setup_of(problem_, part_);
  const model::Kernel interface = describe(setup.problem);
  // Seeding the operands takes about as long as compiling the first batch.
  auto seeding = std::async(std::launch::async, [&] { return BenchFixture{bench, setup.problem, setup.sizes}; });
  std::optional<BenchFixture> fixture;
  Search search = search_of(candidates(problem_, *target_, part_), seeds_);

  Outcome outcome;
  std::vector<std::unique_ptr<const LoadedKernel>> kernels;
  const auto load = [&](std::size_t count, const std::function<const Candidate&(std::size_t)>& candidate) {
    kernels = decltype(kernels)(count);
    runtime::for_each_index(count, jobs, [&](std::size_t i) {
      const emitters::Emitted module = emit(setup.problem, *target_, {{setup.part, candidate(i).schedule}});
      kernels[i].reset(
          for_candidate(candidate(i), [&] { return new LoadedKernel(bench.device().load(interface, module)); }));
    });
  };
  const auto time = [&](const Candidate& candidate, std::size_t i) {
    return for_candidate(candidate, [&] { return measure(fixture.value(), *kernels[i]); });
  };
  const std::size_t batch_size = std::max({kFewestInBatch, static_cast<std::size_t>(jobs), seeds_.size() + 1});
  for (std::vector<std::size_t> batch = search.next(batch_size); !batch.empty(); batch = search.next(batch_size)) {
    load(batch.size(), [&](std::size_t i) -> const Candidate& { return search[batch[i]]; });
    if (!fixture) fixture.emplace(seeding.get());
    for (std::size_t i = 0; i < batch.size(); ++i) {
      const Measurement measured = time(search[batch[i]], i);
      outcome.timings.push_back({search[batch[i]], measured});
      if (measured.verdict.ok()) search.record(batch[i], measured.us);
    }
    if (!outcome.timings.front().measured.verdict.ok()) return outcome;
    if (!goes_on(outcome.timings.size())) break;
  }

  std::vector<Timing> finalists = finalists_of(search, outcome.timings, seeds_);
  load(finalists.size(), [&](std::size_t i) -> const Candidate& { return finalists[i].candidate; });
  run_off(finalists, [&](std::size_t i) { return time(finalists[i].candidate, i); });
  choose_winner(finalists, outcome);
  return outcome;
}

}  // namespace ptxgen::generator
