#include "emitters/linear/wide/tasks.hpp"

#include "ir/tile/tasks.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;
using model::Expr;

/// Blocks that run together cover this many rows of x and as many weights as that leaves, so both stay in L2.
constexpr int kBandRows = 2048;

}  // namespace

WideTasks::WideTasks(EntryBuilder& k, const WidePlan& plan, const LinearOperands& operands)
    : k_(k), plan_(plan), operands_(operands) {
  if (plan.lists) lists_.emplace(k, *plan.lists);
}

Expr WideTasks::blocks() const {
  const WideSchedule& schedule = plan_.schedule;
  const Expr tasks = ceil_div(expression("n", plan_.problem.n), cluster_rows()) * plan_.x_tiles * schedule.splits;
  const Expr clusters = max(Expr::sm_count() * schedule.residents / schedule.cluster, 1);
  return (schedule.cluster_sums ? tasks : min(clusters, tasks)) * schedule.cluster;
}

void WideTasks::for_each(const std::function<void(const WideTask&)>& body) const {
  const WideSchedule& schedule = plan_.schedule;
  const U32 x_tiles =
      lists_ ? lists_->tiles() : U32{ceil_div(operands_.m, plan_.geometry.y_rows) * plan_.problem.slots()};
  const U32 tasks = (x_tiles * ceil_div(operands_.n, cluster_rows()) * schedule.splits).at_most(1 << 30);
  // A cluster adds up only once.
  if (schedule.cluster_sums) return body(task(k_.block().at_most(tasks.facts().max - 1)));
  k_.loop("tasks", {k_.block() / schedule.cluster, tasks, k_.blocks() / schedule.cluster},
          [&](const U32& index) { body(task(index)); });
}

// The tasks of one matrix follow each other, so that its weights come from memory once.
WideTask WideTasks::task(const U32& index) const {
  const LinearProblem& problem = plan_.problem;
  const int y_rows = plan_.geometry.y_rows, splits = plan_.schedule.splits, cluster = plan_.schedule.cluster;
  const U32 w_tiles = ceil_div(operands_.n, cluster_rows());
  WideTask task{.rows = operands_.m, .split = index % splits};
  U32 tile = index / splits;
  if (lists_) {
    const ExpertList list = lists_->list_of(tile / w_tiles);
    task.matrix = min(list.expert, problem.matrices() - 1);
    task.has_matrix = list.expert < problem.matrices();
    task.rows = list.rows.at_most(operands_.y_rows().facts().max);
    task.first_in_order = list.first;
    tile = (tile - list.first_tile * w_tiles).at_most(tile.facts().max);
  } else if (problem.stack) {
    const U32 tiles = ceil_div(operands_.m, y_rows) * w_tiles;
    task.matrix = (tile / tiles).at_most(problem.matrices() - 1);
    tile = tile % tiles;
  }
  const auto [x_tile, w_tile] = tile::in_bands(tile, ceil_div(task.rows, y_rows), w_tiles, kBandRows / y_rows);
  task.x_tile = x_tile;
  task.w_tile = w_tile * cluster + k_.block() % cluster;
  const U32 steps = select(task.has_matrix, ceil_div(operands_.k, plan_.geometry.step_columns), 0);
  task.steps = tile::share_of(steps, task.split, splits);
  return task;
}

Pred WideTasks::has_row(const WideTask& task, const U32& row) const {
  return task.x_tile * plan_.geometry.y_rows + row < task.rows;
}

U32 WideTasks::y_row(const WideTask& task, const U32& row) const {
  const U32 place = min(task.x_tile * plan_.geometry.y_rows + row, task.rows - 1);
  if (!lists_) return place * plan_.problem.slots() + task.matrix;
  return lists_->y_row(task.first_in_order + place).at_most(operands_.y_rows().facts().max - 1);
}

}  // namespace ptxgen::emitters
