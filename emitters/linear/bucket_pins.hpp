// The functions of emitters/operations.hpp, for a linear. Those that read a pin throw std::invalid_argument if they
// cannot.
#pragma once

#include "emitters/kit/job.hpp"
#include "emitters/linear/buckets.hpp"

namespace ptxgen::emitters {

LinearSchedule read_schedule(const ScheduleText& text);

/// The cost model's buckets, with the pins laid over them.
std::vector<Bucket> plan(const LinearProblem& problem, const Job& job);

std::optional<std::string> refusal(const LinearProblem& problem, const Job& job, const Pin& pin);

/// One part for each range of m between neighbouring `bucket_edges`.
std::vector<Part> tunable_parts(const LinearProblem& problem);

std::vector<Candidate> candidates(const LinearProblem& problem, const Job& job, const Part& part);

}  // namespace ptxgen::emitters
