// The keys of a linear and of a set of them, and the rules that join them.
#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "generator/spec/matrix_keys.hpp"
#include "generator/spec/operations.hpp"
#include "generator/spec/weight_keys.hpp"
#include "runtime/model/linear_search.hpp"
#include "runtime/model/plan.hpp"
#include "runtime/model/requirements.hpp"

namespace ptxgen::generator {
namespace {

using emitters::Activation;
using emitters::Extent;
using emitters::Gate;
using emitters::kPrecisionNames;
using model::Element;
using model::kMaxOperandBytes;
using model::WeightInfo;
using Type = Key::Type;

using model::kMaxLinearSize;

Element read_input(const Fields& fields, const WeightInfo& format) {
  const Element input = *read_element(fields, "input");
  if (takes_input(format.kind, input)) return input;
  const auto takers = formats_where([&](const WeightInfo& any) { return takes_input(any.kind, input); });
  const std::string cause = model::is_linear_float(input) ? "a float weight takes only its own type or f32"
                                                          : fmt::format("{} goes only with the weights {}",
                                                                        info(input).name, fmt::join(takers, ", "));
  fields.fail("input", fmt::format("{}; for {} the valid values are {}", cause, format.name,
                                   fmt::join(names_of(format.inputs), ", ")));
}

std::optional<emitters::WeightStack> read_stack(const Fields& fields, Extent m, Extent n) {
  const auto experts = fields.integer("experts"), groups = fields.integer("groups");
  if (experts && groups) fields.fail("groups", "a linear has either groups or experts; remove one of them");
  refuse_without(fields, "experts", "top_k");
  refuse_without(fields, "top_k", "experts");
  const bool x_per_slot = fields.flag("input_per_expert");
  if (x_per_slot) refuse_without(fields, "input_per_expert", "experts");
  if (!experts && !groups) return std::nullopt;

  const emitters::WeightStack stack = groups
                                          ? emitters::WeightStack{*groups, *groups}
                                          : emitters::WeightStack{*experts, *fields.integer("top_k"), true, x_per_slot};
  if (stack.slots > stack.matrices) {
    fields.fail("top_k", fmt::format("found {}; expected at most the {} experts", stack.slots, stack.matrices));
  }
  check_rows(fields, groups ? "groups" : "experts", stack.matrices, "n", n);
  check_rows(fields, groups ? "groups" : "top_k", stack.slots, "m", m);
  return stack;
}

std::optional<Gate> read_gate(const Fields& fields) {
  for (const std::string_view key : {"limit", "gate_layout", "gate_alpha"}) refuse_without(fields, key, "gate");
  const auto formula = read_choice<Gate::Formula>(fields, "gate", Gate::kNames);
  if (!formula) return std::nullopt;
  Gate gate{*formula,
            read_choice<Gate::Layout>(fields, "gate_layout", Gate::kLayoutNames).value_or(Gate::Layout::Apart),
            fields.positive_float("limit")};
  if (formula == Gate::Formula::SwigluOai) {
    gate.alpha = fields.positive_float("gate_alpha").value_or(model::kDefaultGateAlpha);
  } else if (fields.find("gate_alpha")) {
    fields.fail("gate_alpha", "only the gate swiglu_oai has an alpha; remove this key");
  }
  return gate;
}

std::vector<emitters::OutputStage> read_stages(const Fields& fields) {
  std::vector<emitters::OutputStage> stages;
  if (fields.flag("bias")) stages.emplace_back(emitters::Bias{});
  if (const auto gate = read_gate(fields)) stages.emplace_back(*gate);
  if (const auto function = read_choice<Activation::Function>(fields, "activation", Activation::kNames)) {
    if (fields.find("gate")) fields.fail("activation", "a gate has its own activation; remove one of them");
    stages.emplace_back(Activation{*function});
  }
  if (fields.flag("combine")) {
    refuse_without(fields, "combine", "experts");
    stages.emplace_back(emitters::Combine{});
  }
  if (fields.flag("residual")) stages.emplace_back(emitters::Residual{});
  return stages;
}

std::optional<emitters::Norm> read_norm(const Fields& fields, const emitters::LinearProblem& linear) {
  refuse_without(fields, "epsilon", "norm");
  if (!fields.choice("norm")) return std::nullopt;
  if (!model::is_linear_float(linear.input))
    fields.fail("norm", fmt::format("a norm needs a float input, not {}; norm x before it is quantised",
                                    info(linear.input).name));
  return {{fields.positive_float("epsilon").value_or(model::kDefaultEpsilon), linear.input, linear.x_stride}};
}

emitters::Precision read_precision(const Fields& fields, Element input) {
  const auto precision = read_choice<emitters::Precision>(fields, "precision", kPrecisionNames);
  return precision && model::is_linear_float(input) ? *precision : emitters::Precision::Default;
}

void refuse_second_matrix(const Fields& fields, const WeightInfo& format) {
  for (const std::string_view key : {"gate", "experts", "groups"}) {
    if (!fields.find(key)) continue;
    fields.fail(key, fmt::format("{} has one {} for one matrix, so it takes no {}; use block_fp8", format.name,
                                 format.scalar, key));
  }
}

void check_linear_bytes(const Fields& fields, const emitters::LinearProblem& linear) {
  const std::int64_t n = linear.n.max, k = linear.k.max;
  if (linear.branches_in_matrix() > 1) check_rows(fields, "gate_layout", 2 * linear.matrices(), "n", linear.n);
  for (const model::Plane& plane : linear.weight.planes()) {
    const auto [lines, values] = plane.shape(n * linear.branches_in_matrix(), k);
    check_operand_bytes(fields, "n", plane.name(), plane.element, linear.matrices() * lines, values);
  }
  const std::int64_t y_rows = linear.m.max * linear.slots();
  const std::int64_t x_rows = linear.stack && linear.stack->x_per_slot ? y_rows : linear.m.max;
  check_operand_bytes(fields, linear.x_stride ? "x_stride" : "m", "x", linear.input, x_rows, k, linear.x_stride);
  if (const std::int64_t columns = linear.x_scale_columns()) {
    check_operand_bytes(fields, "m", "x_scales", Element::F32, x_rows, (k - 1) / columns + 1);
  }
  check_operand_bytes(fields, linear.y_stride ? "y_stride" : "m", "y", linear.output, y_rows, n, linear.y_stride);
}

/// All but the stack and the stages. In a set, the keys about w and y are in an object of their `own`.
emitters::LinearProblem read_product(const Fields& fields, const Fields& own) {
  emitters::LinearProblem linear;
  linear.weight = read_weight_format(own, *fields.extent("k"));
  const model::WeightInfo& weight = info(linear.weight.kind);
  linear.m = *fields.extent("m");
  linear.n = read_multiple(own, "n", weight.n_multiple, weight.name);
  linear.k = read_multiple(fields, "k", linear.weight.k_multiple(), weight.name);

  linear.input = read_input(fields, weight);
  linear.output = read_element(fields, "output").value_or(model::default_output(linear.input));
  linear.precision = read_precision(fields, linear.input);
  linear.x_stride = read_stride(fields, "x_stride", linear.k, linear.input);
  linear.y_stride = read_stride(own, "y_stride", linear.n, linear.output);
  linear.norm = read_norm(fields, linear);
  return linear;
}

emitters::Operation read_linear(const Fields& fields) {
  emitters::LinearProblem linear = read_product(fields, fields);
  const model::WeightInfo& weight = info(linear.weight.kind);
  if (!weight.scalar.empty()) refuse_second_matrix(fields, weight);
  linear.stack = read_stack(fields, linear.m, linear.n);
  linear.stages = read_stages(fields);
  check_linear_bytes(fields, linear);
  return linear;
}

/// Those of a linear that have these names. The sizes n and k are then fixed.
std::vector<Key> keys_for_set(std::initializer_list<std::string_view> names) {
  std::vector<Key> keys = reader_of(std::type_identity<emitters::LinearProblem>{}).keys;
  std::erase_if(keys, [&](const Key& key) { return std::ranges::count(names, key.name) == 0; });
  for (Key& key : keys) {
    if (key.name == "n" || key.name == "k") key.type = Type::Integer;
    if (key.name == "input") std::erase(key.choices, info(Element::E4M3).name);
  }
  return keys;
}

const std::vector<Key>& part_keys() {
  static const std::vector<Key> keys = with_weight_keys(keys_for_set({"n", "y_stride", "bias"}));
  return keys;
}

emitters::Operation read_set(const Fields& fields) {
  emitters::LinearSetProblem set;
  const JsonNode parts = *fields.find("parts");
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const Fields own{parts[i], part_keys()};
    emitters::LinearProblem& part = set.parts.emplace_back(read_product(fields, own));
    if (own.flag("bias")) part.stages.emplace_back(emitters::Bias{});
    check_linear_bytes(own, part);
  }
  return set;
}

}  // namespace

OperationReader reader_of(std::type_identity<emitters::LinearProblem> /*operation*/) {
  return {
      emitters::LinearProblem::kName,
      with_weight_keys({
          size_key("m", "the rows of x"),
          size_key("n", "the rows of w"),
          size_key("k", "the values in a row of x or w"),
          required_choice("input", "the type of x", in_any_format(&WeightInfo::inputs)),
          {.name = "output", .type = Type::Choice, .meaning = "the type of y", .choices = names_of(kFloats)},
          {.name = "precision",
           .type = Type::Choice,
           .meaning = "how far a float x may be rounded",
           .choices = {kPrecisionNames.begin(), kPrecisionNames.end()}},
          {.name = "x_stride", .type = Type::Integer, .meaning = "the row stride of x", .max = kMaxOperandBytes},
          {.name = "y_stride", .type = Type::Integer, .meaning = "the row stride of y", .max = kMaxOperandBytes},
          {.name = "bias", .type = Type::Boolean, .meaning = "whether the operand bias is added to y"},
          {.name = "activation",
           .type = Type::Choice,
           .meaning = "the function that y passes through",
           .choices = {Activation::kNames.begin(), Activation::kNames.end()}},
          {.name = "gate",
           .type = Type::Choice,
           .meaning = "how a second weight gates y",
           .choices = {Gate::kNames.begin(), Gate::kNames.end()}},
          {.name = "gate_layout",
           .type = Type::Choice,
           .meaning = "where the gate's weights lie",
           .choices = {Gate::kLayoutNames.begin(), Gate::kLayoutNames.end()}},
          {.name = "gate_alpha", .type = Type::PositiveFloat, .meaning = "the slope in swiglu_oai's sigmoid"},
          {.name = "limit", .type = Type::PositiveFloat, .meaning = "where the gate clamps both products"},
          {.name = "norm", .type = Type::Choice, .meaning = "the norm that x passes through", .choices = {"rms"}},
          {.name = "epsilon", .type = Type::PositiveFloat, .meaning = "what the norm adds to the mean square"},
          {.name = "combine", .type = Type::Boolean, .meaning = "whether y is the weighted sum over a token's experts"},
          {.name = "residual", .type = Type::Boolean, .meaning = "whether the operand residual is added to y"},
          {.name = "experts",
           .type = Type::Integer,
           .meaning = "the matrices that ids choose from",
           .max = kMaxLinearSize},
          {.name = "top_k", .type = Type::Integer, .meaning = "the experts for each row", .max = kMaxLinearSize},
          {.name = "input_per_expert", .type = Type::Boolean, .meaning = "whether x has a row for each of them"},
          {.name = "groups",
           .type = Type::Integer,
           .meaning = "the matrices, each with its own x",
           .max = kMaxLinearSize},
      }),
      read_linear};
}

OperationReader reader_of(std::type_identity<emitters::LinearSetProblem> /*operation*/) {
  std::vector<Key> keys = keys_for_set({"m", "k", "input", "output", "precision", "x_stride", "norm", "epsilon"});
  keys.push_back({.name = "parts",
                  .type = Type::ObjectList,
                  .meaning = "the weights that meet x",
                  .required = true,
                  .min = 2,
                  .max = 4,
                  .parts = part_keys()});
  return {emitters::LinearSetProblem::kName, std::move(keys), read_set};
}

}  // namespace ptxgen::generator
