// One loop nest over a chain of matrices would never end, so summed axes go one after another, the cheapest first: the
// factors that have the axis are multiplied and summed into a new factor. A last nest multiplies those that are left.
#include "generator/check/einsum/contraction.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <optional>
#include <utility>

#include "generator/check/codec.hpp"

namespace ptxgen::generator {
namespace {

using emitters::EinsumOperand;
using emitters::EinsumProblem;
using Lengths = std::vector<std::int64_t>;
using AxisSet = std::uint64_t;

AxisSet only(int axis) { return AxisSet{1} << axis; }

AxisSet set_of(const EinsumOperand& operand) {
  AxisSet set = 0;
  for (const int axis : operand.axes) set |= axis == EinsumOperand::kBroadcast ? 0 : only(axis);
  return set;
}

std::vector<int> members(AxisSet set) {
  std::vector<int> axes;
  for (; set != 0; set &= set - 1) axes.push_back(std::countr_zero(set));
  return axes;
}

double volume(AxisSet set, const Lengths& lengths) {
  double volume = 1;
  for (const int axis : members(set)) volume *= static_cast<double>(lengths[axis]);
  return volume;
}

/// One loop nest. Factors are numbered as the inputs, and on from there as the results of nests.
struct Nest {
  std::vector<std::size_t> factors;
  std::vector<int> kept;
  std::vector<int> summed;
  double cost = 0;
};

using LiveFactors = std::vector<std::pair<std::size_t, AxisSet>>;

/// The nest that sums `axis`, and with it every other that nothing outside the nest needs.
Nest nest_for(int axis, const LiveFactors& live, AxisSet output, const Lengths& lengths) {
  Nest nest;
  AxisSet inside = 0;
  AxisSet outside = output;
  for (const auto& [factor, axes] : live) {
    const bool taken = (axes & only(axis)) != 0;
    (taken ? inside : outside) |= axes;
    if (taken) nest.factors.push_back(factor);
  }
  nest.kept = members(inside & outside);
  nest.summed = members(inside & ~outside);
  nest.cost = volume(inside, lengths) * static_cast<double>(nest.factors.size());
  return nest;
}

std::vector<Nest> order_nests(const EinsumProblem& problem, const Lengths& lengths) {
  const AxisSet output = set_of(problem.output);
  LiveFactors live;
  AxisSet to_sum = 0;
  for (const EinsumOperand& input : problem.inputs) to_sum |= live.emplace_back(live.size(), set_of(input)).second;
  to_sum &= ~output;

  std::vector<Nest> nests;
  while (to_sum != 0) {
    std::optional<Nest> best;
    for (const int axis : members(to_sum)) {
      Nest nest = nest_for(axis, live, output, lengths);
      if (!best || nest.cost < best->cost) best = std::move(nest);
    }
    to_sum &= ~set_of({best->summed});
    std::erase_if(live, [&](const auto& factor) { return std::ranges::count(best->factors, factor.first) != 0; });
    live.emplace_back(problem.inputs.size() + nests.size(), set_of({best->kept}));
    nests.push_back(*std::move(best));
  }
  Nest last{.kept = problem.output.axes, .cost = volume(output, lengths) * static_cast<double>(live.size())};
  for (const auto& factor : live) last.factors.push_back(factor.first);
  nests.push_back(std::move(last));
  return nests;
}

Exact operator*(Exact a, Exact b) { return {a.value * b.value, a.squares * b.squares}; }
Exact operator+(Exact a, Exact b) { return {a.value + b.value, a.squares + b.squares}; }

template <class Number>
Number read(model::Element element, int width, const std::uint8_t* run, std::int64_t index) {
  if constexpr (std::is_same_v<Number, Exact>) {
    const long double value = decode(element, run, index);
    return {value, value * value};
  } else {
    Number bits = 0;
    std::memcpy(&bits, run + index * width, width);
    return bits;
  }
}

template <class Number>
class Contraction {
 public:
  Contraction(const EinsumProblem& problem, const Sizes& sizes, const Operands& operands, const OutputGrid& grid)
      : problem_(problem),
        width_(info(problem.dtype).block_bytes),
        lengths_(extents_at(problem, sizes)),
        indices_(lengths_.size()) {
    for (std::size_t i = 0; i < grid.size(); ++i) {
      indices_[problem.output.axes[i]] = grid[i];
      lengths_[problem.output.axes[i]] = std::ssize(grid[i]);
    }
    const std::vector<Tensor> tensors = tensors_at(problem, sizes);
    for (std::size_t i = 0; i < problem.inputs.size(); ++i) {
      Factor factor{Lengths(lengths_.size()), operands.at(tensors[i].name).data(), tensors[i].origin()};
      for (std::size_t j = 0; j < tensors[i].strides.size(); ++j) {
        const int axis = problem.inputs[i].axes[j];
        if (axis != EinsumOperand::kBroadcast) factor.strides[axis] += tensors[i].strides[j];
      }
      factors_.push_back(std::move(factor));
    }
  }

  std::vector<Number> result() {
    if (std::ranges::count(lengths_, 0) != 0) {
      return std::vector<Number>(static_cast<std::size_t>(volume(set_of(problem_.output), lengths_)));
    }
    for (const Nest& nest : order_nests(problem_, lengths_)) factors_.push_back(run(nest));
    return std::move(factors_.back().values);
  }

 private:
  /// An input in its own bytes, or a nest's result, which holds only the wanted indices of the output's axes.
  struct Factor {
    Lengths strides;  ///< By axis.
    const std::uint8_t* input = nullptr;
    std::int64_t origin = 0;
    std::vector<Number> values;
  };

  /// A factor along the innermost loop.
  struct Cursor {
    const Factor* factor;
    std::int64_t start;
    std::int64_t stride;
  };

  Number at(const Cursor& cursor, std::int64_t step) const {
    const std::int64_t index = cursor.start + step * cursor.stride;
    const Factor& factor = *cursor.factor;
    return factor.input ? read<Number>(problem_.dtype, width_, factor.input, index) : factor.values[index];
  }

  std::int64_t offset(const Factor& factor, const std::vector<int>& axes, const Lengths& point) const {
    std::int64_t offset = 0;
    for (const int axis : axes) {
      const bool sampled = factor.input && !indices_[axis].empty();
      offset += factor.strides[axis] * (sampled ? indices_[axis][point[axis]] : point[axis]);
    }
    return offset;
  }

  /// Steps `point` through `axes` in row-major order. False once it has wrapped round to zeros.
  bool advance(const std::vector<int>& axes, Lengths& point) const {
    for (std::size_t i = axes.size(); i-- > 0;) {
      if (++point[axes[i]] < lengths_[axes[i]]) return true;
      point[axes[i]] = 0;
    }
    return false;
  }

  Number sum_of_products(const std::vector<Cursor>& cursors, std::int64_t length) const {
    Number sum{};
    for (std::int64_t step = 0; step < length; ++step) {
      Number product = at(cursors[0], step);
      for (std::size_t i = 1; i < cursors.size(); ++i) product = product * at(cursors[i], step);
      sum = sum + product;
    }
    return sum;
  }

  Factor run(const Nest& nest) const {
    std::vector<int> outer = nest.summed;
    std::optional<int> inner;
    if (!outer.empty()) {
      inner = std::ranges::max(outer, {}, [&](int axis) { return lengths_[axis]; });
      std::erase(outer, *inner);
    }
    std::vector<Cursor> cursors;
    cursors.reserve(nest.factors.size());
    for (const std::size_t i : nest.factors) {
      cursors.push_back({&factors_[i], 0, inner ? factors_[i].strides[*inner] : 0});
    }

    Factor result{Lengths(lengths_.size())};
    Lengths point(lengths_.size());
    do {
      Number& sum = result.values.emplace_back();
      do {
        for (Cursor& cursor : cursors) {
          const Factor& factor = *cursor.factor;
          cursor.start = factor.origin + offset(factor, nest.kept, point) + offset(factor, outer, point);
        }
        sum = sum + sum_of_products(cursors, inner ? lengths_[*inner] : 1);
      } while (advance(outer, point));
    } while (advance(nest.kept, point));

    std::int64_t stride = std::ssize(result.values);
    for (const int axis : nest.kept) result.strides[axis] = stride /= lengths_[axis];
    return result;
  }

  const EinsumProblem& problem_;
  int width_;
  Lengths lengths_;
  OutputGrid indices_;  ///< By axis; empty for one that is summed.
  std::vector<Factor> factors_;
};

}  // namespace

std::vector<Exact> contract_floats(const EinsumProblem& problem, const Sizes& sizes, const Operands& operands,
                                   const OutputGrid& grid) {
  return Contraction<Exact>{problem, sizes, operands, grid}.result();
}

std::vector<std::uint64_t> contract_integers(const EinsumProblem& problem, const Sizes& sizes, const Operands& operands,
                                             const OutputGrid& grid) {
  return Contraction<std::uint64_t>{problem, sizes, operands, grid}.result();
}

double contraction_cost(const EinsumProblem& problem, const Lengths& lengths) {
  double cost = 0;
  for (const Nest& nest : order_nests(problem, lengths)) cost += nest.cost;
  return cost;
}

}  // namespace ptxgen::generator
