// One loop nest over a chain of matrices would never end, so summed axes go one after another, the cheapest first: the
// factors that have the axis are multiplied and summed into a new factor. A last nest multiplies those that are left.
#include "generator/check/einsum/contraction.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "generator/check/codec.hpp"

namespace ptxgen::generator {
namespace {

using emitters::EinsumOperand;
using emitters::EinsumProblem;
using Lengths = std::vector<std::int64_t>;
using AxisNumbers = std::set<int>;

AxisNumbers axes_of(const EinsumOperand& operand) {
  AxisNumbers axes(operand.axes.begin(), operand.axes.end());
  axes.erase(EinsumOperand::kBroadcast);
  return axes;
}

double volume(const AxisNumbers& axes, const Lengths& lengths) {
  double volume = 1;
  for (const int axis : axes) volume *= static_cast<double>(lengths[axis]);
  return volume;
}

/// One loop nest. Factors are numbered as the inputs, and on from there as the results of nests.
struct Nest {
  std::vector<std::size_t> factors;
  std::vector<int> kept;
  std::vector<int> summed;
  double cost = 0;
};

class NestOrder {
 public:
  NestOrder(const EinsumProblem& problem, const Lengths& lengths)
      : lengths_(lengths), output_(axes_of(problem.output)), holders_(lengths.size()) {
    for (const EinsumOperand& input : problem.inputs) add_factor(axes_of(input));
    for (int axis = 0; axis < std::ssize(lengths); ++axis) rate(axis);
    while (!by_axis_.empty())
      take(std::ranges::min_element(by_axis_, {}, [](const auto& entry) { return entry.second.cost; })->second);
    nests.push_back({{live_.begin(), live_.end()},
                     problem.output.axes,
                     {},
                     volume(output_, lengths) * static_cast<double>(live_.size())});
  }

  std::vector<Nest> nests;

 private:
  void add_factor(AxisNumbers axes) {
    live_.insert(factors_.size());
    for (const int axis : axes) holders_[axis].insert(factors_.size());
    factors_.push_back(std::move(axes));
  }

  /// Finds the nest that sums `axis`, and with it every other that nothing outside the nest needs.
  void rate(int axis) {
    const std::set<std::size_t>& taken = holders_[axis];
    if (output_.contains(axis) || taken.empty()) return;
    AxisNumbers inside;
    for (const std::size_t factor : taken) inside.insert(factors_[factor].begin(), factors_[factor].end());
    Nest nest{.factors = {taken.begin(), taken.end()},
              .cost = volume(inside, lengths_) * static_cast<double>(taken.size())};
    for (const int other : inside)
      (output_.contains(other) || !std::ranges::includes(taken, holders_[other]) ? nest.kept : nest.summed)
          .push_back(other);
    by_axis_[axis] = std::move(nest);
  }

  void take(const Nest& chosen) {
    const Nest& nest = nests.emplace_back(chosen);
    for (const std::size_t factor : nest.factors) {
      live_.erase(factor);
      for (const int axis : factors_[factor]) holders_[axis].erase(factor);
    }
    for (const int axis : nest.summed) by_axis_.erase(axis);
    add_factor({nest.kept.begin(), nest.kept.end()});
    for (const int axis : nest.kept) rate(axis);
  }

  const Lengths& lengths_;
  const AxisNumbers output_;
  std::vector<AxisNumbers> factors_;
  std::set<std::size_t> live_;
  std::vector<std::set<std::size_t>> holders_;  ///< By axis, the live factors that have it.
  std::map<int, Nest> by_axis_;                 ///< For those that are yet to be summed.
};

// A real number's missing half is no 0 that an infinity could turn into a NaN.
Exact operator*(Exact a, Exact b) {
  if (a.imaginary == 0 && b.imaginary == 0) return {a.value * b.value, a.squares * b.squares};
  return {a.value * b.value - a.imaginary * b.imaginary, a.squares * b.squares,
          a.value * b.imaginary + a.imaginary * b.value};
}

Exact operator+(Exact a, Exact b) { return {a.value + b.value, a.squares + b.squares, a.imaginary + b.imaginary}; }

template <class Number>
Number read(const EinsumOperand& operand, const std::uint8_t* run, std::int64_t index) {
  if constexpr (std::is_same_v<Number, Exact>) {
    Exact exact = exact_at(operand.element, run, index);
    if (operand.conjugate) exact.imaginary = -exact.imaginary;
    return exact;
  } else {
    const int width = info(operand.element).block_bytes;
    Number bits = 0;
    std::memcpy(&bits, run + index * width, width);
    const Number sign = is_signed_integer(operand.element) ? Number{1} << (8 * width - 1) : 0;
    return (bits ^ sign) - sign;
  }
}

template <class Number>
class Contraction {
 public:
  Contraction(const EinsumProblem& problem, const Sizes& sizes, const Operands& operands, const OutputGrid& grid)
      : problem_(problem), lengths_(extents_at(problem, sizes)), indices_(lengths_.size()) {
    for (std::size_t i = 0; i < grid.size(); ++i) {
      indices_[problem.output.axes[i]] = grid[i];
      lengths_[problem.output.axes[i]] = std::ssize(grid[i]);
    }
    const std::vector<Tensor> tensors = tensors_at(problem, sizes);
    for (std::size_t i = 0; i < problem.inputs.size(); ++i) {
      Factor factor{{}, &problem.inputs[i], operands.at(tensors[i].name).data(), tensors[i].origin()};
      for (std::size_t j = 0; j < tensors[i].strides.size(); ++j) {
        const int axis = problem.inputs[i].axes[j];
        if (axis != EinsumOperand::kBroadcast) factor.strides[axis] += tensors[i].strides[j];
      }
      factors_.push_back(std::move(factor));
    }
  }

  std::vector<Number> result() {
    if (std::ranges::count(lengths_, 0) != 0) {
      return std::vector<Number>(static_cast<std::size_t>(volume(axes_of(problem_.output), lengths_)));
    }
    const NestOrder order{problem_, lengths_};
    for (const Nest& nest : order.nests) factors_.push_back(run(nest));
    return std::move(factors_.back().values);
  }

 private:
  /// An input in its own bytes, or a nest's result, which holds only the wanted indices of the output's axes.
  struct Factor {
    std::map<int, std::int64_t> strides;  ///< By axis.
    const EinsumOperand* operand = nullptr;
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
    return factor.input ? read<Number>(*factor.operand, factor.input, index) : factor.values[index];
  }

  std::int64_t offset(const Factor& factor, const Lengths& point) const {
    std::int64_t offset = factor.origin;
    for (const auto& [axis, stride] : factor.strides) {
      const bool sampled = factor.input && !indices_[axis].empty();
      offset += stride * (sampled ? indices_[axis][point[axis]] : point[axis]);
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
      cursors.push_back(
          {&factors_[i], 0, inner && factors_[i].strides.contains(*inner) ? factors_[i].strides.at(*inner) : 0});
    }

    Factor result;
    Lengths point(lengths_.size());
    do {
      Number& sum = result.values.emplace_back();
      do {
        for (Cursor& cursor : cursors) cursor.start = offset(*cursor.factor, point);
        sum = sum + sum_of_products(cursors, inner ? lengths_[*inner] : 1);
      } while (advance(outer, point));
    } while (advance(nest.kept, point));

    std::int64_t stride = std::ssize(result.values);
    for (const int axis : nest.kept) result.strides[axis] = stride /= lengths_[axis];
    return result;
  }

  const EinsumProblem& problem_;
  Lengths lengths_;
  OutputGrid indices_;  ///< By axis; empty for one that is summed.
  std::vector<Factor> factors_;
};

}  // namespace

Exact exact_at(model::Element element, const std::uint8_t* run, std::int64_t index) {
  const bool has_halves = is_complex(element);
  const long double real = decode(real_element(element), run, has_halves ? 2 * index : index);
  const long double imaginary = has_halves ? decode(real_element(element), run, 2 * index + 1) : 0;
  return {real, real * real + imaginary * imaginary, imaginary};
}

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
  const NestOrder order{problem, lengths};
  for (const Nest& nest : order.nests) cost += nest.cost;
  return cost;
}

}  // namespace ptxgen::generator
