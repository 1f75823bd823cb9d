// Schedules that take the place of the cost model's, and those that are worth trying there.
#pragma once

#include <compare>
#include <optional>

#include "emitters/problem.hpp"
#include "ir/ptx/target.hpp"

namespace ptxgen::emitters {

/// What one schedule serves: a range of a linear's m, or the step of an einsum's tree that both ends number.
struct Part {
  std::int64_t first = 0, last = 0;

  bool overlaps(const Part& other) const { return first <= other.last && other.first <= last; }
  auto operator<=>(const Part&) const = default;
};

/// A schedule of any kind, as a tuning file has it.
struct ScheduleText {
  std::string route;
  std::string settings;

  bool operator==(const ScheduleText&) const = default;
};

struct Pin {
  Part part;
  ScheduleText schedule;
};

/// Where they overlap, the later one holds.
using Pins = std::vector<Pin>;

/// Why the problem cannot take the pin, if so.
std::optional<std::string> refusal(const Problem& problem, const ptx::Target& target, const Pin& pin);

/// None for an operation with one way to run.
std::vector<Part> tunable_parts(const Problem& problem);

struct Candidate {
  ScheduleText schedule;
  double estimate_us = 0;
};

/// Legal schedules of a part. The first is the one that it has without a pin.
std::vector<Candidate> candidates(const Problem& problem, const ptx::Target& target, const Part& part);

}  // namespace ptxgen::emitters
