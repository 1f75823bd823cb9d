#include "generator/check/linear/expectations.hpp"

#include <limits>
#include <map>
#include <optional>

#include "generator/check/codec.hpp"
#include "generator/check/row_formulas.hpp"
#include "generator/check/stage_bounds.hpp"
#include "generator/check/weights.hpp"

namespace ptxgen::generator {
namespace {

using emitters::LinearProblem;
using model::Element;
using Expected = Reference::Expected;

std::vector<double> decode_row(const Matrix& matrix, const Bytes& bytes, std::int64_t row) {
  return decode_run(matrix.element, bytes.data() + matrix.row_offset(row), matrix.columns);
}

std::vector<double> x_row(const LinearProblem& linear, const Layouts& layouts, const Operands& operands,
                          std::int64_t row) {
  std::vector<double> values = decode_row(layouts.at("x"), operands.at("x"), row);
  if (const std::int64_t columns = linear.x_scale_columns()) {
    const std::vector<double> scales = decode_row(layouts.at("x_scales"), operands.at("x_scales"), row);
    for (std::size_t i = 0; i < values.size(); ++i) values[i] *= scales[i / columns];
  }
  if (linear.norm)
    return rms_norm(values, decode_row(layouts.at("norm_weight"), operands.at("norm_weight"), 0), linear.norm->epsilon);
  return values;
}

/// A weight that is not a short code times a power of two may be rounded once, to 16 bits. FP8 tensor cores keep
/// few bits of their sums.
double relative_error(const LinearProblem& linear) {
  if (linear.is_exact()) return 1e-5;
  if (linear.may_round_x() || linear.norm) return 3e-3;
  if (linear.input == Element::E4M3) return 1e-3;
  return linear.weight.is_rounded() ? 2e-3 : 1e-4;
}

Bounded dot(std::span<const double> x, std::span<const double> weights, double error) {
  double sum = 0;
  double squares = 0;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    const double product = x[i] * weights[i];
    sum += product;
    squares += product * product;
  }
  return {sum, 8 * error * (std::sqrt(squares) + std::abs(sum))};
}

/// Under the precision `int8`, the step to which each value of a row of x may be rounded; else nothing.
std::vector<double> int8_steps(const LinearProblem& linear, std::span<const double> x) {
  constexpr std::size_t kColumns = 256;
  std::vector<double> steps;
  if (linear.precision != emitters::Precision::Int8 || !linear.has_integer_codes()) return steps;
  for (std::size_t first = 0; first < x.size(); first += kColumns) {
    const std::span<const double> group = x.subspan(first, std::min(kColumns, x.size() - first));
    steps.insert(steps.end(), group.size(), largest_magnitude({group.begin(), group.end()}) / 127);
  }
  return steps;
}

Bounded with_steps(Bounded product, std::span<const double> steps, std::span<const double> weights) {
  double squares = 0;
  for (std::size_t i = 0; i < steps.size(); ++i) squares += (steps[i] * weights[i]) * (steps[i] * weights[i]);
  return {product.exact, product.bound + 3 * std::sqrt(squares)};
}

/// Of a slot, counted over all tokens; nothing if its id is out of range.
std::optional<std::int64_t> matrix_of(const LinearProblem& linear, const Operands& operands, std::int64_t slot) {
  if (!linear.routed()) return slot % linear.slots();
  const auto id = load<std::int32_t>(&operands.at("ids")[4 * slot]);
  return id >= 0 && id < linear.matrices() ? std::optional{id} : std::nullopt;
}

/// Where a branch has its row: in which set of operands, and in which row of their matrices.
std::pair<int, std::int64_t> place_of_row(const LinearProblem& linear, std::int64_t n, int branch, std::int64_t row) {
  const bool is_gate = branch == 1;
  switch (linear.gate_layout()) {
    case emitters::Gate::Layout::Apart:
      return {branch, row};
    case emitters::Gate::Layout::Halves:
      return {0, is_gate ? row : n + row};
    case emitters::Gate::Layout::Interleaved:
      return {0, 2 * row + (is_gate ? 0 : 1)};
  }
  throw std::logic_error("a gate has no layout");
}

/// Some columns of some rows of y, as sums over their slots. Without `combine`, a row has one.
class Sample {
 public:
  Sample(const LinearProblem& linear, const Layouts& layouts, const Operands& operands,
         std::vector<std::int64_t> columns)
      : linear_(linear), layouts_(layouts), operands_(operands), columns_(std::move(columns)) {}

  /// `slots` all meet that matrix.
  void add(std::int64_t matrix, std::span<const std::int64_t> slots) {
    const std::int64_t n = layouts_.at("y").columns, slots_per_x_row = linear_.slots() / linear_.x_slots();
    std::vector<std::vector<double>> x_rows, x_steps;
    std::vector<double> steps;
    for (const std::int64_t slot : slots) {
      const auto& values = x_rows.emplace_back(x_row(linear_, layouts_, operands_, slot / slots_per_x_row));
      x_steps.push_back(int8_steps(linear_, values));
      steps.push_back(std::max(output_.smallest_step(), 0x1p-100 * std::max(1.0, largest_magnitude(values))));
    }
    for (const std::int64_t column : columns_) {
      std::vector<std::vector<double>> weights;
      std::vector<double> biases;
      for (int branch = 0; branch < linear_.branches(); ++branch) {
        const auto [set, row] = place_of_row(linear_, n, branch, column);
        weights.push_back(weight_row({linear_.weight, layouts_.at("x").columns, linear_.matrices(), set}, layouts_,
                                     operands_, matrix, row));
        if (linear_.has<emitters::Bias>()) biases.push_back(value_of(emitters::operand_name("bias", set), matrix, row));
      }
      for (std::size_t i = 0; i < slots.size(); ++i) {
        std::vector<Bounded> products;
        products.reserve(weights.size());
        for (const std::vector<double>& row : weights)
          products.push_back(with_steps(dot(x_rows[i], row, relative_error(linear_)), x_steps[i], row));
        for (std::size_t branch = 0; branch < biases.size(); ++branch)
          products[branch] = plus(products[branch], biases[branch]);
        add_slot(slots[i], column, activated(products), steps[i]);
      }
    }
  }

  void expect(std::int64_t row, std::vector<Expected>& expected) {
    for (const std::int64_t column : columns_) {
      Bounded y = sums_[{row, column}];
      if (linear_.has<emitters::Residual>()) y = plus(y, value_of("residual", row, column));
      // A row with no expert must be zeros exactly.
      constexpr double kOnlyZero = std::numeric_limits<double>::denorm_min();
      expected.push_back({row, column, y.exact, y.bound + output_.unit_roundoff() * std::abs(y.exact) + kOnlyZero});
    }
  }

 private:
  double value_of(const std::string& operand, std::int64_t row, std::int64_t column) const {
    const Matrix& matrix = layouts_.at(operand);
    return decode(matrix.element, operands_.at(operand).data() + matrix.row_offset(row), column);
  }

  Bounded activated(const std::vector<Bounded>& products) const {
    if (const auto* gate = linear_.find<emitters::Gate>()) return gated(*gate, products[0], products[1]);
    if (const auto* stage = linear_.find<emitters::Activation>()) return activate(stage->function, products[0]);
    return products[0];
  }

  /// A slot's value may be rounded to the output's type before it is combined.
  void add_slot(std::int64_t slot, std::int64_t column, Bounded value, double step) {
    if (linear_.has<emitters::Combine>()) {
      const double weight = value_of("route_weights", slot / linear_.slots(), slot % linear_.slots());
      const double rounding = (output_.unit_roundoff() + 1e-6) * std::abs(value.exact) + step;
      value = {weight * value.exact, std::abs(weight) * (value.bound + rounding)};
    }
    Bounded& sum = sums_[{slot / (linear_.slots() / linear_.y_slots()), column}];
    sum = {sum.exact + value.exact, sum.bound + value.bound + step};
  }

  const LinearProblem& linear_;
  const Layouts& layouts_;
  const Operands& operands_;
  std::vector<std::int64_t> columns_;
  FloatFormat output_ = float_format(linear_.output);
  std::map<std::pair<std::int64_t, std::int64_t>, Bounded> sums_;
};

}  // namespace

std::vector<Expected> expect_linear(const LinearProblem& linear, const Layouts& layouts, const Operands& operands,
                                    std::int64_t budget) {
  const Matrix& y = layouts.at("y");
  if (y.rows == 0) return {};
  const std::int64_t slots = linear.slots() / linear.y_slots();
  const std::int64_t outputs =
      budget / std::max(layouts.at("x").columns * linear.branches() * slots, kProductsPerOutput);
  const auto square_side = static_cast<std::int64_t>(std::sqrt(static_cast<double>(outputs)));
  // Routing goes wrong row by row.
  const auto rows = sample_axis(y.rows, std::max(outputs / y.columns, linear.routed() ? 2 * square_side : square_side));
  Sample sample{linear, layouts, operands, sample_axis(y.columns, outputs / std::ssize(rows))};

  std::map<std::int64_t, std::vector<std::int64_t>> slots_by_matrix;
  for (const std::int64_t row : rows) {
    for (std::int64_t slot = row * slots; slot < (row + 1) * slots; ++slot) {
      if (const auto matrix = matrix_of(linear, operands, slot)) slots_by_matrix[*matrix].push_back(slot);
    }
  }
  for (const auto& [matrix, own] : slots_by_matrix) sample.add(matrix, own);
  std::vector<Expected> expected;
  for (const std::int64_t row : rows) sample.expect(row, expected);
  return expected;
}

}  // namespace ptxgen::generator
