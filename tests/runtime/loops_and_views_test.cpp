#include <array>

#include "ptxgen.h"
#include "runtime/model/plan.hpp"
#include "support.hpp"

namespace ptxgen::model {
namespace {

using Numbers = std::vector<std::int64_t>;

const std::string kPtx = "\n.visible .entry copy(\n}";

/// Copies n rows of 2 in slices of 4 rows and 1 column.
Kernel sliced_copy() {
  const Expr n = Expr::variable("n");
  const Expr stride = Expr::variable("in0.strides[0]");
  const Expr slice = Expr::variable("slice");
  const Step step{.entry = "copy",
                  .grid = {min(n - slice * 4, 4), 1, 1},
                  .arguments = {{Argument::Kind::Operand, 0, (slice * 4 * stride + Expr::variable("column")) * 8}}};
  Code code{"sm_80", "copy.ptx", 70, {{.steps = {step}, .loops = {{"slice", ceil_div(n, 4)}, {"column", 2}}}}};
  stamp(code, kPtx);
  return {.name = "copy",
          .variables = {{"n", 0, std::int64_t{1} << 50}, {"in0.strides[0]", -100, 100}},
          .operands = {{"in0", OperandRole::Input, Element::U64, {n, 2}, {stride, 1}},
                       {"out", OperandRole::Output, Element::U64, {2, n}, {n, 1}}},
          .code = {code},
          .view = {{1, stride}}};
}

TEST_CASE("loops and views survive a round trip, and are checked") {
  const std::string json = to_json({{sliced_copy()}});
  const Manifest read = parse_manifest(json);
  CHECK(to_json(read) == json);
  CHECK(read.kernels[0].code[0].variants[0].loops.at(0).count.text() == "ceil_div(n, 4)");
  CHECK(read.kernels[0].view.value().at(1).text() == "in0.strides[0]");

  for (const auto& [from, to, words] : std::initializer_list<std::array<const char*, 3>>{
           {R"("name": "slice")", R"("name": "n")", "/loops/0/name: is already in use"},
           {R"("name": "slice")", R"("name": "sm_count")", "/loops/0/name: is reserved"},
           {R"("name": "slice")", R"("name": "other")", "/grid: the kernel has no variable 'slice'"},
           {R"("count": 2)", R"("count": "slice")", "/loops/1/count: the kernel has no variable"},
           {R"("count": 2)", R"("count": "sm_count")", "/loops/1/count: only grids and arguments"},
           {R"("guard": 1)", R"("guard": "slice")", "/guard: the kernel has no variable"},
           {R"("name": "in0.strides[0]")", R"("name": "in0.strides[]")", "/variables/1/name: must be"},
           {R"("view": [1, )", R"("view": [)", "/view: must have one stride for each axis"},
           {R"("view": [1, )", R"("view": ["q", )", "/view: the kernel has no variable 'q'"},
           {R"("element": "u64")", R"("element": "i64")", "/view: needs one input"}}) {
    const std::string faulty = test::replaced(json, from, to);
    CHECK_REFUSED(BadBundle, words, parse_manifest(faulty));
  }
}

TEST_CASE("a plan repeats its steps, with the last loop fastest") {
  Kernel kernel = sliced_copy();
  const auto plan_at = [&](std::int64_t n) { return make_plan(kernel, kernel.code[0], Numbers{n, -3}, 1); };
  const Plan plan = plan_at(6);
  Numbers found;
  for (const PlannedStep& step : plan.steps) found.insert(found.end(), {step.grid[0], step.arguments.at(0)});
  CHECK(found == Numbers{4, 0, 4, 8, 2, -96, 2, -88});
  CHECK((plan.operands[0].origin == 120 && plan.operands[0].bytes == 136));
  CHECK(plan_at(0).steps.empty());
  CHECK_REFUSED(InvalidArgument, "needs 1048578 launches", plan_at(2 * kMaxLaunches + 1));
  CHECK_REFUSED(InvalidArgument, "above the limit of 2^46", plan_at(std::int64_t{1} << 44));
  kernel.code[0].variants[0].steps.clear();
  CHECK(plan_at(2 * kMaxLaunches + 1).steps.empty());
}

TEST_CASE("the C API gives a view at given sizes") {
  Kernel without_view = sliced_copy();
  without_view.name = "other";
  without_view.code[0].file = "other.ptx";
  without_view.view.reset();
  const std::string json = to_json({{sliced_copy(), without_view}});
  const std::array<ptxgen_file, 3> files{{{"manifest.json", json.data(), json.size()},
                                          {"copy.ptx", kPtx.data(), kPtx.size()},
                                          {"other.ptx", kPtx.data(), kPtx.size()}}};
  ptxgen_bundle* bundle = nullptr;
  ptxgen_kernel* kernel = nullptr;
  REQUIRE(ptxgen_bundle_open_memory(files.data(), files.size(), &bundle) == PTXGEN_OK);
  REQUIRE(ptxgen_bundle_find(bundle, "copy", &kernel) == PTXGEN_OK);

  const Numbers values{6, -3};
  Numbers strides{9, 9, 9};
  std::size_t rank = 0;
  CHECK((ptxgen_kernel_view(kernel, values.data(), 2, nullptr, 0, &rank) == PTXGEN_OK && rank == 2));
  CHECK((ptxgen_kernel_view(kernel, values.data(), 2, strides.data(), 1, &rank) == PTXGEN_OK &&
         strides == Numbers{1, 9, 9}));
  CHECK((ptxgen_kernel_view(kernel, values.data(), 2, strides.data(), 3, &rank) == PTXGEN_OK &&
         strides == Numbers{1, -3, 9}));
  CHECK(ptxgen_kernel_view(kernel, values.data(), 1, strides.data(), 3, &rank) == PTXGEN_INVALID_ARGUMENT);
  CHECK(ptxgen_kernel_view(kernel, values.data(), 2, nullptr, 3, &rank) == PTXGEN_INVALID_ARGUMENT);
  REQUIRE(ptxgen_bundle_find(bundle, "other", &kernel) == PTXGEN_OK);
  CHECK(ptxgen_kernel_view(kernel, values.data(), 2, strides.data(), 3, &rank) == PTXGEN_NOT_FOUND);
  ptxgen_bundle_close(bundle);
}

}  // namespace
}  // namespace ptxgen::model
