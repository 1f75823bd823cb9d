#include "generator/check/reference.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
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

std::vector<double> weight_row(const model::WeightFormat& format, const Layouts& layouts, const Operands& operands,
                               std::int64_t row) {
  std::vector<double> weights = decode_row(layouts.at("w"), operands.at("w"), row);
  if (const auto& plane = format.scales) {
    const std::vector<double> scales = decode_row(layouts.at("scales"), operands.at("scales"), row / plane->rows);
    for (std::size_t i = 0; i < weights.size(); ++i) weights[i] *= scales[i / plane->columns];
  } else if (format.kind == model::WeightKind::Fp8) {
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
  if (format.kind == model::WeightKind::Fp8) return 1e-4;
  return format.scales && format.scales->element == Element::UE8M0 ? 1e-4 : 2e-3;
}

std::vector<Expected> expect_linear(const LinearProblem& linear, const Layouts& layouts, const Operands& operands,
                                    std::int64_t budget) {
  const Matrix& x = layouts.at("x");
  const Matrix& y = layouts.at("y");
  if (y.rows == 0) return {};
  const std::int64_t outputs = budget / std::max(x.columns, kCostPerOutput);
  const auto square_side = static_cast<std::int64_t>(std::sqrt(static_cast<double>(outputs)));
  const std::vector<std::int64_t> rows = sample(y.rows, std::max(outputs / y.columns, square_side));
  const std::vector<std::int64_t> columns = sample(y.columns, outputs / std::ssize(rows));

  const FloatFormat output = float_format(y.element);
  std::vector<std::vector<double>> x_rows;
  std::vector<double> steps;
  for (const std::int64_t row : rows) {
    const auto& values = x_rows.emplace_back(x_row(linear, layouts, operands, row));
    steps.push_back(std::max(output.smallest_step(), 0x1p-100 * std::max(1.0, largest_magnitude(values))));
  }

  std::vector<Expected> expected;
  for (const std::int64_t column : columns) {
    const std::vector<double> weights = weight_row(linear.weight, layouts, operands, column);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      double sum = 0;
      double squares = 0;
      for (std::size_t j = 0; j < weights.size(); ++j) {
        const double product = x_rows[i][j] * weights[j];
        sum += product;
        squares += product * product;
      }
      const double summing = 8 * relative_error(linear) * (std::sqrt(squares) + std::abs(sum));
      expected.push_back({rows[i], column, sum, summing + output.unit_roundoff() * std::abs(sum) + steps[i]});
    }
  }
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
