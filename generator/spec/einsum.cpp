#include "emitters/einsum/einsum.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "generator/einsum/error.hpp"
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

/// In the order of EinsumRoute.
constexpr auto kRoutes = std::to_array<std::string_view>({"auto", "generic", "tree", "gemm"});

Reading read_opset(const Fields& fields, Element dtype) {
  const auto opset = fields.integer("opset");
  if (opset && dtype == Element::BF16 && *opset < kFirstOpsetWithBf16) {
    fields.fail("opset",
                fmt::format("ONNX Einsum takes bf16 from opset {}; raise it, or remove the key", kFirstOpsetWithBf16));
  }
  return opset ? Reading::Onnx : Reading::Lenient;
}

/// Other types keep their temporaries as they are, so they take whichever value says so.
bool read_round_intermediates(const Fields& fields, Element dtype) {
  const auto choice = fields.choice("intermediates");
  if (dtype == Element::F16 || dtype == Element::BF16) return choice == "input";
  if (choice == "f32" && dtype != Element::F32) {
    fields.fail("intermediates",
                fmt::format("an einsum of {} cannot pass through f32; remove the key", info(dtype).name));
  }
  return false;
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
  const Element dtype = *model::find_element(*fields.choice("dtype"));
  EinsumProblem problem = read_meaning(fields, read_opset(fields, dtype));
  problem.dtype = dtype;
  problem.workspace_limit = fields.integer("workspace_limit").value_or(problem.workspace_limit);
  problem.round_intermediates = read_round_intermediates(fields, dtype);
  read_layouts(fields, problem);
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
  return {
      "einsum",
      with_layout_keys(
          {{.name = "equation", .type = Type::String, .meaning = "the subscripts, as in ij,jk->ik", .required = true},
           {.name = "dtype",
            .type = Type::Choice,
            .meaning = "the type of every operand",
            .required = true,
            .choices = {"f16", "bf16", "f32", "f64", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64"}},
           {.name = "opset", .meaning = "the ONNX opset to read it by", .min = kFirstOpset, .max = kLastOpset},
           {.name = "route",
            .type = Type::Choice,
            .meaning = "the path to force",
            .choices = {kRoutes.begin(), kRoutes.end()}},
           {.name = "workspace_limit", .meaning = "the most workspace, in bytes", .min = 0, .max = kMaxOperandBytes},
           {.name = "intermediates",
            .type = Type::Choice,
            .meaning = "the type of temporaries",
            .choices = {"f32", "input"}}},
          2),
      read_einsum, finish_einsum};
}

}  // namespace ptxgen::generator
