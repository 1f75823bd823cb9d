#include "emitters/linear/wide/tasks.hpp"

#include "ir/tile/tasks.hpp"
#include "ptxgen/dsl/warp.hpp"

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
  const Expr clusters = max(Expr::sm_count() * schedule.residents / schedule.cluster, 1);
  if (schedule.cluster_sums) return plan_.tiles * schedule.splits;
  if (plan_.geometry.pipelined) return plan_.tiles + (schedule.splits > 1 ? min(plan_.tiles, 1) * plan_.wave : Expr{0});
  return (schedule.splits > 1 ? clusters * min(plan_.tiles, 1) : min(clusters, plan_.tiles)) * schedule.cluster;
}

U32 WideTasks::count_tiles() const {
  U32 x_tiles = ceil_div(operands_.m, plan_.geometry.y_rows) * plan_.problem.slots();
  if (plan_.problem.routed()) x_tiles = lists_ ? lists_->tiles() : operands_.y_rows();
  return (x_tiles * ceil_div(operands_.n, cluster_rows())).at_most(1 << 30);
}

U32 WideTasks::steps() const { return ceil_div(operands_.k, plan_.geometry.step_columns); }

void WideTasks::for_each(const std::function<void(const WideTask&)>& body) const {
  const WideSchedule& schedule = plan_.schedule;
  if (plan_.geometry.pipelined) return for_own(body);
  if (schedule.splits_last_wave()) return for_each_with_parts(body);
  // A cluster adds up only once.
  if (schedule.cluster_sums) {
    WideTask own = task((k_.block() / schedule.splits).at_most(count_tiles().facts().max - 1), 0);
    own.steps = tile::share_of(steps(), k_.block() % schedule.splits, schedule.splits);
    return body(own);
  }
  k_.loop("tasks", {k_.block() / schedule.cluster, count_tiles(), k_.blocks() / schedule.cluster},
          [&](const U32& index) { body(task(index, k_.block() % schedule.cluster)); });
}

// A pipeline gains nothing by staying, so the card deals out the tasks as multiprocessors fall free. The short ones
// come last, and so even out the end on a card of any size.
void WideTasks::for_own(const std::function<void(const WideTask&)>& body) const {
  const U32 tiles = count_tiles(), index = k_.block().at_most(tiles.facts().max + plan_.wave);
  if (plan_.schedule.splits == 1)
    return k_.when(index < tiles, [&] { body(task(index.at_most(tiles.facts().max - 1), 0)); });
  const U32 whole_tiles = tiles - last_wave().tiles;
  const Pred is_part = index >= whole_tiles;
  k_.loop("parts", {0, select(is_part, U32{2}, 1)},
          [&](const U32& part) { with_task(is_part, index, saturating_sub(index, whole_tiles), part, 0, body); });
}

// The first wave of tasks has the shares' first parts, and the second their second ones. Whole tiles follow, and hide
// the storing of those.
void WideTasks::for_each_with_parts(const std::function<void(const WideTask&)>& body) const {
  const int cluster = plan_.schedule.cluster, wave = plan_.wave;
  const U32 tiles = count_tiles(), whole_tiles = (tiles - last_wave().tiles).at_most(tiles.facts().max);
  k_.loop("tasks", {k_.block() / cluster, whole_tiles + 2 * wave, k_.blocks() / cluster}, [&](const U32& index) {
    with_task(index < 2 * wave, index - 2 * wave, index % wave, index / wave, k_.block() % cluster, body);
  });
}

LastWave<U32> WideTasks::last_wave() const { return {count_tiles(), steps(), plan_.wave, plan_.schedule.splits}; }

void WideTasks::with_task(const Pred& is_part, const U32& whole_tile, const U32& share, const U32& part,
                          const U32& rank, const std::function<void(const WideTask&)>& body) const {
  const LastWave<U32> last = last_wave();
  const U32 tiles = count_tiles(), begin = share * last.share, cut = begin / last.span + part;
  const U32 first = saturating_sub(begin, cut * last.span);
  const U32 end = min(saturating_sub(begin + last.share, cut * last.span), steps());
  k_.when((!is_part) | ((share < plan_.wave) & (cut < last.tiles) & (first < end)), [&] {
    WideTask own = task(select(is_part, tiles - last.tiles + cut, whole_tile).at_most(tiles.facts().max - 1), rank);
    own.steps = {select(is_part, first, 0).at_most(steps().facts().max),
                 min(select(is_part, end, steps()), own.steps.end)};
    own.is_part = is_part;
    own.slot = (share + cut) * plan_.schedule.cluster + rank;
    body(own);
  });
}

void WideTasks::if_cut(const U32& index, const std::function<void(const WideTask&, const Range&)>& body) const {
  const int cluster = plan_.schedule.cluster;
  const U32 tiles = count_tiles(), cut = index / cluster, rank = index % cluster;
  const LastWave<U32> last = last_wave();
  const auto slot_of = [&](const U32& step) {
    return U32{((cut * last.span + step) / last.share + cut) * cluster + rank};
  };
  k_.when(cut < last.tiles, [&] {
    body(task((tiles - last.tiles + cut).at_most(tiles.facts().max - 1), rank),
         {slot_of(0), slot_of(steps() - 1) + 1, cluster});
  });
}

// The tasks of one matrix follow each other, so that its weights come from memory once.
WideTask WideTasks::task(U32 tile, const U32& rank) const {
  const LinearProblem& problem = plan_.problem;
  const int y_rows = plan_.geometry.y_rows;
  const U32 w_tiles = ceil_div(operands_.n, cluster_rows());
  WideTask task{.rows = operands_.m};
  const auto choose_expert = [&](const U32& expert) {
    task.matrix = min(expert, problem.matrices() - 1);
    task.has_matrix = expert < problem.matrices();
  };
  if (lists_) {
    const ExpertList list = lists_->list_of(tile / w_tiles);
    choose_expert(list.expert);
    task.rows = list.rows.at_most(operands_.y_rows().facts().max);
    task.first_in_order = list.first;
    tile = (tile - list.first_tile * w_tiles).at_most(tile.facts().max);
  } else if (problem.routed()) {
    task.first_in_order = (tile / w_tiles).at_most(operands_.y_rows().facts().max - 1);
    choose_expert(shuffle_from(operands_.id(task.first_in_order), 0));  // tells ptxas that the warp agrees
    task.rows = 1;
    tile = tile % w_tiles;
  } else if (problem.stack) {
    const U32 tiles = ceil_div(operands_.m, y_rows) * w_tiles;
    task.matrix = (tile / tiles).at_most(problem.matrices() - 1);
    tile = tile % tiles;
  }
  const auto [x_tile, w_tile] = tile::in_bands(tile, ceil_div(task.rows, y_rows), w_tiles, kBandRows / y_rows);
  task.x_tile = x_tile;
  task.w_tile = w_tile * plan_.schedule.cluster + rank;
  task.steps = {0, select(task.has_matrix, steps(), 0)};
  return task;
}

Pred WideTasks::has_row(const WideTask& task, const U32& row) const {
  return task.x_tile * plan_.geometry.y_rows + row < task.rows;
}

U32 WideTasks::y_row(const WideTask& task, const U32& row) const {
  const U32 place = min(task.x_tile * plan_.geometry.y_rows + row, task.rows - 1);
  if (!plan_.problem.routed()) return place * plan_.problem.slots() + task.matrix;
  if (!lists_) return task.first_in_order;
  return lists_->y_row(task.first_in_order + place).at_most(operands_.y_rows().facts().max - 1);
}

}  // namespace ptxgen::emitters
