#include "generator/check/reference.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <optional>
#include <set>

#include <fmt/format.h>

#include "generator/check/codec.hpp"
#include "generator/check/random.hpp"

namespace ptxgen::generator {
namespace {

using emitters::LinearProblem;
using emitters::QuantizeProblem;
using model::Element;
using Expected = Reference::Expected;
using Layouts = std::map<std::string, Matrix>;

/// What keeping and judging one output costs, in products. It bounds the memory when k is small.
constexpr std::int64_t kCostPerOutput = 64;
constexpr std::int64_t kFewestSamples = 16;

std::vector<std::int64_t> sample(std::int64_t count, std::int64_t wanted) {
  return sample_indices(count, std::max(wanted, kFewestSamples));
}

std::vector<double> decode_row(const Matrix& matrix, const Bytes& bytes, std::int64_t row) {
  return decode_run(matrix.element, bytes.data() + matrix.row_offset(row), matrix.columns);
}

/// Row `row` of one matrix of `w`, or with the suffix "_gate" of `w_gate`.
std::vector<double> weight_row(const LinearProblem& linear, const Layouts& layouts, const Operands& operands,
                               const std::string& suffix, std::int64_t matrix, std::int64_t row) {
  const auto row_of = [&](const std::string& name, std::int64_t index) {
    const Matrix& stack = layouts.at(name + suffix);
    return decode_row(stack, operands.at(name + suffix), matrix * (stack.rows / linear.matrices()) + index);
  };
  std::vector<double> weights = row_of("w", row);
  if (const auto& plane = linear.weight.scales) {
    const std::vector<double> scales = row_of("scales", row / plane->rows);
    for (std::size_t i = 0; i < weights.size(); ++i) weights[i] *= scales[i / plane->columns];
  } else if (linear.weight.kind == model::WeightKind::Fp8) {
    const double alpha = load<float>(operands.at("alpha").data());
    for (double& weight : weights) weight *= alpha;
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

double largest_magnitude(std::span<const double> values) {
  double largest = 0;
  for (const double value : values) largest = std::max(largest, std::abs(value));
  return largest;
}

/// A weight that is not a short code times a power of two may be rounded once, to 16 bits. FP8 tensor cores keep
/// few bits of their sums.
double relative_error(const LinearProblem& linear) {
  const model::WeightFormat& format = linear.weight;
  if (linear.input == Element::E4M3) return 5e-4;
  return is_gguf(format.kind) || (format.scales && format.scales->element != Element::UE8M0) ? 2e-3 : 1e-4;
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

Bounded biased(Bounded product, double bias) { return {product.exact + bias, product.bound + 1e-6 * std::abs(bias)}; }

/// No slope of silu is steeper than 1.1, and a clamp only narrows an error.
Bounded gated(Bounded up, Bounded gate, const emitters::Gate& formula) {
  const double limit = formula.limit.value_or(std::numeric_limits<float>::infinity());
  const double g = std::min(gate.exact, limit), u = std::clamp(up.exact, -limit, limit);
  const double silu = g / (1 + std::exp(-g));
  return {silu * u, std::abs(silu) * up.bound + 1.1 * (std::abs(u) + up.bound) * gate.bound};
}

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
    const std::vector<double> weights = weight_row(linear, layouts, operands, "", matrix, column);
    const auto gates =
        linear.gate ? weight_row(linear, layouts, operands, "_gate", matrix, column) : std::vector<double>();
    const std::int64_t place = matrix * layouts.at("y").columns + column;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      Bounded y = dot(x_rows[i], weights, error);
      if (linear.bias) y = biased(y, decode(linear.output, operands.at("bias").data(), place));
      if (linear.gate) y = gated(y, dot(x_rows[i], gates, error), *linear.gate);
      expected.push_back({rows[i], column, y.exact, y.bound + output.unit_roundoff() * std::abs(y.exact) + steps[i]});
    }
  }
}

std::vector<Expected> expect_linear(const LinearProblem& linear, const Layouts& layouts, const Operands& operands,
                                    std::int64_t budget) {
  const Matrix& y = layouts.at("y");
  if (y.rows == 0) return {};
  const std::int64_t outputs = budget / std::max(layouts.at("x").columns * linear.planes(), kCostPerOutput);
  const auto square_side = static_cast<std::int64_t>(std::sqrt(static_cast<double>(outputs)));
  // Routing goes wrong row by row.
  const auto rows = sample(y.rows, std::max(outputs / y.columns, linear.routed() ? 2 * square_side : square_side));
  const auto columns = sample(y.columns, outputs / std::ssize(rows));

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
  for (const auto& [matrix, own] : rows_by_matrix)
    expect_rows(linear, layouts, operands, matrix, own, columns, expected);
  return expected;
}

/// Half a step, and what rounding d to f16 does to a code of 127.
std::vector<Expected> expect_q8_1(const Matrix& x, const Bytes& bytes, std::int64_t budget) {
  const FloatFormat f16 = float_format(Element::F16);
  const std::int64_t outputs = budget / kCostPerOutput;
  const std::vector<std::int64_t> blocks = sample(x.columns / 32, outputs / kFewestSamples / 32);
  std::vector<Expected> expected;
  for (const std::int64_t row : sample(x.rows, outputs / 32 / std::ssize(blocks))) {
    for (const std::int64_t block : blocks) {
      const std::uint8_t* run = bytes.data() + x.row_offset(row) + model::bytes_of(x.element, 32 * block);
      const std::vector<double> values = decode_run(x.element, run, 32);
      const double bound = 0.57 * largest_magnitude(values) / 127 + 127 * f16.smallest_step() / 2;
      for (int i = 0; i < 32; ++i) expected.push_back({row, 32 * block + i, values[i], bound});
    }
  }
  return expected;
}

/// The scale of a run of values; NaN unless all are finite.
double e4m3_scale(std::span<const double> values, bool power_of_two) {
  if (!std::ranges::all_of(values, [](double value) { return std::isfinite(value); })) return std::nan("");
  const double largest = largest_magnitude(values);
  if (largest == 0) return 1;
  const double scale = std::max(largest / kLargestE4M3, 0x1p-126);
  if (!power_of_two) return static_cast<float>(scale);
  const double below = std::ldexp(1.0, std::ilogb(scale));
  return below == scale ? scale : 2 * below;
}

/// Scales are exact. A code is within half a step of the quotient, which may first be rounded to f32.
std::vector<Expected> expect_e4m3(const QuantizeProblem& quantize, const Matrix& x, const Bytes& bytes,
                                  std::int64_t budget) {
  const std::int64_t block = std::min(quantize.block, x.columns);
  const std::int64_t runs = budget / kCostPerOutput / block;
  const std::vector<std::int64_t> blocks = sample((x.columns - 1) / block + 1, runs / kFewestSamples);
  std::vector<Expected> expected;
  for (const std::int64_t row : sample(x.rows, runs / std::ssize(blocks))) {
    for (const std::int64_t index : blocks) {
      const std::int64_t first = index * block;
      const std::uint8_t* run = bytes.data() + x.row_offset(row) + model::bytes_of(x.element, first);
      const std::vector<double> values = decode_run(x.element, run, std::min(block, x.columns - first));
      const double scale = e4m3_scale(values, quantize.power_of_two_scales);
      expected.push_back({row, index, scale, 0x1p-30 * scale, true});
      for (const std::int64_t i : sample(std::ssize(values), budget / kCostPerOutput / kFewestSamples)) {
        const double code = values[i] / scale;
        const double binade = std::exp2(std::logb(code));
        const double half_step = std::max(kE4M3Format.unit_roundoff() * binade, kE4M3Format.smallest_step() / 2);
        expected.push_back({row, first + i, code, half_step + 0x1p-23 * std::abs(code)});
      }
    }
  }
  return expected;
}

bool is_poison(ByteView bytes) {
  return std::ranges::all_of(bytes, [](std::uint8_t byte) { return byte == kPoison; });
}

/// A GPU's own NaN has a clear sign bit, so no result is all ones.
std::string check_coverage(std::string_view name, const Matrix& y, ByteView output) {
  const model::ElementInfo& element = info(y.element);
  const bool is_q8 = element.block_values > 1;
  for (std::int64_t row = 0; row < y.rows; ++row) {
    const std::int64_t start = y.row_offset(row);
    const ByteView blocks = output.subspan(start, y.row_bytes());
    // Few bytes of a result are poison, so skipping to them is far quicker than looking at each value.
    for (std::size_t at = 0; (at = view_text(blocks).find(static_cast<char>(kPoison), at)) != std::string::npos;) {
      const std::size_t block = at / element.block_bytes;
      const ByteView bytes = blocks.subspan(block * element.block_bytes, element.block_bytes);
      if (is_poison(is_q8 ? bytes.subspan(q8_fields(y.element).sum, 2) : bytes)) {
        return fmt::format("{}[{}, {}] was not written", name, row, block * element.block_values);
      }
      at = (block + 1) * element.block_bytes;
    }
    if (row + 1 < y.rows && !is_poison(output.subspan(start + y.row_bytes(), y.row_offset(1) - y.row_bytes()))) {
      return fmt::format("the gap after row {} of {} was written", row, name);
    }
  }
  return {};
}

}  // namespace

std::vector<std::int64_t> sample_indices(std::int64_t count, std::int64_t wanted) {
  if (wanted >= count) {
    std::vector<std::int64_t> all(count);
    std::iota(all.begin(), all.end(), 0);
    return all;
  }
  std::set<std::int64_t> chosen{count - 1};
  for (std::int64_t i = 0; i < wanted / 8; ++i) chosen.insert({i, count - 1 - i});
  Random random{static_cast<std::uint64_t>(count)};
  while (std::ssize(chosen) < wanted) chosen.insert(static_cast<std::int64_t>(random.bits() >> 1) % count);
  return {chosen.begin(), chosen.end()};
}

double share_of_bound(double exact, double bound, double value, Element element) {
  if (std::isnan(exact) || std::isnan(value)) return std::isnan(exact) == std::isnan(value) ? 0 : 2;
  if (std::isinf(value) && is_float(element)) {
    const double toward = std::signbit(value) ? -exact : exact;
    if (toward + bound > float_format(element).largest()) return 0;
  }
  return std::abs(value - exact) / bound;
}

Reference::Reference(const emitters::Problem& problem, const Sizes& sizes, const Operands& operands,
                     std::int64_t budget) {
  const Layouts layouts = layouts_at(problem, sizes);
  y_ = layouts.at("y");
  if (const auto* linear = std::get_if<LinearProblem>(&problem.operation)) {
    expected_ = expect_linear(*linear, layouts, operands, budget);
  } else if (y_.element == Element::E4M3) {
    y_scales_ = layouts.at("y_scales");
    expected_ = expect_e4m3(std::get<QuantizeProblem>(problem.operation), layouts.at("x"), operands.at("x"), budget);
  } else {
    expected_ = expect_q8_1(layouts.at("x"), operands.at("x"), budget);
  }
}

Verdict Reference::judge(ByteView output) const {
  if (const std::int64_t bytes = y_.bytes() + y_scales_.bytes(); std::ssize(output) != bytes) {
    return {fmt::format("y has {} bytes, not {}", output.size(), bytes)};
  }
  const ByteView scales = output.subspan(y_.bytes());

  Verdict verdict{.failure = check_coverage("y", y_, output), .compared = std::ssize(expected_)};
  if (verdict.ok()) verdict.failure = check_coverage("y_scales", y_scales_, scales);
  std::int64_t wrong = 0;
  std::string first;
  for (const Expected& expected : expected_) {
    const Matrix& matrix = expected.is_scale ? y_scales_ : y_;
    const std::uint8_t* row = (expected.is_scale ? scales : output).data() + matrix.row_offset(expected.row);
    const double value = decode(matrix.element, row, expected.column);
    const double share = share_of_bound(expected.exact, expected.bound, value, matrix.element);
    verdict.worst = std::max(verdict.worst, share);
    if (share <= 1 || wrong++ > 0) continue;
    first = fmt::format("{}[{}, {}] is {:.9g}, not {:.9g} +- {:.2g}", expected.is_scale ? "y_scales" : "y",
                        expected.row, expected.column, value, expected.exact, expected.bound);
  }
  if (wrong > 0 && verdict.ok()) verdict.failure = fmt::format("{} of {} wrong; {}", wrong, verdict.compared, first);
  return verdict;
}

}  // namespace ptxgen::generator
