// The checks must be able to fail, so each case breaks a kernel and expects to be told.
#include "generator/check/trial.hpp"

#include <algorithm>
#include <set>

#include <doctest/doctest.h>

#include "generator/bench/fixture.hpp"
#include "generator/cli/commands.hpp"
#include "support.hpp"

namespace ptxgen::generator {
namespace {

using emitters::Emitted;
using emitters::LinearProblem;
using emitters::Problem;

constexpr std::string_view kKeys =
    R"("op": "linear", "weight": "block_fp8", "block": [16, 128], "m": 2, "n": 48, "k": 256, "input": "bf16")";

Emitted emit_changed(Problem problem, const ptx::Target& target, void (*change)(LinearProblem&)) {
  change(std::get<LinearProblem>(problem.operation));
  return emitters::emit(problem, target);
}

Emitted emit_with_wrong_scales(const Problem& problem, const ptx::Target& target, const emitters::Pins& /*pins*/ = {}) {
  return emit_changed(problem, target, [](LinearProblem& linear) { linear.weight.scales->rows *= 2; });
}

struct Subject {
  Device device{DeviceKind::Sim};
  Problem problem = test::problem_with(kKeys);
  const ptx::Target& target = *ptx::find_target("sm_90a");

  LoadedKernel load(const Emitted& emitted) const { return device.load(emitters::describe(problem), emitted); }
  std::string failure(const Emitted& emitted) const { return Trial{problem, {}}.check(device, load(emitted)).failure; }
};

TEST_CASE_FIXTURE(Subject,
                  "a trial fails wrong values, unwritten outputs and stray accesses, then passes a right kernel") {
  CHECK_MENTIONS(failure(emit_with_wrong_scales(problem, target)), "wrong; y[");
  CHECK_MENTIONS(failure(emit_changed(problem, target, [](LinearProblem& linear) { linear.m.max = 1; })),
                 "y[1, 0] was not written");
  CHECK_MENTIONS(failure(emit_changed(problem, target, [](LinearProblem& linear) { linear.y_stride = 56; })),
                 "out of bounds");
  CHECK(failure(emitters::emit(problem, target)).empty());
}

TEST_CASE_FIXTURE(Subject, "a trial gives no more alignment than the spec promises") {
  const Emitted for_sixteen = emitters::emit(problem, target);
  problem.align = 2;
  CHECK_MENTIONS(failure(for_sixteen), "align");
}

TEST_CASE_FIXTURE(Subject, "a trial catches x being read before the previous kernel has finished") {
  Emitted emitted = emitters::emit(problem, target);
  std::vector<ptx::Statement>& body = emitted.module.entries.at(0).body;
  const auto has_op = [](ptx::Op op) {
    return [op](const ptx::Statement& statement) {
      const auto* instruction = std::get_if<ptx::Instruction>(&statement.content);
      return instruction && instruction->form->op == op;
    };
  };
  const auto wait = std::ranges::find_if(body, has_op(ptx::Op::GridWait));
  REQUIRE(wait != body.end());
  ptx::Statement moved = *wait;
  std::erase_if(body, has_op(ptx::Op::GridWait));
  body.insert(body.end() - 1, std::move(moved));
  CHECK_MENTIONS(failure(emitted), "an earlier launch may still be writing");
}

TEST_CASE_FIXTURE(Subject, "a benchmark fixture checks kernel after kernel on the same copies") {
  Bench bench{device, 60'000};
  BenchFixture fixture{bench, problem};
  CHECK(fixture.check(load(emitters::emit(problem, target))).ok());
  CHECK_MENTIONS(fixture.check(load(emit_with_wrong_scales(problem, target))).failure, "wrong");
  const Emitted one_row = emit_changed(problem, target, [](LinearProblem& linear) { linear.m.max = 1; });
  CHECK_MENTIONS(fixture.check(load(one_row)).failure, "not written");
}

TEST_CASE("verify ends in a difference if a kernel is wrong") {
  const test::Scratch folder;
  folder.write("s.json", test::spec_with(kKeys));
  const Options options{.specs = {folder / "s.json"}, .device = DeviceKind::Sim};
  CHECK(verify(options) == Exit::Done);
  CHECK(verify(options, emit_with_wrong_scales) == Exit::Difference);
}

TEST_CASE("the set that a card's report has is a valid spec, with each operation that has tiles") {
  std::set<std::size_t> operations;
  for (const emitters::Problem& problem : standard_set().problems) operations.insert(problem.operation.index());
  CHECK(operations.size() == 3);
}

}  // namespace
}  // namespace ptxgen::generator
