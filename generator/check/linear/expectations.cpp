#include "generator/check/linear/expectations.hpp"

#include <limits>
#include <map>
#include <numbers>
#include <optional>

#include "generator/check/codec.hpp"

namespace ptxgen::generator {
namespace {

using emitters::LinearProblem;
using model::Element;
using Expected = Reference::Expected;

std::vector<double> decode_row(const Matrix& matrix, const Bytes& bytes, std::int64_t row) {
  return decode_run(matrix.element, bytes.data() + matrix.row_offset(row), matrix.columns);
}

/// What a plane of one matrix has for the weight at a row and a column.
double plane_value(const model::WeightFormat& format, const model::Plane& plane, const Matrix& stack,
                   const std::uint8_t* matrix, std::int64_t row, std::int64_t column) {
  std::int64_t line = row / plane.rows, index = column / plane.columns;
  if (plane.major == model::Major::K) std::swap(line, index);
  const std::uint8_t* const values = matrix + stack.row_offset(line);
  if (plane.element != Element::I32) return decode(plane.element, values, index);
  const std::int64_t of_row = info(format.kind).nibbles.value().of_row[row % 8];
  return decode(Element::U4, values, 8 * index + (plane.rows == 8 ? of_row : column % 8));
}

/// Row `row` of one matrix of a branch.
std::vector<double> weight_row(const LinearProblem& linear, const Layouts& layouts, const Operands& operands,
                               int branch, std::int64_t matrix, std::int64_t row) {
  using enum model::PlaneRole;
  const model::WeightFormat& format = linear.weight;
  const std::int64_t k = layouts.at("x").columns;
  const std::optional<model::Nibbles>& nibbles = info(format.kind).nibbles;
  std::vector<double> weights(k), scales(k, 1), zeros(k, nibbles ? nibbles->usual_zero : 0);
  for (const model::Plane& plane : format.planes()) {
    const std::string name = emitters::operand_name(plane, branch);
    const Matrix& stack = layouts.at(name);
    const std::uint8_t* const first =
        operands.at(name).data() + stack.row_offset(matrix * (stack.rows / linear.matrices()));
    double value = 0;
    for (std::int64_t i = 0; i < k; ++i) {
      if (plane.role == Codes || i % plane.columns == 0) value = plane_value(format, plane, stack, first, row, i);
      // clang-format off
      switch (plane.role) {
        case Codes:       weights[i] = value; break;
        case Zeros:       zeros[i] = value + format.zero_offset; break;
        case Scales:      scales[i] *= value; break;
        case TensorScale: scales[i] *= format.tensor_scale_divides ? 1 / value : value; break;
      }
      // clang-format on
    }
  }
  for (std::int64_t i = 0; i < k; ++i) weights[i] = (weights[i] - zeros[i]) * scales[i];
  if (const std::string_view scalar = info(linear.weight.kind).scalar; !scalar.empty()) {
    for (double& weight : weights) weight *= load<float>(operands.find(scalar)->second.data());
  }
  return weights;
}

std::vector<double> x_row(const LinearProblem& linear, const Layouts& layouts, const Operands& operands,
                          std::int64_t row) {
  std::vector<double> values = decode_row(layouts.at("x"), operands.at("x"), row);
  if (const std::int64_t columns = linear.x_scale_columns()) {
    const std::vector<double> scales = decode_row(layouts.at("x_scales"), operands.at("x_scales"), row);
    for (std::size_t i = 0; i < values.size(); ++i) values[i] *= scales[i / columns];
  }
  return values;
}

/// A weight that is not a short code times a power of two may be rounded once, to 16 bits. FP8 tensor cores keep
/// few bits of their sums.
double relative_error(const LinearProblem& linear) {
  if (linear.is_exact()) return 1e-5;
  if (linear.may_round_x()) return 3e-3;
  if (linear.input == Element::E4M3) return 1e-3;
  return linear.weight.is_rounded() ? 2e-3 : 1e-4;
}

/// A result before it is rounded to the output's type.
struct Bounded {
  double exact;
  double bound;
};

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

/// Carries a value for each branch, with its bound, through a stage.
struct StageReference {
  std::vector<Bounded> values;
  std::function<double(const std::string& name)> operand;

  void operator()(const emitters::Bias& /*stage*/) {
    const double bias = operand("bias");
    values = {{values[0].exact + bias, values[0].bound + 1e-6 * std::abs(bias)}};
  }

  /// Each has its value and its steepest slope.
  void operator()(const emitters::Activation& stage) {
    using enum emitters::Activation::Function;
    const auto [v, bound] = values[0];
    const double positive = v < 0 ? 0 : v, inner = std::sqrt(2 / std::numbers::pi) * (v + 0.044715 * v * v * v);
    // clang-format off
    switch (stage.function) {
      case Silu:     values = {{v / (1 + std::exp(-v)), 1.1 * bound}}; break;
      case Gelu:     values = {{v * std::erfc(-v / std::numbers::sqrt2) / 2, 1.13 * bound}}; break;
      case GeluTanh: values = {{v * (1 + std::tanh(inner)) / 2, 1.13 * bound}}; break;
      case Relu:     values = {{positive, bound}}; break;
      case Relu2:    values = {{positive * positive, (2 * positive + bound) * bound}}; break;
    }
    // clang-format on
  }

  /// No slope of silu is steeper than 1.1, and a clamp only narrows an error.
  void operator()(const emitters::Gate& stage) {
    const Bounded up = values[0], gate = values[1];
    const double limit = stage.limit.value_or(std::numeric_limits<float>::infinity());
    const double g = std::min(gate.exact, limit), u = std::clamp(up.exact, -limit, limit);
    const double silu = g / (1 + std::exp(-g));
    values = {{silu * u, std::abs(silu) * up.bound + 1.1 * (std::abs(u) + up.bound) * gate.bound}};
  }
};

/// Of a row of y; nothing if its id is out of range.
std::optional<std::int64_t> matrix_of(const LinearProblem& linear, const Operands& operands, std::int64_t row) {
  if (!linear.routed()) return row % linear.slots();
  const auto id = load<std::int32_t>(&operands.at("ids")[4 * row]);
  return id >= 0 && id < linear.matrices() ? std::optional{id} : std::nullopt;
}

/// Adds the `columns` of those `rows` of y that come from one matrix.
void expect_rows(const LinearProblem& linear, const Layouts& layouts, const Operands& operands, std::int64_t matrix,
                 std::span<const std::int64_t> rows, std::span<const std::int64_t> columns,
                 std::vector<Expected>& expected) {
  const FloatFormat output = float_format(linear.output);
  const std::int64_t slots_per_x_row = layouts.at("y").rows / layouts.at("x").rows;
  std::vector<std::vector<double>> x_rows;
  std::vector<double> steps;
  for (const std::int64_t row : rows) {
    const auto& values = x_rows.emplace_back(x_row(linear, layouts, operands, row / slots_per_x_row));
    steps.push_back(std::max(output.smallest_step(), 0x1p-100 * std::max(1.0, largest_magnitude(values))));
  }

  const double error = relative_error(linear);
  for (const std::int64_t column : columns) {
    std::vector<std::vector<double>> branches(linear.branches());
    for (int branch = 0; branch < linear.branches(); ++branch)
      branches[branch] = weight_row(linear, layouts, operands, branch, matrix, column);
    StageReference stages{.operand = [&](const std::string& name) {
      return decode(linear.output, operands.at(name).data(), matrix * layouts.at("y").columns + column);
    }};
    for (std::size_t i = 0; i < rows.size(); ++i) {
      stages.values.clear();
      for (const std::vector<double>& weights : branches) stages.values.push_back(dot(x_rows[i], weights, error));
      for (const emitters::OutputStage& stage : linear.stages) std::visit(stages, stage);
      const Bounded y = stages.values.front();
      expected.push_back({rows[i], column, y.exact, y.bound + output.unit_roundoff() * std::abs(y.exact) + steps[i]});
    }
  }
}

}  // namespace

std::vector<Expected> expect_linear(const LinearProblem& linear, const Layouts& layouts, const Operands& operands,
                                    std::int64_t budget) {
  const Matrix& y = layouts.at("y");
  if (y.rows == 0) return {};
  const std::int64_t outputs = budget / std::max(layouts.at("x").columns * linear.branches(), kProductsPerOutput);
  const auto square_side = static_cast<std::int64_t>(std::sqrt(static_cast<double>(outputs)));
  // Routing goes wrong row by row.
  const auto rows = sample_axis(y.rows, std::max(outputs / y.columns, linear.routed() ? 2 * square_side : square_side));
  const auto columns = sample_axis(y.columns, outputs / std::ssize(rows));

  constexpr double kOnlyZero = std::numeric_limits<double>::denorm_min();
  std::vector<Expected> expected;
  std::map<std::int64_t, std::vector<std::int64_t>> rows_by_matrix;
  for (const std::int64_t row : rows) {
    if (const auto matrix = matrix_of(linear, operands, row)) {
      rows_by_matrix[*matrix].push_back(row);
    } else {
      for (const std::int64_t column : columns) expected.push_back({row, column, 0, kOnlyZero});
    }
  }
  for (const auto& [matrix, own] : rows_by_matrix) {
    expect_rows(linear, layouts, operands, matrix, own, columns, expected);
  }
  return expected;
}

}  // namespace ptxgen::generator
