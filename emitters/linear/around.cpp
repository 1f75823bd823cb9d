#include "emitters/linear/around.hpp"

#include "emitters/kit/module_builder.hpp"
#include "emitters/kit/row_norm.hpp"
#include "emitters/kit/row_runs.hpp"
#include "emitters/kit/scalars.hpp"
#include "emitters/linear/operands.hpp"
#include "ir/tile/running_sums.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;
using model::Argument;
using model::Element;
using model::Expr;

/// The slots whose values a thread loads at once.
constexpr int kMostSlotsTogether = 10;

/// Whether each branch has lines of its own in every plane.
bool branches_have_own_lines(const LinearProblem& problem) {
  return problem.branches_in_matrix() == 1 ||
         std::ranges::all_of(problem.weight.planes(), [&](const model::Plane& plane) {
           const bool splits_at_n = problem.row_step() == 1 && !problem.n.ranged && problem.n.max % plane.rows == 0;
           return plane.role == model::PlaneRole::TensorScale ||
                  (plane.major == model::Major::N && (plane.rows == 1 || splits_at_n));
         });
}

/// A normed x may pass f16's range, so it is an f16 only where x and the weights both are.
Element normed_element(const LinearProblem& problem, const Norm& norm) {
  if (problem.is_exact()) return Element::F32;
  return takes_input(problem.weight.kind, Element::BF16) ? Element::BF16 : norm.input;
}

auto find_combine(const LinearProblem& problem) {
  return std::ranges::find_if(problem.stages,
                              [](const OutputStage& any) { return std::holds_alternative<Combine>(any); });
}

/// Makes the steps find an operand in the workspace.
void redirect(Launches& launches, const Argument& operand, const Expr& offset) {
  const auto change = [&](Launchable& launchable) {
    for (Argument& argument : launchable.step.arguments) {
      if (argument.kind != Argument::Kind::Operand || argument.operand != operand.operand) continue;
      argument = {
          .kind = Argument::Kind::Workspace, .value = offset + argument.value, .tensor_map = argument.tensor_map};
    }
  };
  std::ranges::for_each(launches.before, change);
  change(launches.product);
  std::ranges::for_each(launches.after, change);
}

}  // namespace

LinearProblem core_of(LinearProblem problem) {
  if (problem.norm) {
    problem.input = normed_element(problem, *problem.norm);
    problem.x_stride.reset();
  }
  if (!branches_have_own_lines(problem)) {
    problem.n = {2 * problem.n.max, problem.n.ranged, 2};
    problem.output = Element::F32;
    problem.y_stride.reset();
    problem.stages.clear();
  } else if (problem.has<Combine>()) {
    // An expert's result may pass f16's range though the weighted sum does not.
    if (problem.output == Element::F16) problem.output = Element::F32;
    problem.y_stride.reset();
    problem.stages.erase(find_combine(problem), problem.stages.end());
  }
  return problem;
}

StepsAround::StepsAround(const Job& job, LinearProblem problem, LinearProblem core, bool skeleton_norms)
    : job_(job),
      problem_(std::move(problem)),
      core_(std::move(core)),
      core_job_(job),
      has_norm_step_(problem_.norm && !skeleton_norms),
      has_late_stages_(core_.stages.size() < problem_.stages.size()) {
  problem_.m = core_.m;
  const auto replace = [&](const std::string& name, Element element, std::int64_t slots, const Expr& columns) {
    model::Operand& operand = core_job_.interface.operands[place_of(job.interface, name).operand];
    operand = matrix(name, operand.role, element, expression("m", core_.m) * slots, columns);
    operand.alignment = kWorkspaceAlignment;
  };
  if (has_norm_step_) {
    core_.norm.reset();
    replace("x", core_.input, core_.x_slots(), expression("k", core_.k));
  }
  if (has_late_stages_) replace("y", core_.output, core_.slots(), expression("n", core_.n));
}

StepsAround::Offsets StepsAround::offsets(const Expr& m, const Expr& of_skeleton) const {
  Expr end = of_skeleton;
  const auto allocate = [&](Element element, const Expr& values) {
    const Expr first = ceil_div(end, kWorkspaceAlignment) * kWorkspaceAlignment;
    end = first + bytes_of(element, values);
    return first;
  };
  Offsets all;
  if (has_norm_step_) all.x = allocate(core_.input, m * core_.x_slots() * expression("k", core_.k));
  if (has_late_stages_) all.y = allocate(core_.output, m * core_.slots() * expression("n", core_.n));
  all.end = end;
  return all;
}

Expr StepsAround::workspace_bytes(const Expr& m, const Expr& of_skeleton) const { return offsets(m, of_skeleton).end; }

Launches StepsAround::surround(const std::string& name, Launches launches) const {
  const Offsets at = offsets(expression("m", core_.m), launches.workspace_bytes);
  if (has_norm_step_) redirect(launches, place_of(job_.interface, "x"), at.x);
  if (has_late_stages_) redirect(launches, place_of(job_.interface, "y"), at.y);
  if (has_norm_step_) launches.before.insert(launches.before.begin(), emit_norm(name + "_norm", at.x));
  if (has_late_stages_) launches.after.push_back(emit_late_stages(name + "_finish", at.y));
  launches.workspace_bytes = at.end;
  return launches;
}

// A block has one row.
Launchable StepsAround::emit_norm(const std::string& name, const Expr& offset) const {
  const int threads = RowNorm::threads_for(problem_.k.max);
  EntryBuilder k{job_.interface, name, job_.target(), threads};
  const LinearOperands operands{k, problem_};
  const Ptr normed = k.pointer("normed_x", in_workspace(offset), kWorkspaceAlignment);
  const U32 row = k.block().at_most(operands.x_rows().facts().max - 1);
  const RowNorm norm{.input = problem_.input,
                     .output = core_.input,
                     .epsilon = problem_.norm.value().epsilon,
                     .columns = operands.k,
                     .weights = operands.norm_weight(),
                     .warps = {threads},
                     .scratch = k.shared_memory()};
  k.let_next_kernel_start();
  k.wait_for_previous_kernel();
  norm.write(k, operands.x_row(row), normed.at(row, mul_wide(operands.k, U32{info(core_.input).block_bytes})));
  return k.finish({expression("m", problem_.m) * problem_.x_slots(), 1, 1}, RowNorm::kScratchBytes);
}

Launchable StepsAround::emit_late_stages(const std::string& name, const Expr& offset) const {
  EntryBuilder k{job_.interface, name, job_.target(), kRunThreads};
  const LinearOperands operands{k, problem_};
  const Ptr products = k.pointer("products", in_workspace(offset), kWorkspaceAlignment);
  const int width = operands.n.alignment(4), branches = core_.stages.empty() ? problem_.branches() : 1;
  const auto slots = static_cast<int>(problem_.slots() / problem_.y_slots());
  const auto first_late = problem_.stages.begin() + std::ssize(core_.stages);
  const auto after_sum = problem_.has<Combine>() ? find_combine(problem_) + 1 : problem_.stages.end();

  // `row` counts slots.
  const auto values_of_slot = [&](const U32& row, const U32& first) {
    const int size = info(core_.output).block_bytes;
    const Ptr line = products.at(row, mul_wide(operands.n, U32{branches * size}));
    std::vector<Ptr> places;
    for (int branch = 0; branch < branches; ++branch) {
      const U32 start = branches == 1 ? first : operands.row_in_matrix(branch, first);
      for (int i = 0; i < width; ++i)
        places.push_back(line.at(start, size) + i * (branches == 1 ? 1 : problem_.row_step()) * size);
    }
    const std::vector<Value> loaded = load_scalars(core_.output, places, true);
    const U32 id = problem_.routed() ? operands.id(row) : U32{row % problem_.slots()};
    std::vector<Value> results;
    for (int i = 0; i < width; ++i) {
      std::vector<F32> values(branches);
      for (int branch = 0; branch < branches; ++branch) values[branch] = loaded[branch * width + i];
      results.push_back(
          operands.run({first_late, after_sum}, values,
                       {min(id, problem_.matrices() - 1), id < problem_.matrices(), [&] { return row; }, first + i}));
    }
    return results;
  };
  const auto finish = [&](const U32& row, const U32& first) {
    const int together = slots <= kMostSlotsTogether ? slots : 1;
    const tile::RunningSums<Value> sums(k, width);
    k.loop("slots", {0, slots, together}, [&](const U32& slot) {
      for (int i = 0; i < together; ++i) sums.add(values_of_slot(row * slots + slot + i, first));
    });
    std::vector<Value> results = sums.get();
    std::vector<Ptr> places(width);
    for (int i = 0; i < width; ++i) {
      results[i] = operands.run({after_sum, problem_.stages.end()}, {results[i]},
                                {.row = [&] { return row; }, .column = first + i});
      places[i] = operands.y_row(row).at(first + i, info(problem_.output).block_bytes);
    }
    store_scalars(problem_.output, places, results, true);
  };
  return for_each_run(k, expression("m", problem_.m) * problem_.y_slots(), operands.m * problem_.y_slots(),
                      expression("n", problem_.n), operands.n, width, finish);
}

}  // namespace ptxgen::emitters
