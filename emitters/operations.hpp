// The way from a problem to PTX and the steps that launch it. Each operation's folder has the same functions for its
// own type of problem, with a `Job` in place of the target.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "emitters/kit/job.hpp"
#include "emitters/problem.hpp"

namespace ptxgen::emitters {

/// The kernel as its callers see it: everything but `code`.
model::Kernel describe(const Problem& problem);

Job job_of(const Problem& problem, const ptx::Target& target, const Pins& pins = {});

/// Emits every variant, with the schedules that the cost model picks where there is no pin.
Emitted emit(const Problem& problem, const ptx::Target& target, const Pins& pins = {});

/// Equal for problems that can share their pins.
std::string tuning_key(const Problem& problem);

PartKind part_kind(const Problem& problem);

/// In order. There are none if the problem has one way to run.
std::vector<Part> tunable_parts(const Problem& problem);

/// The problem with no more than the part needs, which is then quicker to emit.
Problem cut_after(Problem problem, const Part& part);

/// Why the problem cannot take the pin, if so.
std::optional<std::string> refusal(const Problem& problem, const ptx::Target& target, const Pin& pin);

/// Legal schedules of a part. The first is the one that it has without a pin.
std::vector<Candidate> candidates(const Problem& problem, const ptx::Target& target, const Part& part);

}  // namespace ptxgen::emitters
