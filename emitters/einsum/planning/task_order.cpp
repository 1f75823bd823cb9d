#include "emitters/einsum/planning/task_order.hpp"

#include <algorithm>
#include <cmath>

namespace ptxgen::emitters {
namespace {

/// An order yields to a later one only for a clear gain.
constexpr double kLeastGain = 1.03;

/// By axis, how far so many neighbouring tasks reach together.
std::vector<double> reach_of(const IndexProgram& program, const ContractionSchedule& schedule, const TaskOrder& order,
                             double tasks) {
  std::vector<double> reach(program.axes());
  for (const auto [axis, length] : order.rows + order.columns + order.rest) reach[axis] = length;
  for (const int axis : schedule.contraction.depth) reach[axis] = program.axis(axis).extent.typical();
  const auto spread = [&](const Box& sides, double most) {
    for (const Side& side : sides) {
      const double extent = program.axis(side.axis).extent.typical();
      const double tiles = std::clamp(std::min(tasks, most), 1.0, std::ceil(extent / reach[side.axis]));
      reach[side.axis] = std::min(reach[side.axis] * tiles, extent);
      tasks /= tiles;
      most /= tiles;
    }
  };
  spread(order.rows, TaskOrder::kBandTiles);
  spread(order.columns + order.rows + order.rest, tasks);
  return reach;
}

/// What the order costs in bytes of memory.
double traffic(const Card& card, const IndexProgram& program, const ContractionSchedule& schedule,
               const TaskOrder& order, int residents) {
  const std::vector<double> reach = reach_of(program, schedule, order, 1.0 * card.sms * residents / schedule.splits);
  double total = 0;
  for (int tensor = 0; tensor <= program.output(); ++tensor) {
    double bytes = typical_bytes(program, tensor), run = 1;
    const bool is_output = tensor == program.output(), is_cached = bytes <= card.cached_bytes;
    for (const int axis : axes_of(program, tensor)) {
      if (program.stride(tensor, axis).typical() == run) run *= reach[axis];
    }
    for (int axis = 0; !is_cached && axis < std::ssize(program.kept); ++axis) {
      if (program.stride(tensor, axis) == 0) bytes *= program.axis(axis).extent.typical() / reach[axis];
    }
    const RunCosts& costs = card.einsum.runs;
    total +=
        bytes * (1 + std::sqrt((is_output ? costs.write_page : costs.read_page) / run / program.element_bytes(tensor)));
  }
  return total;
}

}  // namespace

TaskOrder choose_order(const Card& card, const IndexProgram& program, const ContractionSchedule& schedule) {
  const Contraction& roles = schedule.contraction;
  TaskOrder best{tile_order(program, roles.rows, schedule.rows), tile_order(program, roles.columns, schedule.columns),
                 tile_order(program, roles.batch, {})};
  const Box sides = best.rows + best.columns + best.rest;
  const int residents = geometry_of(program, schedule, card).value().residents;
  const int larger = typical_bytes(program, roles.a) >= typical_bytes(program, roles.b) ? roles.a : roles.b;
  double least = traffic(card, program, schedule, best, residents) / kLeastGain;
  for (const std::vector<int>& followed : {std::vector{larger, program.output()}, {program.output()}, {larger}}) {
    TaskOrder order{.rest = sides};
    std::ranges::sort(order.rest, {}, [&](const Side& side) {
      double nearest = 1e300;
      for (const int tensor : followed) {
        const double step = program.stride(tensor, side.axis).typical() * side.length;
        if (step != 0 || followed.size() == 1) nearest = std::min(nearest, step);
      }
      return std::pair{nearest, side.axis};
    });
    if (const double bytes = traffic(card, program, schedule, order, residents); bytes < least)
      std::tie(best, least) = std::pair{std::move(order), bytes / kLeastGain};
  }
  return best;
}

}  // namespace ptxgen::emitters
