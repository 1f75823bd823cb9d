#include "emitters/einsum/planning/lowering.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <tuple>

#include "emitters/einsum/planning/memory_units.hpp"
#include "emitters/einsum/planning/tree_cost.hpp"
#include "runtime/model/requirements.hpp"

namespace ptxgen::emitters {
namespace {

using model::Expr;

constexpr int kAnyAlignment = 1 << 20;
constexpr std::size_t kLongestRoomText = 300;
/// A slice whose length is worked out at launch is a multiple of this, which suits tiles.
constexpr int kSliceGranule = 64;

struct Strided {
  TensorPlace place;
  AxisStrides strides;
};

/// The axes in the order of `like`'s strides, so that a step which reads one and writes the other is coalesced on both
/// sides. Those that `like` lacks are last.
std::vector<int> order_like(const AxisStrides& like, const AxisSet& axes) {
  std::vector<int> order(axes.begin(), axes.end());
  std::ranges::sort(order, {}, [&](int axis) {
    const Size stride = stride_along(like, axis);
    return std::tuple{stride == 0, stride.typical(), -axis};
  });
  return order;
}

/// Tensor cores round towards zero, so the errors of products in parts add up along a tree, where those of FMAs mostly
/// cancel. Only the heaviest few steps may have parts.
std::set<const TreeStep*> steps_in_parts(const EinsumPlan& plan) {
  constexpr std::size_t kMost = 4;
  std::vector<const TreeStep*> steps;
  for (const TreeStep& step : plan.tree) {
    if (product_pair(plan.network, plan.tree, step)) steps.push_back(&step);
  }
  std::ranges::sort(steps, {},
                    [&](const TreeStep* step) { return std::pair{-volume(step->axes, plan.network.extents), step}; });
  steps.resize(std::min(steps.size(), kMost));
  return {steps.begin(), steps.end()};
}

class TreeLowering {
 public:
  TreeLowering(const EinsumProblem& problem, const EinsumPlan& plan, const ProblemSizes& sizes,
               const LoweringOptions& options)
      : problem_(problem),
        plan_(plan),
        network_(plan.network),
        sizes_(sizes),
        options_(options),
        arithmetic_(arithmetic_of(problem)),
        in_parts_(steps_in_parts(plan)) {
    for (int axis = 0; axis < std::ssize(problem.axes); ++axis)
      axes_.push_back({0, sizes.extent(axis), sizes.extent(axis)});
    // The loops over summed axes are inside, so that one slice of the output is finished before the next begins.
    for (const int axis : plan.sliced & network_.output) cut(axis, false);
    for (const int axis : plan.sliced - network_.output) cut(axis, true);
  }

  LoweredTree lower() {
    for (const EinsumOperand& input : problem_.inputs)
      tensors_.push_back(operand(input, static_cast<int>(tensors_.size())));
    const Strided output = operand(problem_.output, static_cast<int>(tensors_.size()));
    place_temporaries();
    for (std::size_t step = 0; step < plan_.slots.size(); ++step)
      lowered_.programs.push_back(simplified(program(plan_.tree[step], {tensors_[problem_.inputs.size() + step]})));

    std::vector<Strided> results{output};
    if (plan_.has_carry) {
      Strided& carry =
          results.emplace_back(temporary({carry_element(problem_)}, order_like(output.strides, network_.output)));
      carry.place.offset = reserve({room(network_.output) * carry.place.element_bytes()});
    }
    IndexProgram last = program(plan_.tree.back(), results);
    last.accumulates = problem_.accumulates;
    if (!summed_indices_.empty()) last.continues = min(combine_all(model::Operator::Max, summed_indices_, 0), 1);
    lowered_.programs.push_back(simplified(moving_bits_if_it_can(std::move(last))));
    return std::move(lowered_);
  }

 private:
  struct Axis {
    Size start, length;
    Size room;  ///< The longest slice, for which temporaries are laid out.
  };

  /// The longest slice whose temporaries fit, if all of them grow with the axis.
  Size fitting_length(int axis) const {
    std::vector<std::vector<Expr>> slots(plan_.slot_count);
    std::vector<double> typicals(plan_.slot_count);
    for (std::size_t step = 0; step < plan_.slots.size(); ++step) {
      const Size bytes = room(plan_.tree[step].result - plan_.sliced) * network_.temporary_bytes;
      slots[plan_.slots[step]].push_back(bytes.expr());
      typicals[plan_.slots[step]] = std::max(typicals[plan_.slots[step]], bytes.typical());
    }
    Expr each;
    double typical = 0;
    for (int slot = 0; slot < plan_.slot_count; ++slot) {
      each = each + combine_all(model::Operator::Max, slots[slot], 0);
      typical += typicals[slot];
    }
    const double granules = std::floor(plan_.most_workspace / kSliceGranule);
    const Size count{
        max(static_cast<std::int64_t>(granules) / max(each, 1), 1),
        {std::min(std::max(granules, 1.0), plan_.lengths[axis]), std::max(std::floor(granules / typical), 1.0)}};
    return count * kSliceGranule;
  }

  void cut(int axis, bool summed) {
    const Size extent = sizes_.extent(axis);
    const Size length =
        plan_.is_fitted_at_launch ? fitting_length(axis) : static_cast<std::int64_t>(plan_.lengths[axis]);
    const Size::Known known{std::min(length.max(), extent.max()), std::min(length.typical(), extent.typical()),
                            extent.alignment(length.alignment(kAnyAlignment))};
    axes_[axis].room = axes_[axis].length = {min(extent.expr(), length.expr()), known};

    // An empty sum still takes one run, which writes the zeros.
    const Expr count = ceil_div(extent.expr(), length.expr());
    lowered_.loops.push_back({slice_index(axis), summed ? max(count, 1) : count});
    const Expr index = Expr::variable(slice_index(axis));
    axes_[axis].start = {index * length.expr(), {extent.max(), length.typical(), length.alignment(kAnyAlignment)}};
    if ((extent.expr() % length.expr()).constant() != 0)
      axes_[axis].length = {min(extent.expr() - axes_[axis].start.expr(), length.expr()), known};
    if (summed) summed_indices_.push_back(index);
  }

  Strided operand(const EinsumOperand& operand, int index) const {
    const auto alignment = static_cast<int>(std::max<std::int64_t>(options_.align, info(operand.element).alignment));
    Strided tensor{
        {.element = operand.element, .operand = index, .base_alignment = alignment, .conjugate = operand.conjugate},
        sizes_.axis_strides(operand)};
    for (const auto& [axis, stride] : tensor.strides)
      tensor.place.offset = tensor.place.offset + axes_[axis].start * stride * tensor.place.element_bytes();
    return tensor;
  }

  const AxisSet& axes_of(int tensor) const { return tensor_axes(network_, plan_.tree, tensor); }

  /// The order of a temporary's axes: like that of its step's largest operand, as far as the matrix products that write
  /// and read it allow. Their tiles need a first axis that is long and is no batch, and two operands that both start
  /// along a sum must start along the same axis.
  std::vector<int> order_for(int self, const TreeStep& producer, const TreeStep& consumer) const {
    constexpr double kLeastRun = 16;
    const auto largest = [&](int tensor) { return volume(axes_of(tensor), network_.extents); };
    std::vector<int> order =
        order_like(tensors_[std::ranges::max(producer.operands, {}, largest)].strides, producer.result);

    AxisSet unsuited;
    const auto written = product_pair(network_, plan_.tree, producer),
               read = product_pair(network_, plan_.tree, consumer);
    if (written) unsuited = axes_of(written->at(0)) & axes_of(written->at(1));
    if (read && std::ranges::count(*read, self) != 0) {
      const int partner = read->at(0) == self ? read->at(1) : read->at(0);
      unsuited = unsuited | (axes_of(partner) & consumer.result);
      const int first = partner < self ? order_like(tensors_[partner].strides, axes_of(partner)).front() : -1;
      if (first >= 0 && !consumer.result.has(first))
        unsuited = unsuited | (producer.result - consumer.result).where([&](int axis) { return axis != first; });
    }
    if (order.empty() || !(written || read)) return order;
    const auto first = std::ranges::max_element(
        order, {}, [&](int axis) { return unsuited.has(axis) ? 0 : std::min(axes_[axis].room.typical(), kLeastRun); });
    std::rotate(order.begin(), first, first + 1);
    return order;
  }

  /// Two parts of bf16 take the room of an f32, and spare the product that reads them a copy.
  TensorPlace format_for(int self, const TreeStep& producer, const TreeStep& consumer) const {
    const bool has_complex = std::ranges::any_of(
        producer.operands, [&](int operand) { return is_complex(tensors_[operand].place.element); });
    TensorPlace place{temporary_element(problem_, arithmetic_, has_complex)};
    const Tiling* tiling =
        cost_of(network_, plan_.tree, consumer, &consumer == &plan_.tree.back(), network_.extents).tiling;
    if (options_.multiplies_bf16 && in_parts_.contains(&consumer) && tiling && tiling->is_in_parts &&
        tiling->temporary_copy == 0 &&
        std::ranges::count(product_pair(network_, plan_.tree, consumer).value(), self) != 0) {
      place.parts = arithmetic_.parts;
      place.part_bytes = (room(producer.result) * place.element_bytes()).rounded_up(kVectorBytes);
    }
    return place;
  }

  /// Dense, with its axes in this order.
  Strided temporary(const TensorPlace& place, const std::vector<int>& order) const {
    Strided tensor{place};
    Size stride = 1;
    for (const int axis : order) {
      tensor.strides[axis] = stride;
      stride = stride * axes_[axis].room;
    }
    return tensor;
  }

  Size room(const AxisSet& axes) const {
    Size elements = 1;
    for (const int axis : axes) elements = elements * axes_[axis].room;
    return elements;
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
    if (room.text().size() > kLongestRoomText && !plan_.is_fitted_at_launch) room = static_cast<std::int64_t>(most);
    Size offset = lowered_.workspace_bytes;
    lowered_.workspace_bytes = {offset.expr() + ceil_div(room, model::kWorkspaceAlignment) * model::kWorkspaceAlignment,
                                {plan_.most_workspace, plan_.most_workspace, model::kWorkspaceAlignment}};
    return offset;
  }

  void place_temporaries() {
    const int inputs = network_.input_count();
    std::vector<const TreeStep*> consumers(inputs + plan_.slots.size());
    for (const TreeStep& step : plan_.tree) {
      for (const int operand : step.operands) consumers[operand] = &step;
    }
    std::vector<std::vector<Size>> slot_sizes(plan_.slot_count);
    for (int self = inputs; self < std::ssize(consumers); ++self) {
      const TreeStep &producer = plan_.tree[self - inputs], &consumer = *consumers[self];
      const TensorPlace place = format_for(self, producer, consumer);
      tensors_.push_back(temporary(place, order_for(self, producer, consumer)));
      // A slot is aligned to more than its parts are, so it has room for their padding.
      slot_sizes[plan_.slots[self - inputs]].push_back(room(producer.result) * info(place.element).block_bytes);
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

    IndexProgram program{.inputs = static_cast<int>(step.operands.size()),
                         .arithmetic = {arithmetic_.sum, in_parts_.contains(&step) ? arithmetic_.parts : 1}};
    for (const Strided* tensor : tensors) program.tensors.push_back(tensor->place);
    for (const int axis : step.axes) {
      IndexAxis& added =
          (step.result.has(axis) ? program.kept : program.summed).emplace_back(IndexAxis{axes_[axis].length});
      for (const Strided* tensor : tensors) added.strides.push_back(stride_along(tensor->strides, axis));
    }
    return program;
  }

  const EinsumProblem& problem_;
  const EinsumPlan& plan_;
  const Network& network_;
  const ProblemSizes& sizes_;
  const LoweringOptions options_;
  const Arithmetic arithmetic_;
  const std::set<const TreeStep*> in_parts_;
  std::vector<Axis> axes_;
  std::vector<Expr> summed_indices_;
  std::vector<Strided> tensors_;
  LoweredTree lowered_;
};

}  // namespace

LoweredTree lower_tree(const EinsumProblem& problem, const EinsumPlan& plan, const ProblemSizes& sizes,
                       const LoweringOptions& options) {
  if (std::ranges::count(plan.lengths, 0.0) != 0) return {{empty_sums(problem, sizes)}};
  return TreeLowering{problem, plan, sizes, options}.lower();
}

// No input is read, so one stands for all.
IndexProgram empty_sums(const EinsumProblem& problem, const ProblemSizes& sizes) {
  const auto place = [&](std::size_t index) {
    const model::Element element = problem.operand(index).element;
    return TensorPlace{element, static_cast<int>(index), 0, info(element).alignment};
  };
  IndexProgram zeros{.tensors = {place(0), place(problem.inputs.size())},
                     .inputs = 1,
                     .summed = {{0, {0, 0}}},
                     .accumulates = problem.accumulates,
                     .arithmetic = arithmetic_of(problem)};
  for (const auto& [axis, stride] : sizes.axis_strides(problem.output))
    zeros.kept.push_back({sizes.extent(axis), {0, stride}});
  return simplified(std::move(zeros));
}

}  // namespace ptxgen::emitters
