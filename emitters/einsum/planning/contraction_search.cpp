#include "emitters/einsum/planning/contraction_search.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <utility>

#include "emitters/einsum/planning/contraction_cost.hpp"
#include "emitters/einsum/planning/penalties.hpp"
#include "emitters/einsum/planning/task_order.hpp"

namespace ptxgen::emitters {
namespace {

constexpr std::size_t kMostSides = 4, kShapesKept = 4;
constexpr int kMostSums = 128 * 256;

/// The likeliest boxes of each volume over the axes of one role. `tensors` are the two that move along them, and panels
/// run along the first one's rows if they can.
class Shapes {
 public:
  Shapes(const Card& card, const IndexProgram& program, const std::vector<int>& role, std::array<int, 2> tensors)
      : card_(card), program_(program), tensors_(tensors) {
    const auto consider = [&](int axis) {
      if (std::ranges::count(role, axis) != 0 && std::ranges::count(axes_, axis) == 0) axes_.push_back(axis);
    };
    const std::array<std::vector<int>, 2> orders{axes_of(program, tensors[0]), axes_of(program, tensors[1])};
    for (const int i : {0, 1}) {
      first_axes_[i] = orders[i].front();
      bytes_[i] = typical_bytes(program, tensors[i]);
      consider(first_axes_[i]);
    }
    for (int rank = 1; rank < program.axes(); ++rank) {
      for (const std::vector<int>& order : {orders[1], orders[0]}) {
        if (rank < std::ssize(order)) consider(order[rank]);
      }
    }
    for (const int axis : role) {
      consider(axis);
      points_ *= program.axis(axis).extent.typical();
    }
    // Many short axes take more sides to fill a tile.
    double reach = 1;
    std::size_t sides = 0;
    while (sides < axes_.size() && (sides < kMostSides || reach < kTileRows.back()))
      reach *= program.axis(axes_[sides++]).extent.typical();
    axes_.resize(sides);
  }

  /// Larger volumes only add overhang.
  bool is_too_large(int total) const { return total > 64 && total >= 2 * points_; }

  const std::vector<Box>& of(int total) {
    const auto [known, is_new] = by_volume_.try_emplace(total);
    if (!is_new) return known->second;
    std::multimap<double, Box> rated;
    Box box;
    extend(box, 0, total, rated);
    for (auto next = rated.begin(); next != rated.end() && known->second.size() < kShapesKept; ++next)
      known->second.push_back(next->second);
    return known->second;
  }

 private:
  void extend(Box& box, std::size_t next, int left, std::multimap<double, Box>& rated) const {
    const std::size_t enough = axes_.size() > kMostSides ? 40 : 700;
    if (left == 1) rated.emplace(rating(box), box);
    if (left == 1 || next == axes_.size() || rated.size() > enough) return;
    const double extent = program_.axis(axes_[next]).extent.typical();
    for (int length = left; length >= 1; --length) {
      // A side may be twice its axis only if it is the last, or if it is the first and makes a whole vector.
      if (left % length != 0 ||
          (length >= 2 * extent && length != left && (length > 16 || next > 0 || axes_.size() > kMostSides)))
        continue;
      if (length > 1) box.push_back({axes_[next], length});
      extend(box, next + 1, left / length, rated);
      if (length > 1) box.pop_back();
    }
  }

  /// Lower is better: the time to move both tensors, and that lost to overhang.
  double rating(const Box& box) const {
    double time = 0;
    for (const int i : {0, 1}) {
      // A run that starts in another role may go on into this one.
      Box sides = box;
      const auto length = static_cast<int>(std::min(program_.axis(first_axes_[i]).extent.typical(), 128.0));
      if (std::ranges::count(axes_, first_axes_[i]) == 0) sides.insert(sides.begin(), {first_axes_[i], length});
      const bool is_output = tensors_[i] == program_.output();
      const BoxView view{program_, tensors_[i], sides, is_output ? BoxView::Use::Registers : BoxView::Use::Staging};
      time += bytes_[i] * ((is_output ? write_penalty(card_, view.run_bytes, view.whole_sectors)
                                      : read_penalty(card_, view.run_bytes)) +
                           2.0 / view.vector_bytes());
    }
    return time / (bytes_[0] + bytes_[1]) + 1 / typical_fill(program_, box);
  }

  const Card& card_;
  const IndexProgram& program_;
  std::array<int, 2> tensors_, first_axes_{};
  std::array<double, 2> bytes_{};
  std::vector<int> axes_;
  double points_ = 1;
  std::map<int, std::vector<Box>> by_volume_;
};

/// Tries each size of tile, and for each improves one role's box after the other.
void search(const IndexProgram& program, ContractionSchedule schedule, const TileVolumes& volumes, const Card& card,
            std::optional<ContractionSchedule>& best) {
  const auto allows = [&](int wanted, unsigned volume) {
    return wanted == 0 ? !volumes.powers_of_two || std::has_single_bit(volume) : std::cmp_equal(wanted, volume);
  };
  const Contraction& roles = schedule.contraction;
  const bool a_is_larger = typical_bytes(program, roles.a) >= typical_bytes(program, roles.b);
  Shapes rows{card, program, roles.rows, {roles.a, program.output()}},
      columns{card, program, roles.columns, {roles.b, program.output()}};
  Shapes depths{card, program, roles.depth, {a_is_larger ? roles.a : roles.b, a_is_larger ? roles.b : roles.a}};
  std::vector<Box> all_depths;
  for (const int depth : kTileDepths) {
    if (depths.is_too_large(depth)) break;
    if (!allows(volumes.depth, depth)) continue;
    const std::vector<Box>& boxes = depths.of(depth);
    all_depths.insert(all_depths.end(), boxes.begin(), boxes.begin() + std::min<std::ptrdiff_t>(std::ssize(boxes), 2));
  }

  const auto improve = [&](Box& side, const std::vector<Box>& candidates) {
    Box chosen = side;
    for (const Box& candidate : candidates) {
      side = candidate;
      const std::optional<ContractionGeometry> geometry = geometry_of(program, schedule, card);
      const double time = geometry ? microseconds(card, program, schedule, *geometry) : schedule.microseconds;
      if (time < schedule.microseconds) std::tie(chosen, schedule.microseconds) = std::pair{candidate, time};
    }
    side = chosen;
  };
  constexpr double kNone = 1e300, kPromising = 1.3;
  for (const int height : kTileRows) {
    for (const int width : kTileColumns) {
      if (height * width > kMostSums || rows.is_too_large(height) || columns.is_too_large(width)) break;
      if (!allows(volumes.rows, height) || !allows(volumes.columns, width)) continue;
      schedule.rows = rows.of(height).front();
      schedule.columns = columns.of(width).front();
      schedule.microseconds = kNone;
      improve(schedule.depth, all_depths);
      if (schedule.microseconds == kNone || (best && schedule.microseconds > kPromising * best->microseconds)) continue;
      improve(schedule.rows, rows.of(height));
      improve(schedule.columns, columns.of(width));
      if (!best || schedule.microseconds < best->microseconds) best = schedule;
    }
  }
}

}  // namespace

std::optional<ContractionSchedule> ContractionSearch::choose(const IndexProgram& program, int splits,
                                                             const TileVolumes& volumes) {
  const std::optional<Contraction> roles = as_contraction(program);
  if (!roles) return std::nullopt;
  const auto [best, is_new] = found_.try_emplace(
      traits_of(program, {splits, volumes.rows, volumes.columns, volumes.depth, volumes.powers_of_two ? 1 : 0}));
  if (!is_new) return best->second;

  const Atom atom = atom_for(program, *roles, card_.target);
  const int parts = std::max(program.tensors[roles->a].parts, program.tensors[roles->b].parts);
  for (const Contraction& way : {*roles, roles->mirrored()})
    search(program, {.contraction = way, .atom = atom, .splits = splits, .parts = parts}, volumes, card_, best->second);
  if (best->second) best->second->order = choose_order(card_, program, *best->second);
  return best->second;
}

}  // namespace ptxgen::emitters
