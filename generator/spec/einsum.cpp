#include "emitters/einsum/einsum.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "generator/einsum/error.hpp"
#include "generator/spec/einsum_types.hpp"
#include "generator/spec/layout_keys.hpp"
#include "generator/spec/operations.hpp"
#include "generator/text.hpp"
#include "runtime/model/plan.hpp"

namespace ptxgen::generator {
namespace {

using emitters::EinsumProblem;
using emitters::EinsumRoute;
using model::Element;
using model::kMaxOperandBytes;
using Type = Key::Type;

constexpr std::int64_t kFirstOpset = 12, kFirstOpsetWithBf16 = 28, kLastOpset = (std::int64_t{1} << 31) - 1;

/// Enough to sum within each input, and then to join them in pairs.
constexpr std::int64_t kMostPathSteps = 2 * emitters::kMostEinsumInputs;

/// In the order of EinsumRoute.
constexpr auto kRoutes = std::to_array<std::string_view>({"auto", "generic", "tree", "gemm"});

/// What `numpy.einsum_path` puts before its steps.
constexpr std::string_view kPathHead = "einsum_path";

void check_opset(const Fields& fields, const EinsumProblem& problem) {
  const bool has_bf16 = std::ranges::count(problem.inputs, Element::BF16, &emitters::EinsumOperand::element) != 0;
  if (has_bf16 && fields.integer("opset").value_or(kLastOpset) < kFirstOpsetWithBf16) {
    fields.fail("opset",
                fmt::format("ONNX Einsum takes bf16 from opset {}; raise it, or remove the key", kFirstOpsetWithBf16));
  }
}

std::vector<int> read_path_step(const JsonNode& list, std::int64_t operands) {
  if (!list.is_list()) list.fail_type("a list of positions, such as [0, 1]");
  if (list.size() == 0) list.fail("a step of a path takes at least one operand");
  std::vector<int> positions;
  for (std::size_t i = 0; i < list.size(); ++i) {
    const std::int64_t position = list[i].integer(0, emitters::kMostEinsumInputs - 1);
    if (position >= operands) {
      list[i].fail(fmt::format(
          "only {} operand(s) are left here; each step of a path removes its operands, and appends its result",
          operands));
    }
    if (std::ranges::count(positions, position) != 0) list[i].fail("this step of the path has that position already");
    positions.push_back(static_cast<int>(position));
  }
  return positions;
}

emitters::EinsumPath read_path(const JsonNode& list, const EinsumProblem& problem) {
  if (problem.route == EinsumRoute::Generic || problem.route == EinsumRoute::Gemm)
    list.fail(R"(a path is a tree, so it takes no other "route"; remove one of them)");
  if (list.size() > kMostPathSteps)
    list.fail(fmt::format("found {} steps; the limit is {}", list.size(), kMostPathSteps));
  emitters::EinsumPath path;
  std::int64_t operands = std::ssize(problem.inputs);
  const bool has_head = list.size() != 0 && list[0].is_string() && list[0].string() == kPathHead;
  for (std::size_t i = has_head ? 1 : 0; i < list.size(); ++i)
    operands -= std::ssize(path.emplace_back(read_path_step(list[i], operands))) - 1;
  if (operands != 1) list.fail(fmt::format("the path leaves {} operands; add steps until one is left", operands));
  if (path.empty()) path.push_back({0});
  return path;
}

EinsumProblem read_meaning(const Fields& fields, Reading reading) {
  const JsonNode shapes_node = *fields.find("shapes");
  try {
    const Equation equation = parse_equation(fields.find("equation")->string());
    Shapes shapes = read_shapes(fields);
    EinsumProblem problem = resolve_axes(equation, shapes.inputs, std::move(shapes.names), reading);
    const std::string_view route = fields.choice("route").value_or("auto");
    problem.route = static_cast<EinsumRoute>(std::ranges::find(kRoutes, route) - kRoutes.begin());
    if (problem.route == EinsumRoute::Gemm && !is_pair_contraction(equation, shapes.inputs)) {
      fields.fail("route", fmt::format("the gemm route needs two inputs that share a summed label, unlike {}; use auto",
                                       quote(problem.equation)));
    }
    return problem;
  } catch (const EinsumError& error) {
    if (error.operand()) shapes_node[*error.operand()].fail(error.what());
    fields.fail("equation", error.what());
  }
}

emitters::Operation read_einsum(const Fields& fields) {
  EinsumProblem problem = read_meaning(fields, fields.find("opset") ? Reading::Onnx : Reading::Lenient);
  read_einsum_types(fields, problem);
  check_opset(fields, problem);
  problem.workspace_limit = fields.integer("workspace_limit").value_or(problem.workspace_limit);
  if (const auto path = fields.find("path")) problem.path = read_path(*path, problem);
  read_layouts(fields, problem);
  for (const emitters::EinsumVariable& variable : problem.variables) {
    if (problem.accumulates && (variable.range.name == "alpha" || variable.range.name == "beta"))
      fields.fail("shapes", fmt::format("{} names a scalar of \"accumulate\"; call the extent something else",
                                        variable.range.name));
  }
  return problem;
}

/// Refuses an einsum that cannot be planned.
void finish_einsum(const JsonNode& node, emitters::Operation& operation) {
  auto& problem = std::get<emitters::EinsumProblem>(operation);
  settle_layouts(node, problem);
  if (const auto obstacle = emitters::einsum_obstacle(problem)) {
    node.find(obstacle->key).value_or(node).fail(obstacle->reason);
  }
}

}  // namespace

OperationReader reader_of(std::type_identity<emitters::EinsumProblem> /*operation*/) {
  const Key position{.min = 0, .max = emitters::kMostEinsumInputs - 1},
      head{.type = Type::Choice, .choices = {kPathHead}};
  const Key path{.type = Type::List, .min = 0, .max = kMostPathSteps, .parts = {for_each_input({position}), head}};
  std::vector<Key> keys = einsum_type_keys();
  keys.insert(
      keys.begin(),
      {.name = "equation", .type = Type::String, .meaning = "the subscripts, as in ij,jk->ik", .required = true});
  keys.insert(
      keys.end(),
      {{.name = "opset", .meaning = "the ONNX opset to read it by", .min = kFirstOpset, .max = kLastOpset},
       {.name = "route",
        .type = Type::Choice,
        .meaning = "the kind of kernels to force",
        .choices = {kRoutes.begin(), kRoutes.end()}},
       nested("path", "the order of contraction, as numpy.einsum_path gives it", {path}),
       {.name = "workspace_limit", .meaning = "the most workspace, in bytes", .min = 0, .max = kMaxOperandBytes}});
  return {"einsum", with_layout_keys(std::move(keys), 2), read_einsum, finish_einsum};
}

}  // namespace ptxgen::generator
