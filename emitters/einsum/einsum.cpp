#include "emitters/einsum/einsum.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "emitters/einsum/kernels/contraction_kernel.hpp"
#include "emitters/einsum/kernels/index_kernel.hpp"
#include "emitters/einsum/kernels/transpose_kernel.hpp"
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
  return std::ranges::any_of(route.launches, &ScheduledProgram::is_tiled) ? "transpose" : "generic";
}

std::string labels(const EinsumProblem& problem, AxisSet axes) {
  std::string text;
  for (std::size_t axis = 0; axis < problem.axes.size(); ++axis) {
    if (has(axes, axis)) text += problem.axes[axis].label;
  }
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
  for (std::size_t axis = 0; axis < problem.axes.size(); ++axis) {
    if (has(plan.sliced, axis))
      parts.push_back(fmt::format("slices of {:.0f} along {}", plan.lengths[axis], problem.axes[axis].label));
  }
  return fmt::format("{}", fmt::join(parts, "; "));
}

/// Of two truth values. One that is a constant is taken to hold.
Expr both(const Expr& a, const Expr& b) {
  if (a.constant()) return b;
  return b.constant() ? a : min(a, b);
}

/// Sizes that are given at launch get several variants, each for what those before it cannot serve: with and without
/// whole vectors; with fewer and fewer means; and untiled, with and without 32-bit indices.
class EinsumEmitter {
 public:
  EinsumEmitter(const EinsumProblem& einsum, const Job& job)
      : einsum_(einsum),
        job_(job),
        plan_(plan_einsum(einsum).value()),
        module_(fmt::format("{}: einsum {} of {}", job.interface.name, einsum.equation, info(einsum.dtype).name),
                job.target()) {}

  Emitted emit() {
    add_empty_variant();
    for (const bool aligned : {true, false}) {
      const ProblemSizes sizes{einsum_, aligned};
      if (aligned && sizes.assumptions().empty()) continue;
      const Steps steps{einsum_, plan_, sizes, job_};
      const Expr assumed = combine_all(model::Operator::Min, sizes.assumptions(), 1);
      if (add_tiled_variants(assumed, steps)) continue;

      const Route route = steps.route(Means::Untiled, {});
      const Expr narrow = fits_narrow_indices(steps.first_slice().programs);
      if (!narrow.constant())
        add_variant(aligned ? min(assumed, narrow) : narrow, steps.any_slice(), route, true, to_string(einsum_, plan_));
      add_variant(assumed, steps.any_slice(), route, false, to_string(einsum_, plan_));
    }
    return module_.finish();
  }

 private:
  /// With an extent of 0 the output is empty or zeros. A tree's other steps would still run, and could multiply those
  /// zeros by infinities.
  void add_empty_variant() {
    const ProblemSizes sizes{einsum_, false};
    const std::vector<Size> strides = sizes.axis_strides(einsum_.output);
    IndexProgram zeros{.tensors = {{einsum_.dtype, 0}, {einsum_.dtype, static_cast<int>(einsum_.inputs.size())}},
                       .inputs = 1,
                       .summed = {{0, {0, 0}}}};
    std::vector<Expr> named;
    for (int axis = 0; axis < std::ssize(einsum_.axes); ++axis) {
      if (!sizes.extent(axis).constant()) named.push_back(sizes.extent(axis).expr());
      if (has(plan_.network.output, axis)) zeros.kept.push_back({sizes.extent(axis), {0, strides[axis]}});
    }
    if (named.empty() || plan_.tree.size() == 1) return;
    const Route route = choose_route(simplified(zeros), {job_.card}).value();
    add_variant(at_most(combine_all(model::Operator::Min, named, 1), 0), {.programs = {zeros}}, route, false,
                "an extent is 0");
  }

  /// Gives whether they serve all the sizes at which `assumed` holds.
  bool add_tiled_variants(const Expr& assumed, const Steps& steps) {
    if (einsum_.route == EinsumRoute::Generic) return false;
    for (const Means means : {Means::TilesAndScratch, Means::Tiles}) {
      const Route route = steps.route(means, job_.pins);
      if (std::ranges::none_of(route.launches, &ScheduledProgram::is_tiled)) break;
      std::vector<Expr> conditions = route.conditions;
      std::erase_if(conditions, [](const Expr& condition) { return condition.constant() == 1; });
      const Expr holds = combine_all(model::Operator::Min, conditions, 1);
      add_variant(both(assumed, holds), steps.any_slice(), route, false, to_string(einsum_, plan_));
      if (holds.constant()) return true;
      if (route.scratch_bytes.constant() == 0) break;
    }
    return false;
  }

  void add_variant(const Expr& guard, const LoweredTree& tree, Route route, bool narrow, std::string schedule) {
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
                 .route = route_name(einsum_, plan_, route),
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
