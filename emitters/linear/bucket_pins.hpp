// The functions of emitters/pins.hpp, for a linear. Those that read a pin throw std::invalid_argument if they cannot.
#pragma once

#include "emitters/linear/buckets.hpp"
#include "emitters/pins.hpp"

namespace ptxgen::emitters {

LinearSchedule read_schedule(const ScheduleText& text);

/// The cost model's buckets, with the pins laid over them.
std::vector<Bucket> plan(const LinearProblem& problem, std::int64_t align, const ptx::Target& target, const Pins& pins);

std::optional<std::string> refusal(const LinearProblem& problem, std::int64_t align, const ptx::Target& target,
                                   const Pin& pin);

/// From each place where a bucket may end to the next.
std::vector<Part> row_ranges(const Extent& m);

std::vector<Candidate> candidates(const LinearProblem& problem, std::int64_t align, const ptx::Target& target,
                                  std::int64_t rows);

}  // namespace ptxgen::emitters
