// Schedules that take the place of the cost model's, and those that are worth trying there.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace ptxgen::emitters {

/// What an operation's parts count.
enum class PartKind : std::uint8_t { Rows, Steps };

/// An operation that has nothing to tune says so with this member.
template <class Problem>
concept Untuned = Problem::kIsUntuned;

/// What one schedule serves: a range of m, or the step of an einsum's tree that both ends number.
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

struct Candidate {
  ScheduleText schedule;
  double estimate_us = 0;
};

}  // namespace ptxgen::emitters
