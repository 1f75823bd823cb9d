#include "emitters/einsum/planning/slicer.hpp"

#include <bit>
#include <cmath>
#include <numeric>

#include "emitters/einsum/planning/arithmetic.hpp"
#include "emitters/einsum/planning/problem_sizes.hpp"
#include "emitters/einsum/planning/tree_cost.hpp"
#include "runtime/model/requirements.hpp"

namespace ptxgen::emitters {
namespace {

using Lengths = std::vector<double>;

constexpr double kMostLaunches = 1 << 17;
/// Rating a cut goes over the whole tree. If there are more axes, only those of the largest tensor are rated.
constexpr std::size_t kMostCutsRated = 64;
/// Copies have padded rows.
constexpr double kScratchPadding = 1.125;

double aligned(double bytes) { return std::ceil(bytes / model::kWorkspaceAlignment) * model::kWorkspaceAlignment; }

/// Gives each result the free slot that is nearest to it in size.
void assign_slots(EinsumPlan& plan) {
  const int inputs = plan.network.input_count();
  std::vector<double> sizes;
  std::vector<int> free;
  for (std::size_t step = 0; step + 1 < plan.tree.size(); ++step) {
    const double size = volume(plan.tree[step].result, plan.network.extents);
    if (free.empty()) {
      free.push_back(plan.slot_count++);
      sizes.push_back(0);
    }
    const int slot = std::ranges::min(free, {}, [&](int candidate) { return std::abs(sizes[candidate] - size); });
    std::erase(free, slot);
    sizes[slot] = std::max(sizes[slot], size);
    plan.slots.push_back(slot);
    for (const int operand : plan.tree[step].operands) {
      if (operand >= inputs) free.push_back(plan.slots[operand - inputs]);
    }
  }
}

class Slicer {
 public:
  /// With `cuts_sums` off, it cuts only the output's axes.
  Slicer(const EinsumProblem& problem, EinsumPlan& plan, bool cuts_sums)
      : plan_(plan),
        cuts_sums_(cuts_sums),
        network_(plan.network),
        carry_bytes_(carry_element(problem) == problem.output.element ? 0 : info(carry_element(problem)).block_bytes),
        steps_with_(plan.lengths.size()) {
    for (const TreeStep& step : plan.tree) {
      for (const int axis : step.axes) ++steps_with_[axis];
      if (problem.route == EinsumRoute::Generic) continue;
      const Tiling* tiling = cost_of(network_, plan.tree, step, &step == &plan.tree.back(), network_.extents).tiling;
      if (tiling && tiling->has_copies())
        copying_.push_back({&step, product_pair(network_, plan.tree, step).value(), tiling});
    }
  }

  bool fit(double limit) {
    if (is_hopeless(limit)) return false;
    for (Needs needs = needs_at(plan_.lengths); temporaries(needs) + scratch(needs) > limit;
         needs = needs_at(plan_.lengths)) {
      const AxisSet& largest = *std::ranges::max_element(needs, {}, &Need::bytes)->axes;
      std::optional<int> axis = free_cut(largest);
      if (!axis) axis = best_cut(needs, largest);
      if (!axis) return false;
      plan_.lengths[*axis] = shorter(*axis);
      plan_.sliced.insert(*axis);
      plan_.has_carry |= carry_bytes_ != 0 && !network_.output.has(*axis);
      if (plan_.lengths[*axis] >= network_.extents[*axis]) continue;
      if (slices(plan_.lengths, plan_.sliced) * static_cast<double>(plan_.tree.size()) > kMostLaunches) return false;
      if (slices(plan_.lengths, plan_.sliced - network_.output) > kMostSummedSlices) return false;
    }
    plan_.most_workspace = temporaries(needs_at(plan_.lengths));
    plan_.typical_slices = slices(plan_.lengths, plan_.sliced);
    plan_.microseconds = time(plan_.lengths, plan_.sliced);
    return true;
  }

 private:
  struct Copying {
    const TreeStep* step;
    std::array<int, 2> pair;
    const Tiling* tiling;
  };

  struct Need {
    double bytes;
    const AxisSet* axes;  ///< Those that it may grow with.
  };
  /// Of each temporary, then of the carry, and then of each step that copies.
  using Needs = std::vector<Need>;

  /// Whether a temporary would pass the limit even in the most slices, which spares a vast network the search.
  bool is_hopeless(double limit) const {
    const double most_slices = kMostLaunches / static_cast<double>(plan_.tree.size());
    return std::ranges::any_of(plan_.tree.begin(), plan_.tree.end() - 1, [&](const TreeStep& step) {
      return volume(step.result, network_.extents) * network_.temporary_bytes > limit * most_slices;
    });
  }

  Lengths typical_slice(Lengths lengths) const {
    for (std::size_t axis = 0; axis < lengths.size(); ++axis)
      lengths[axis] = std::min(lengths[axis], network_.extents[axis]);
    return lengths;
  }

  Needs needs_at(const Lengths& lengths) const {
    Needs needs;
    for (const TreeStep& step : plan_.tree) {
      const int carried = plan_.has_carry ? carry_bytes_ : 0;
      needs.push_back(
          {volume(step.result, lengths) * (&step == &plan_.tree.back() ? carried : network_.temporary_bytes),
           &step.result});
    }
    for (const auto& [step, pair, tiling] : copying_) {
      const ProductShape shape = shape_of(network_, plan_.tree, *step, pair, lengths);
      const auto larger = pair[shape.rows >= shape.columns ? 0 : 1];
      const bool is_copied = (larger < network_.input_count() ? tiling->input_copy : tiling->temporary_copy) > 0;
      needs.push_back({aligned(kScratchPadding * shape.scratch_bytes(*tiling)),
                       &tensor_axes(network_, plan_.tree, is_copied ? larger : pair[0] + pair[1] - larger)});
    }
    return needs;
  }

  double temporaries(const Needs& needs) const {
    std::vector<double> slots(plan_.slot_count + 1, 0);
    for (std::size_t i = 0; i < plan_.tree.size(); ++i) {
      double& slot = i < plan_.slots.size() ? slots[plan_.slots[i]] : slots.back();
      slot = std::max(slot, aligned(needs[i].bytes));
    }
    return std::accumulate(slots.begin(), slots.end(), 0.0);
  }

  /// The steps run one after another, and so share their scratch.
  double scratch(const Needs& needs) const {
    double most = 0;
    for (std::size_t i = plan_.tree.size(); i < needs.size(); ++i) most = std::max(most, needs[i].bytes);
    return most;
  }

  double slices(const Lengths& lengths, const AxisSet& axes) const {
    double count = 1;
    for (const int axis : axes) count = std::min(count * std::ceil(network_.extents[axis] / lengths[axis]), 1e30);
    return count;
  }

  /// Steps that a sliced axis does not reach are done again for every slice, and each further slice of a sum
  /// reads and writes the totals. That is what a cut can cost.
  double time(const Lengths& lengths, const AxisSet& sliced) const {
    const double carried = (slices(lengths, sliced - network_.output) - 1) * volume(network_.output, network_.extents) *
                           (carry_bytes_ == 0 ? network_.output_bytes : 2 * carry_bytes_);
    return slices(lengths, sliced) * microseconds(network_, plan_.tree, typical_slice(lengths)) +
           carried / network_.card->einsum.step_bytes;
  }

  /// The next power of two down, which keeps slices aligned; or several down, while far above the typical extent.
  double shorter(int axis) const {
    const auto length = static_cast<double>(std::bit_floor(static_cast<std::uint64_t>(plan_.lengths[axis]) - 1));
    return length >= 1024 * network_.extents[axis] ? length / 8 : length;
  }

  /// A cut of the largest tensor that stays above the typical extent, and so costs nothing there. It takes the axis
  /// with the most to spare, but much rather one that many steps have, since at larger sizes the others are done again.
  std::optional<int> free_cut(const AxisSet& largest) const {
    std::optional<int> best;
    double best_merit = 0;
    for (const int axis : largest) {
      if (plan_.lengths[axis] < 2 * network_.extents[axis]) continue;
      const double merit = steps_with_[axis] * steps_with_[axis] * plan_.lengths[axis] / network_.extents[axis];
      if (merit > best_merit) std::tie(best, best_merit) = std::pair{axis, merit};
    }
    return best;
  }

  /// The cut that costs the least time for the share of memory that it saves.
  std::optional<int> best_cut(const Needs& needs, const AxisSet& largest) const {
    const auto total = [](const Needs& all) {
      return std::accumulate(all.begin(), all.end(), 0.0,
                             [](double sum, const Need& need) { return sum + need.bytes; });
    };
    AxisSet held;
    for (auto need = needs.begin(); need != needs.end() && held.size() <= kMostCutsRated; ++need) {
      if (need->bytes > 0) held = held | *need->axes;
    }

    const double time_now = time(plan_.lengths, plan_.sliced), total_now = total(needs);
    std::optional<int> best;
    double best_price = 0;
    for (const int axis : held.size() > kMostCutsRated ? largest : held) {
      if (plan_.lengths[axis] <= 1 || !(cuts_sums_ || network_.output.has(axis))) continue;
      Lengths lengths = plan_.lengths;
      lengths[axis] = shorter(axis);
      const double slowdown = std::max(time(lengths, plan_.sliced | AxisSet{std::vector{axis}}) / time_now - 1, 0.0) +
                              1e-3 * network_.extents[axis] / lengths[axis];
      const double price = slowdown / std::max(1 - total(needs_at(lengths)) / total_now, 1e-12);
      if (!best || price < best_price) std::tie(best, best_price) = std::pair{axis, price};
    }
    return best;
  }

  EinsumPlan& plan_;
  bool cuts_sums_;
  const Network& network_;
  int carry_bytes_;                 ///< Of a value; 0 if the output can hold the sums.
  std::vector<double> steps_with_;  ///< By axis.
  std::vector<Copying> copying_;
};

}  // namespace

EinsumPlan whole_plan(const EinsumProblem& problem, const Network& network, Tree tree, bool pairwise) {
  EinsumPlan plan{.network = network, .tree = std::move(tree), .pairwise = pairwise};
  for (const auto& [label, extent] : problem.axes) {
    plan.lengths.push_back(
        static_cast<double>(is_named(extent) ? problem.variables[extent.variable].range.max : extent.value));
  }
  assign_slots(plan);
  plan.microseconds = microseconds(network, plan.tree, network.extents);
  return plan;
}

std::optional<EinsumPlan> sliced_to_fit(const EinsumProblem& problem, EinsumPlan plan, double limit) {
  EinsumPlan whole_sums = plan;
  if (!Slicer{problem, plan, true}.fit(limit)) return std::nullopt;
  // Each cut is the cheapest at its time, so the first that splits a sum may not be worth it in the end.
  const bool may_gain = plan.typical_slices > 1 && plan.has_carry;
  return may_gain && Slicer{problem, whole_sums, false}.fit(limit) && whole_sums.microseconds < plan.microseconds
             ? whole_sums
             : plan;
}

}  // namespace ptxgen::emitters
