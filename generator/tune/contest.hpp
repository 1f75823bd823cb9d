// Times the schedules of one part of a problem against each other.
#pragma once

#include "generator/bench/fixture.hpp"

namespace ptxgen::generator {

/// Tests replace the clock.
using Stopwatch = std::function<Measurement(BenchFixture&, const LoadedKernel&)>;

struct Timing {
  emitters::Candidate candidate;
  Measurement measured;
};

struct Outcome {
  std::vector<Timing> timings;  ///< Of every candidate that ran, right or wrong. The first is the untuned one.
  /// These are timed again at the end, since the fastest of many is also the luckiest. The untuned schedule, and then
  /// the first seed, yield only to a clear gain. Both are absent if the untuned result is wrong.
  std::optional<Timing> untuned, winner;
};

/// Call it before the driver starts. Candidates would otherwise push the user's own kernels out of the caches.
void turn_off_code_caches();

class Contest {
 public:
  /// Short, since the finalists are timed again.
  static constexpr double kSamplingUs = 4000;

  /// The untuned schedule is timed first, then `seeds`, which must be legal, and then other candidates.
  Contest(emitters::Problem problem, const ptx::Target& target, emitters::Part part,
          std::vector<emitters::ScheduleText> seeds = {});

  /// Compiling takes far longer than timing, so `jobs` threads do that. `goes_on` is asked before each batch but the
  /// first, with how many have been timed.
  Outcome hold(Bench& bench, int jobs, const std::function<bool(std::size_t)>& goes_on,
               const Stopwatch& measure = &BenchFixture::measure) const;

 private:
  emitters::Problem problem_;
  const ptx::Target* target_;
  emitters::Part part_;
  std::vector<emitters::ScheduleText> seeds_;
};

}  // namespace ptxgen::generator
