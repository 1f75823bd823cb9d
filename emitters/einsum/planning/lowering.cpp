#include "emitters/einsum/planning/lowering.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "emitters/kit/scalars.hpp"
#include "runtime/model/requirements.hpp"

namespace ptxgen::emitters {
namespace {

using model::Expr;

constexpr int kAnyAlignment = 1 << 20;
constexpr std::size_t kLongestRoomText = 300;

/// A tensor, with a stride for each axis of the problem.
struct Strided {
  TensorPlace place;
  std::vector<Size> strides;
};

class TreeLowering {
 public:
  TreeLowering(const EinsumProblem& problem, const EinsumPlan& plan, const ProblemSizes& sizes, int alignment,
               bool first_slice)
      : problem_(problem), plan_(plan), sizes_(sizes), alignment_(alignment), axes_(problem.axes.size()) {
    // The loops over summed axes are inside, so that one slice of the output is finished before the next begins.
    for (const bool summed : {false, true}) {
      for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
        if (has(plan.network.output, axis) != summed) cut(axis, summed, first_slice);
      }
    }
  }

  LoweredTree lower() {
    for (const EinsumOperand& input : problem_.inputs)
      tensors_.push_back(operand(input, static_cast<int>(tensors_.size())));
    const Strided output = operand(problem_.output, static_cast<int>(tensors_.size()));
    place_temporaries();
    for (std::size_t step = 0; step < plan_.slots.size(); ++step) {
      lowered_.programs.push_back(program(plan_.tree[step], {tensors_[problem_.inputs.size() + step]}));
    }

    std::vector<Strided> results{output};
    if (plan_.has_carry) {
      Strided& carry =
          results.emplace_back(temporary(model::Element::F32, order_like(output.strides, plan_.network.output)));
      carry.place.offset = reserve({bytes(carry, plan_.network.output)});
    }
    IndexProgram& last = lowered_.programs.emplace_back(program(plan_.tree.back(), results));
    if ((plan_.sliced & ~plan_.network.output) != 0) last.continues = min(summed_indices_, 1);
    return std::move(lowered_);
  }

 private:
  struct Axis {
    Size start, length;
    Size room;  ///< The longest slice, for which temporaries are laid out.
  };

  void cut(std::size_t axis, bool summed, bool first_slice) {
    const Size extent = sizes_.extent(static_cast<int>(axis));
    axes_[axis] = {0, extent, extent};
    if (!has(plan_.sliced, axis)) return;

    const auto length = static_cast<std::int64_t>(plan_.lengths[axis]);
    const Size::Known known{plan_.lengths[axis], std::min(plan_.lengths[axis], extent.typical()),
                            extent.alignment(Size{length}.alignment(kAnyAlignment))};
    axes_[axis].room = axes_[axis].length = {min(extent.expr(), length), known};
    if (first_slice) return;

    // An empty sum still takes one run, which writes the zeros.
    const Expr count = ceil_div(extent.expr(), length);
    const model::Loop& loop =
        lowered_.loops.emplace_back(model::Loop{"slice[" + std::to_string(axis) + "]", summed ? max(count, 1) : count});
    const Size index{Expr::variable(loop.name), {extent.max() / plan_.lengths[axis], 1}};
    axes_[axis].start = index * length;
    if (extent.constant().value_or(1) % length != 0 || !extent.constant())
      axes_[axis].length = {min(extent.expr() - axes_[axis].start.expr(), length), known};
    if (summed) summed_indices_ = summed_indices_ + index.expr();
  }

  Strided operand(const EinsumOperand& operand, int index) const {
    Strided tensor{{problem_.dtype, index, 0, alignment_}, sizes_.axis_strides(operand)};
    for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
      tensor.place.offset =
          tensor.place.offset + axes_[axis].start * tensor.strides[axis] * info(problem_.dtype).block_bytes;
    }
    return tensor;
  }

  /// The axes in the order of `like`'s strides, so that a step which reads one and writes the other is coalesced on
  /// both sides. Those that `like` lacks are last.
  std::vector<int> order_like(const std::vector<Size>& like, AxisSet axes) const {
    std::vector<int> order(axes_.size());
    std::iota(order.begin(), order.end(), 0);
    std::erase_if(order, [&](int axis) { return !has(axes, axis); });
    std::ranges::sort(order, {}, [&](int axis) { return std::tuple{like[axis] == 0, like[axis].typical(), -axis}; });
    return order;
  }

  /// As near to its step's largest operand as the matrix products that write and read it allow. Their tiles need a
  /// first axis that is long and is no batch, and two operands that both start along a sum must start along the same
  /// axis.
  std::vector<int> order_for(std::size_t step, const std::vector<AxisSet>& axes) const {
    constexpr double kLeastRun = 16;
    const TreeStep& producer = plan_.tree[step];
    const int self = static_cast<int>(problem_.inputs.size() + step);
    const TreeStep& consumer = *std::ranges::find_if(
        plan_.tree, [&](const TreeStep& next) { return std::ranges::count(next.operands, self) != 0; });
    const auto largest = [&](int tensor) { return volume(axes[tensor], plan_.network.extents); };
    std::vector<int> order =
        order_like(tensors_[std::ranges::max(producer.operands, {}, largest)].strides, producer.result);

    AxisSet unsuited = 0;
    const auto written = product_pair(producer, axes), read = product_pair(consumer, axes);
    if (written) unsuited |= axes[written->at(0)] & axes[written->at(1)];
    if (read && std::ranges::count(*read, self) != 0) {
      const int partner = read->at(0) == self ? read->at(1) : read->at(0);
      unsuited |= axes[partner] & consumer.result;
      const int first = partner < self ? order_like(tensors_[partner].strides, axes[partner]).front() : -1;
      if (first >= 0 && !has(consumer.result, first)) unsuited |= ~consumer.result & ~(AxisSet{1} << first);
    }
    if (order.empty() || !(written || read)) return order;
    const auto first = std::ranges::max_element(
        order, {}, [&](int axis) { return has(unsuited, axis) ? 0 : std::min(axes_[axis].room.typical(), kLeastRun); });
    std::rotate(order.begin(), first, first + 1);
    return order;
  }

  /// Dense, with its axes in this order.
  Strided temporary(model::Element element, const std::vector<int>& order) const {
    Strided tensor{{element}, std::vector<Size>(axes_.size())};
    Size stride = 1;
    for (const int axis : order) {
      tensor.strides[axis] = stride;
      stride = stride * axes_[axis].room;
    }
    return tensor;
  }

  Size bytes(const Strided& tensor, AxisSet axes) const {
    Size total = info(tensor.place.element).block_bytes;
    for (std::size_t axis = 0; axis < axes_.size(); ++axis) total = total * (has(axes, axis) ? axes_[axis].room : 1);
    return total;
  }

  /// Adds room for any one of `sizes` to the workspace, and gives its offset.
  Size reserve(const std::vector<Size>& sizes) {
    std::vector<Expr> terms;
    double most = 0;
    for (const Size& size : sizes) {
      terms.push_back(size.expr());
      most = std::max(most, size.max());
    }
    Expr room = combine_all(model::Operator::Max, terms, 0);
    // Every later offset repeats this expression, so a very long one gives way to its bound.
    if (room.text().size() > kLongestRoomText) room = static_cast<std::int64_t>(most);
    Size offset = lowered_.workspace_bytes;
    lowered_.workspace_bytes = {offset.expr() + ceil_div(room, model::kWorkspaceAlignment) * model::kWorkspaceAlignment,
                                {plan_.most_workspace, plan_.most_workspace, model::kWorkspaceAlignment}};
    return offset;
  }

  void place_temporaries() {
    const std::size_t inputs = problem_.inputs.size();
    const std::vector<AxisSet> axes = tensor_axes(plan_.network, plan_.tree);
    std::vector<std::vector<Size>> slot_sizes(plan_.slot_count);
    for (std::size_t step = 0; step < plan_.slots.size(); ++step) {
      tensors_.push_back(temporary(temporary_element(problem_), order_for(step, axes)));
      slot_sizes[plan_.slots[step]].push_back(bytes(tensors_.back(), plan_.tree[step].result));
    }
    std::vector<Size> offsets;
    offsets.reserve(slot_sizes.size());
    for (const std::vector<Size>& sizes : slot_sizes) offsets.push_back(reserve(sizes));
    for (std::size_t step = 0; step < plan_.slots.size(); ++step)
      tensors_[inputs + step].place.offset = offsets[plan_.slots[step]];
  }

  IndexProgram program(const TreeStep& step, const std::vector<Strided>& results) const {
    std::vector<const Strided*> tensors;
    tensors.reserve(step.operands.size() + results.size());
    for (const int operand : step.operands) tensors.push_back(&tensors_[operand]);
    for (const Strided& result : results) tensors.push_back(&result);

    IndexProgram program{.inputs = static_cast<int>(step.operands.size())};
    for (const Strided* tensor : tensors) program.tensors.push_back(tensor->place);
    for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
      if (!has(step.axes, axis)) continue;
      IndexAxis& added =
          (has(step.result, axis) ? program.kept : program.summed).emplace_back(IndexAxis{axes_[axis].length});
      for (const Strided* tensor : tensors) added.strides.push_back(tensor->strides[axis]);
    }
    // A mere rearrangement moves bits, so that every NaN stays what it was.
    if (plan_.tree.size() == 1 && program.inputs == 1 && program.summed.empty()) {
      for (TensorPlace& place : program.tensors) place.element = bits_element(place.element);
    }
    return simplified(std::move(program));
  }

  const EinsumProblem& problem_;
  const EinsumPlan& plan_;
  const ProblemSizes& sizes_;
  int alignment_;
  std::vector<Axis> axes_;
  Expr summed_indices_;
  std::vector<Strided> tensors_;
  LoweredTree lowered_;
};

}  // namespace

LoweredTree lower_tree(const EinsumProblem& problem, const EinsumPlan& plan, const ProblemSizes& sizes, int alignment) {
  return TreeLowering{problem, plan, sizes, alignment, false}.lower();
}

LoweredTree lower_first_slice(const EinsumProblem& problem, const EinsumPlan& plan, const ProblemSizes& sizes,
                              int alignment) {
  return TreeLowering{problem, plan, sizes, alignment, true}.lower();
}

}  // namespace ptxgen::emitters
