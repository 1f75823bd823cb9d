// The linear operation: its interface, its buckets of m, and a variant for each.
#pragma once

#include <variant>
#include <vector>

#include "emitters/emit.hpp"
#include "emitters/matmul/plain.hpp"
#include "emitters/matmul/skinny_schedule.hpp"

namespace ptxgen::emitters {

using LinearSchedule = std::variant<PlainSchedule, SkinnySchedule>;

/// One variant, for every m up to `most_rows` that no earlier bucket takes.
struct Bucket {
  std::int64_t most_rows = 0;
  LinearSchedule schedule;
};

void describe(const LinearProblem& problem, model::Kernel& kernel);
std::string to_string(const LinearProblem& problem);

/// The buckets and schedules that the cost model picks.
std::vector<Bucket> plan(const LinearProblem& problem, std::int64_t align, const ptx::Target& target);

/// Emits a linear with other schedules than those. Throws std::invalid_argument, with the reason, if one is not legal.
Emitted emit(const Problem& problem, const ptx::Target& target, const std::vector<Bucket>& buckets);

}  // namespace ptxgen::emitters
