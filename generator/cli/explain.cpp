#include <algorithm>
#include <span>
#include <utility>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "generator/check/checker.hpp"
#include "generator/check/operands.hpp"
#include "generator/cli/run_arguments.hpp"
#include "generator/cli/selection.hpp"
#include "runtime/model/plan.hpp"

namespace ptxgen::generator {
namespace {

using Json = nlohmann::ordered_json;
using model::Expr;

struct Explanation {
  model::Kernel kernel;
  std::vector<model::Layout> layouts;  ///< This and `work` are at the sizes that were set, or else at the default ones.
  Work work;
  std::optional<Sizes> sizes;  ///< If any were set.
};

/// The plan as a variant: with the launches of its first slice, and numbers in the place of expressions.
model::Variant as_planned(model::Variant variant, const model::Plan& plan, const model::Scope& scope) {
  const std::vector<model::Step> steps = std::exchange(variant.steps, {});
  for (auto planned = plan.steps.begin(); planned != plan.steps.end(); ++planned) {
    if (planned != plan.steps.begin() && planned->index <= std::prev(planned)->index) break;
    std::ranges::copy(planned->grid, variant.steps.emplace_back(steps[planned->index]).grid.begin());
  }
  variant.guard = 1;
  variant.workspace_bytes = plan.workspace_bytes;
  for (model::Loop& loop : variant.loops) loop.count = loop.count.evaluate(scope);
  return variant;
}

Explanation explain_problem(const emitters::Problem& problem, const Spec& spec, const Options& options) {
  model::Kernel kernel = emitters::describe(problem);
  const Sizes sizes = with_defaults(problem, given_sizes(kernel, options));
  const std::vector<std::int64_t> values = values_of(kernel.variables, sizes);
  auto layouts = model::operand_layouts(kernel, values);
  const bool is_set = !options.settings.empty();
  for (const ptx::Target* target : spec.targets) {
    model::Code code{.target = std::string{target->name},
                     .variants = emit(problem, *target, spec.pins_of(problem, *target)).variants};
    if (is_set) {
      const int sms = emitters::card_for(*target).sms;
      const model::Plan plan = model::make_plan(kernel, code, values, sms);
      code.variants = {as_planned(code.variants[plan.variant], plan, {kernel.variables, values, sms})};
    }
    kernel.code.push_back(std::move(code));
  }
  return {std::move(kernel), std::move(layouts), work_at(problem, sizes), is_set ? std::optional{sizes} : std::nullopt};
}

std::string list_text(std::span<const Expr> list) {
  std::vector<std::string> texts;
  for (const Expr& item : list) texts.push_back(item.text());
  return fmt::format("[{}]", fmt::join(texts, ", "));
}

void print_variant(const model::Variant& variant, const char* unguarded) {
  const std::string when = !variant.guard.constant() ? "if " + variant.guard.text() : unguarded;
  fmt::print("    {}: route {}, workspace {} bytes\n", when, variant.route, variant.workspace_bytes.text());
  if (!variant.schedule.empty()) fmt::print("      schedule: {}\n", variant.schedule);
  for (const model::Loop& loop : variant.loops)
    fmt::print("      for each {} below {}:\n", loop.name, loop.count.text());
  for (const model::Step& step : variant.steps) {
    fmt::print("      {}: grid {}, block [{}], {} shared bytes{}\n", step.entry, list_text(step.grid),
               fmt::join(step.block, ", "), step.shared_bytes, step.dependent_launch ? ", dependent launch" : "");
  }
}

void print_text(const Explanation& explanation) {
  const auto& [kernel, layouts, work, given] = explanation;
  const std::string sizes = given                       ? " at " + to_string(*given)
                            : work.defaults_are_typical ? " at the typical sizes"
                                                        : " at the largest sizes";
  fmt::print("{}: {}, {} bytes, {:.0f} flops{}\n", kernel.name, kernel.op, work.bytes, work.flops,
             kernel.variables.empty() ? "" : sizes);
  for (const model::Variable& variable : kernel.variables) {
    fmt::print("  {} from {} to {}{}\n", variable.name, variable.min, variable.max,
               variable.multiple_of == 1 ? "" : fmt::format(" in steps of {}", variable.multiple_of));
  }
  std::size_t width = 6;
  for (const model::Operand& operand : kernel.operands) width = std::max(width, operand.name.size());
  for (const std::string& scalar : kernel.scalars)
    fmt::print("  {:<{}} scalar {}\n", scalar, width, info(kernel.scalar_element).name);
  for (std::size_t i = 0; i < layouts.size(); ++i) {
    const model::Operand& operand = kernel.operands[i];
    fmt::print("  {:<{}} {:<6} {} {}, strides {}, aligned to {}, {} bytes\n", operand.name, width,
               name_of(operand.role), info(operand.element).name, list_text(operand.shape), list_text(operand.strides),
               operand.alignment, layouts[i].bytes);
  }
  if (kernel.view) fmt::print("  view: out is in0 with strides {}\n", list_text(*kernel.view));
  for (const model::Code& code : kernel.code) {
    fmt::print("  {}\n", code.target);
    for (const model::Variant& variant : code.variants)
      print_variant(variant, given ? "at these sizes" : &variant == code.variants.data() ? "always" : "otherwise");
  }
}

Json expression_json(const Expr& expr) { return expr.constant() ? Json(*expr.constant()) : Json(expr.text()); }

template <class Range, class Convert>
Json list_json(const Range& range, Convert convert) {
  Json list = Json::array();
  for (const auto& item : range) list.push_back(convert(item));
  return list;
}

Json step_json(const model::Step& step) {
  return {{"entry", step.entry},
          {"grid", list_json(step.grid, expression_json)},
          {"block", step.block},
          {"shared_bytes", step.shared_bytes},
          {"dependent_launch", step.dependent_launch}};
}

Json loop_json(const model::Loop& loop) { return {{"name", loop.name}, {"count", expression_json(loop.count)}}; }

Json variant_json(const model::Variant& variant) {
  return {{"guard", expression_json(variant.guard)},
          {"route", variant.route},
          {"schedule", variant.schedule},
          {"workspace_bytes", expression_json(variant.workspace_bytes)},
          {"loops", list_json(variant.loops, loop_json)},
          {"steps", list_json(variant.steps, step_json)}};
}

Json code_json(const model::Code& code) {
  return {{"target", code.target}, {"variants", list_json(code.variants, variant_json)}};
}

Json variable_json(const model::Variable& variable) {
  return {{"name", variable.name}, {"min", variable.min}, {"max", variable.max}, {"multiple_of", variable.multiple_of}};
}

Json kernel_json(const Explanation& explanation) {
  const auto& [kernel, layouts, work, given] = explanation;
  Json operands = Json::array();
  for (std::size_t i = 0; i < layouts.size(); ++i) {
    const model::Operand& operand = kernel.operands[i];
    operands.push_back({{"name", operand.name},
                        {"role", name_of(operand.role)},
                        {"element", info(operand.element).name},
                        {"shape", list_json(operand.shape, expression_json)},
                        {"strides", list_json(operand.strides, expression_json)},
                        {"alignment", operand.alignment},
                        {"bytes", layouts[i].bytes}});
  }
  return {{"name", kernel.name},
          {"op", kernel.op},
          {"bytes", work.bytes},
          {"flops", work.flops < 0x1p63 ? Json(static_cast<std::int64_t>(work.flops)) : Json(work.flops)},
          {"variables", list_json(kernel.variables, variable_json)},
          {"scalars", kernel.scalars},
          {"operands", operands},
          {"view", kernel.view ? list_json(*kernel.view, expression_json) : Json()},
          {"code", list_json(kernel.code, code_json)}};
}

}  // namespace

Exit explain(const Options& options) {
  const std::vector<Spec> specs = read_selected(options);
  check_sizes_are_known(specs, options);
  const Spec& spec = specs.front();
  if (options.json) {
    const auto describe = [&](const auto& problem) { return kernel_json(explain_problem(problem, spec, options)); };
    fmt::print("{}\n", Json{{"kernels", list_json(spec.problems, describe)}}.dump(2));
    return Exit::Done;
  }
  for (const emitters::Problem& problem : spec.problems) {
    if (&problem != spec.problems.data()) fmt::print("\n");
    print_text(explain_problem(problem, spec, options));
  }
  return Exit::Done;
}

}  // namespace ptxgen::generator
