// `tune` in the simulator, which has no clock: a kernel's time here follows from its schedule's text.
#include "generator/cli/tune.hpp"

#include <cmath>
#include <csignal>
#include <set>

#include <doctest/doctest.h>
#include <fmt/format.h>

#include "generator/spec/tuning.hpp"
#include "generator/tune/search.hpp"
#include "support.hpp"

namespace ptxgen::generator {
namespace {

constexpr std::string_view kLinear =
    R"({"name": "up", "op": "linear", "weight": "q8_0", "input": "bf16", "m": {"max": 2}, "n": 16, "k": 256})";

struct Project : test::Scratch {
  Project() { write("s.json", fmt::format(R"({{"targets": ["sm_90a"], "kernels": [{}]}})", kLinear)); }

  /// `adjust` gets each schedule, and its real verdict with a time of 10.
  Exit tune_with(const std::function<void(const std::string&, Measurement&)>& adjust) const {
    const auto measure = [&](BenchFixture& fixture, const LoadedKernel& kernel) {
      Measurement measured{10, fixture.check(kernel)};
      adjust(kernel.kernel().code.at(0).variants.at(0).schedule, measured);
      return measured;
    };
    return tune(options, {DeviceKind::Sim, 1, measure});
  }

  Exit tune_for(std::string_view setting, double us = 5) const {
    return tune_with([&](const std::string& schedule, Measurement& measured) {
      if (schedule.find(setting) != std::string::npos) measured.us = us;
    });
  }

  std::vector<TuningEntry> entries() const { return read_tuning(*this / "s.json"); }

  Options options{.specs = {(*this / "s.json").string()}, .jobs = 2};
};

TEST_CASE_FIXTURE(Project, "tune records the fastest of each part, and a second run replaces it") {
  for (const char* setting : {"row_warps=2", "row_warps=4"}) {
    CHECK(tune_for(setting) == Exit::Done);
    REQUIRE(entries().size() == 2);
    for (const TuningEntry& entry : entries()) CHECK_MENTIONS(entry.pin.schedule.settings, setting);
  }
  CHECK_MENTIONS(read("s.tuning.json"), R"("device":"the simulator","us":5.0,"untuned_us":10.0)");
  Spec spec = read_spec(*this / "s.json");
  CHECK(apply_tuning(spec, spec.targets).empty());
}

TEST_CASE_FIXTURE(Project, "a gain within the noise keeps the cost model's schedule") {
  options.rows = {2};
  CHECK(tune_for("row_warps=4", 9.95) == Exit::Done);
  REQUIRE(entries().size() == 1);
  CHECK(entries()[0].pin.part == emitters::Part{2, 2});
  CHECK_MENTIONS(entries()[0].pin.schedule.settings, "row_warps=1");
}

TEST_CASE_FIXTURE(Project, "a candidate that was lucky once does not displace an earlier winner") {
  tune_for("row_warps=2");
  std::set<std::string> timed;
  tune_with([&](const std::string& schedule, Measurement& measured) {
    if (schedule.find("row_warps=2") != std::string::npos) measured.us = 5;
    if (schedule.find("row_warps=4") != std::string::npos && timed.insert(schedule).second) measured.us = 1;
  });
  for (const TuningEntry& entry : entries()) CHECK_MENTIONS(entry.pin.schedule.settings, "row_warps=2");
}

TEST_CASE_FIXTURE(Project, "a part on which the device fails is skipped") {
  CHECK(tune_with([](const std::string& schedule, Measurement&) {
          if (schedule.starts_with("x_rows=1 ")) throw SystemError("out of memory");
        }) == Exit::Failure);
  REQUIRE(entries().size() == 1);
  CHECK(entries()[0].pin.part.last == 2);
}

TEST_CASE_FIXTURE(Project, "a budget that is no number is refused") {
  options.budget = std::nan("");
  CHECK_MENTIONS(test::refusal_of([&] { tune_for(""); }), "--budget");
}

TEST_CASE_FIXTURE(Project, "a wrong result never wins, and fails the run") {
  CHECK(tune_with([](const std::string& schedule, Measurement& measured) {
          if (schedule.find("row_warps=4") != std::string::npos) measured = {1, {.failure = "y is wrong"}};
        }) == Exit::Difference);
  REQUIRE(entries().size() == 2);
  for (const TuningEntry& entry : entries()) CHECK_MENTIONS(entry.pin.schedule.settings, "row_warps=1");
}

TEST_CASE_FIXTURE(Project, "an interrupted run keeps what it found, and the next begins with the rest") {
  static volatile std::sig_atomic_t passed_on = 0;
  const auto earlier = std::signal(SIGINT, [](int) { passed_on = passed_on + 1; });
  for (const int runs : {1, 2, 3, 4}) {
    bool raised = false;
    tune_with([&](const std::string&, Measurement&) {
      if (!std::exchange(raised, true)) std::raise(SIGINT);
    });
    CHECK(std::ssize(entries()) == std::min(runs, 2));
    CHECK(entries().back().pin.part.last == 2 - runs % 2);
    CHECK(passed_on == runs);
  }
  std::signal(SIGINT, earlier);
}

TEST_CASE_FIXTURE(Project, "tune keeps a person's pins, other targets' entries and notes") {
  const auto entry = [](const char* target, int m, const char* more) {
    return fmt::format(R"({{"kernel": {}, "target": "{}", "m": [{}, {}], "route": "plain", "schedule": ""{}}})",
                       kLinear, target, m, m, more);
  };
  write("s.tuning.json",
        fmt::format(R"({{"version": 1, "entries": [{}, {}, {}]}})", entry("sm_90a", 1, ""),
                    entry("sm_80", 2, R"(, "us": 3)"), entry("sm_90a", 2, R"(, "us": 3, "note": "ours")")));
  CHECK(tune_for("row_warps=2") == Exit::Done);
  REQUIRE(entries().size() == 3);
  CHECK(entries()[0].pin.schedule.route == "plain");
  CHECK(entries()[1].pin.schedule.route == "plain");
  CHECK(entries()[2].pin.schedule.route == "skinny");
  CHECK_MENTIONS(read("s.tuning.json"), "ours");

  for (const std::string& text : {std::string{R"({"version": 1, /* ours */ "entries": []})"}, read("s.json")}) {
    write("s.tuning.json", text);
    CHECK_MENTIONS(test::refusal_of([&] { tune_for(""); }), "would be lost");
    CHECK(read("s.tuning.json") == text);
  }
}

TEST_CASE_FIXTURE(Project, "tune tries and checks the routes of each step of an einsum") {
  write("s.json", R"({"targets": ["sm_90a"], "kernels": [
    {"name": "chain", "op": "einsum", "equation": "ij,jk,kl->il", "dtype": "f32", "route": "tree",
     "shapes": [[24, 16], [16, 8], [8, 16]]},
    {"name": "flip", "op": "einsum", "equation": "ij->ji", "dtype": "f16", "shapes": [[40, 72]]}]})");
  CHECK(tune_for("transpose") == Exit::Done);
  REQUIRE(entries().size() == 3);
  CHECK(entries()[1].pin.part.last == 1);
  CHECK(entries()[2].pin.schedule.route == "transpose");
}

TEST_CASE("a search gives each hopeful candidate once, and follows its leader") {
  Search search{{{{"a", "x=0 y=0"}, 12},
                 {{"a", "x=9 y=9"}, 99},
                 {{"a", "x=1 y=1"}, 10},
                 {{"a", "x=2 y=2"}, 11},
                 {{"a", "x=3 y=1"}, 15},
                 {{"a", "x=4 y=4"}, 14}},
                1,
                7};
  CHECK(search.next(2) == std::vector<std::size_t>{0, 2});
  search.record(0, 5);
  search.record(2, 4);
  CHECK(search.next(1) == std::vector<std::size_t>{4});
  search.record(4, 4.5);
  CHECK(search.leader() == 2);
  const std::vector<std::size_t> rest = search.next(9);
  CHECK(std::multiset(rest.begin(), rest.end()) == std::multiset<std::size_t>{3, 5});
}

}  // namespace
}  // namespace ptxgen::generator
