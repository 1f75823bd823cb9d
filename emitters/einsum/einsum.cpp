#include "emitters/einsum/einsum.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "emitters/einsum/kernels/brick_kernel.hpp"
#include "emitters/einsum/kernels/contraction_kernel.hpp"
#include "emitters/einsum/kernels/index_kernel.hpp"
#include "emitters/einsum/kernels/transpose_kernel.hpp"
#include "emitters/einsum/planning/index_width.hpp"
#include "emitters/einsum/planning/size_classes.hpp"
#include "emitters/einsum/planning/step_pins.hpp"
#include "emitters/einsum/planning/steps.hpp"
#include "emitters/kit/module_builder.hpp"

namespace ptxgen::emitters {
namespace {

using model::Expr;

std::string route_name(const EinsumProblem& problem, const EinsumPlan& plan, const Route& route) {
  if (plan.pairwise && (plan.tree.size() > 1 || problem.route == EinsumRoute::Tree)) return "tree";
  if (problem.route == EinsumRoute::Gemm || std::ranges::any_of(route.launches, &ScheduledProgram::is_contraction))
    return "gemm";
  if (std::ranges::any_of(route.launches, &ScheduledProgram::is_in_bricks)) return "bricks";
  return std::ranges::any_of(route.launches, &ScheduledProgram::is_tiled) ? "transpose" : "generic";
}

std::string labels(const EinsumProblem& problem, const AxisSet& axes) {
  std::string text;
  for (const int axis : axes) text += problem.axes[axis].label;
  return text;
}

/// Such as "t0[ik] = in0 in1; out = t0 in2; slices of 128 along i".
std::string to_string(const EinsumProblem& problem, const EinsumPlan& plan) {
  const auto inputs = std::ssize(problem.inputs);
  std::vector<std::string> parts;
  for (const TreeStep& step : plan.tree) {
    std::string& text = parts.emplace_back(
        &step == &plan.tree.back() ? "out =" : fmt::format("t{}[{}] =", parts.size(), labels(problem, step.result)));
    for (const int operand : step.operands)
      text += operand < inputs ? fmt::format(" in{}", operand) : fmt::format(" t{}", operand - inputs);
  }
  for (const int axis : plan.sliced) {
    const std::string length = plan.is_fitted_at_launch ? "what fits" : fmt::format("{:.0f}", plan.lengths[axis]);
    parts.push_back(fmt::format("slices of {} along {}", length, problem.axes[axis].label));
  }
  return fmt::format("{}", fmt::join(parts, "; "));
}

/// Such as "f32", or "f16 and f32".
std::string type_names(const EinsumProblem& problem) {
  std::vector<std::string_view> names;
  for (std::size_t i = 0; i < problem.operands(); ++i) {
    const std::string_view name = info(problem.operand(i).element).name;
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  }
  return fmt::format("{}", fmt::join(names, " and "));
}

/// Whether all of these truth values hold.
Expr all_hold(std::vector<Expr> conditions) {
  if (std::ranges::count(conditions, 0, &Expr::constant) != 0) return 0;
  std::erase_if(conditions, [](const Expr& condition) { return condition.constant().has_value(); });
  return combine_all(model::Operator::Min, conditions, 1);
}

/// Sizes that are given at launch get several variants, each for what those before it cannot serve: for each class of
/// sizes, and then for all; with and without whole vectors; with fewer and fewer means; and untiled, with and without
/// 32-bit indices.
class EinsumEmitter {
 public:
  EinsumEmitter(const EinsumProblem& einsum, const Job& job)
      : einsum_(einsum),
        job_(job),
        plan_(plan_einsum(einsum).value()),
        module_(fmt::format("{}: einsum {} of {}", job.interface.name, einsum.equation, type_names(einsum)),
                job.target()) {}

  Emitted emit() {
    add_empty_variant();
    for (const SizeClass& size_class : size_classes(einsum_, plan_, !job_.pins.empty())) add_variants_of(size_class);
    for (const ProblemSizes& sizes : sizes_of_variants(einsum_)) {
      const Steps steps{einsum_, plan_, sizes, job_};
      if (add_tiled_variants(sizes.guard(), steps)) continue;

      const Route route = steps.route(Means::Untiled, {});
      const Expr narrow = fits_narrow_indices(steps.tree().programs);
      if (!narrow.constant()) add_variant(sizes.guard(narrow), plan_, steps.tree(), route, true);
      add_variant(sizes.guard(), plan_, steps.tree(), route, false);
    }
    return module_.finish();
  }

 private:
  /// With an extent of 0 the output is empty or zeros. A tree's other steps would still run, and could multiply those
  /// zeros by infinities.
  void add_empty_variant() {
    const ProblemSizes sizes{einsum_, false};
    std::vector<Expr> named;
    for (int axis = 0; axis < std::ssize(einsum_.axes); ++axis) {
      if (!sizes.extent(axis).constant()) named.push_back(sizes.extent(axis).expr());
    }
    if (named.empty() || (plan_.tree.size() == 1 && plan_.sliced.empty() && einsum_.inputs.size() <= 2)) return;
    const IndexProgram zeros = empty_sums(einsum_, sizes);
    add_variant(at_most(combine_all(model::Operator::Min, named, 1), 0), plan_, {.programs = {zeros}},
                choose_route(zeros, {job_.card}).value(), false, "an extent is 0");
  }

  /// A class gets only its fastest route, with and without whole vectors. What those cannot serve is left to the later
  /// variants.
  void add_variants_of(const SizeClass& size_class) {
    const auto& [problem, plan, guard] = size_class;
    for (const ProblemSizes& sizes : sizes_of_variants(problem)) {
      const Steps steps{problem, plan, sizes, job_};
      const Route route = steps.route(Means::TilesAndScratch, {});
      std::vector<IndexProgram> untiled;
      for (const ScheduledProgram& launch : route.launches) {
        if (!launch.is_tiled()) untiled.push_back(launch.program);
      }
      const Expr fits = at_most(steps.tree().workspace_bytes.expr(), static_cast<std::int64_t>(plan.most_workspace));
      const Expr holds = all_hold(
          {guard, all_hold(sizes.assumptions()), fits, fits_narrow_indices(untiled), all_hold(route.conditions)});
      // If it holds at all sizes, they are so few that the plan for all of them does as well.
      if (!holds.constant()) add_variant(holds, plan, steps.tree(), route, true);
    }
  }

  /// Gives whether they serve all the sizes at which `assumed` holds.
  bool add_tiled_variants(const Expr& assumed, const Steps& steps) {
    if (einsum_.route == EinsumRoute::Generic) return false;
    for (const Means means : {Means::TilesAndScratch, Means::Tiles}) {
      const Route route = steps.route(means, job_.pins);
      if (std::ranges::none_of(route.launches, &ScheduledProgram::is_tiled)) break;
      const Expr holds = all_hold(route.conditions);
      add_variant(all_hold({assumed, holds}), plan_, steps.tree(), route, false);
      if (holds.constant()) return true;
      if (route.scratch_bytes.constant() == 0) break;
    }
    return false;
  }

  void add_variant(const Expr& guard, const EinsumPlan& plan, const LoweredTree& tree, Route route, bool narrow,
                   std::string schedule = {}) {
    if (schedule.empty()) schedule = to_string(einsum_, plan);
    std::vector<Launchable> steps;
    for (ScheduledProgram& launch : route.launches) {
      if (auto* untiled = std::get_if<IndexSchedule>(&launch.schedule))
        untiled->wide = !narrow && may_need_wide_indices(launch.program);
      const std::string text = to_string(launch);
      std::vector<std::string>& comment = steps.emplace_back(emit_step(launch)).entry.comment;
      comment.insert(comment.begin(), fmt::format("Step {}: {}", steps.size() - 1, text));
      if (tree.programs.size() == 1 || has_pinned_step()) schedule += "; " + text;
    }
    module_.add({.guard = guard,
                 .route = route_name(einsum_, plan, route),
                 .schedule = schedule,
                 .workspace_bytes = tree.workspace_bytes.expr() + route.scratch_bytes,
                 .loops = tree.loops},
                std::move(steps));
  }

  bool has_pinned_step() const {
    return std::ranges::any_of(
        job_.pins, [](const Pin& pin) { return read_choice(pin.schedule).kind != RouteChoice::Kind::Auto; });
  }

  Launchable emit_step(const ScheduledProgram& launch) {
    const std::string name = fmt::format("{}_{}", job_.entry_prefix(), entries_++);
    if (const auto* schedule = std::get_if<TransposeSchedule>(&launch.schedule))
      return emit_transpose(job_.interface, name, launch.program, *schedule, job_.target());
    if (const auto* schedule = std::get_if<ContractionSchedule>(&launch.schedule))
      return emit_contraction(job_.interface, name, launch.program, *schedule, job_.card);
    if (const auto* schedule = std::get_if<BrickSchedule>(&launch.schedule))
      return emit_bricks(job_.interface, name, launch.program, *schedule, job_.card);
    return emit_index_program(job_.interface, name, launch.program, std::get<IndexSchedule>(launch.schedule),
                              launch.enabled, job_.target());
  }

  const EinsumProblem& einsum_;
  const Job& job_;
  const EinsumPlan plan_;
  ModuleBuilder module_;
  int entries_ = 0;
};

}  // namespace

Emitted emit(const EinsumProblem& problem, const Job& job) { return EinsumEmitter{problem, job}.emit(); }

}  // namespace ptxgen::emitters
