// Which skeleton and schedule serve each range of m.
#pragma once

#include <variant>
#include <vector>

#include "emitters/kit/job.hpp"
#include "emitters/linear/plain/plain.hpp"
#include "emitters/linear/skinny/schedule.hpp"
#include "emitters/linear/wide/schedule.hpp"

namespace ptxgen::emitters {

using LinearSchedule = std::variant<PlainSchedule, SkinnySchedule, WideSchedule>;

std::string route_of(const LinearSchedule& schedule);
std::string to_string(const LinearSchedule& schedule);

/// Why the schedule is not legal at the problem's largest m, if so.
std::optional<std::string> refusal(const LinearProblem& problem, const Job& job, const LinearSchedule& schedule);

/// Where a bucket may end, from the top down: at the powers of two, from 16 on also midway between them, and at a
/// quarter of the way where one more tile of x costs most.
std::vector<std::int64_t> bucket_edges(const Extent& m);

/// One variant, for every m up to `most_rows` that no earlier bucket takes.
struct Bucket {
  std::int64_t most_rows = 0;
  LinearSchedule schedule;
};

/// The problem as one bucket sees it.
LinearProblem narrowed(LinearProblem problem, std::int64_t most_rows);

struct Estimate {
  LinearSchedule schedule;
  double microseconds;
};

/// The skinny and wide schedules that are worth timing at the problem's largest m. There may be none.
std::vector<Estimate> estimates(const LinearProblem& problem, const Job& job);

/// The buckets and schedules that the cost models pick.
std::vector<Bucket> modelled_buckets(const LinearProblem& problem, const Job& job);

}  // namespace ptxgen::emitters
