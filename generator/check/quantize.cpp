#include "generator/check/codec.hpp"
#include "generator/check/matrix_checker.hpp"
#include "generator/check/random_values.hpp"
#include "generator/check/row_formulas.hpp"

namespace ptxgen::generator {
namespace {

using emitters::E4m3Scale;
using emitters::QuantizeProblem;
using model::Element;
using Expected = Reference::Expected;

/// Half a step, and what rounding d to f16 does to a code of 127.
std::vector<Expected> expect_q8_1(const Matrix& x, const Bytes& bytes, std::int64_t budget) {
  const FloatFormat f16 = float_format(Element::F16);
  const std::int64_t outputs = budget / kProductsPerOutput;
  const std::vector<std::int64_t> blocks = sample_axis(x.columns / 32, outputs / kFewestPerAxis / 32);
  std::vector<Expected> expected;
  for (const std::int64_t row : sample_axis(x.rows, outputs / 32 / std::ssize(blocks))) {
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

/// A code is within half a step of the quotient, which may first be rounded to f32.
Expected expect_code(std::int64_t row, std::int64_t column, double quotient) {
  const double binade = std::exp2(std::logb(quotient));
  const double half_step = std::max(kE4M3Format.unit_roundoff() * binade, kE4M3Format.smallest_step() / 2);
  return {row, column, quotient, half_step + 0x1p-23 * std::abs(quotient)};
}

std::vector<Expected> expect_saturated(const Matrix& x, const Bytes& bytes, double scale, std::int64_t budget) {
  const std::int64_t outputs = budget / kProductsPerOutput;
  const std::vector<std::int64_t> columns = sample_axis(x.columns, outputs / kFewestPerAxis);
  std::vector<Expected> expected;
  for (const std::int64_t row : sample_axis(x.rows, outputs / std::ssize(columns))) {
    for (const std::int64_t column : columns) {
      const double quotient = decode(x.element, bytes.data() + x.row_offset(row), column) / scale;
      expected.push_back(expect_code(row, column, std::clamp(quotient, -kLargestE4M3, kLargestE4M3)));
    }
  }
  return expected;
}

/// Scales are exact.
std::vector<Expected> expect_e4m3(const QuantizeProblem& quantize, const Matrix& x, const Bytes& bytes,
                                  std::int64_t budget) {
  const std::int64_t block = std::min(quantize.block, x.columns);
  const std::int64_t runs = budget / kProductsPerOutput / block;
  const std::vector<std::int64_t> blocks = sample_axis((x.columns - 1) / block + 1, runs / kFewestPerAxis);
  std::vector<Expected> expected;
  for (const std::int64_t row : sample_axis(x.rows, runs / std::ssize(blocks))) {
    for (const std::int64_t index : blocks) {
      const std::int64_t first = index * block;
      const std::uint8_t* run = bytes.data() + x.row_offset(row) + model::bytes_of(x.element, first);
      const std::vector<double> values = decode_run(x.element, run, std::min(block, x.columns - first));
      const double scale = e4m3_scale(values, quantize.scale == E4m3Scale::PowerOfTwo);
      expected.push_back({row, index, scale, 0x1p-30 * scale, true});
      for (const std::int64_t i : sample_axis(std::ssize(values), budget / kProductsPerOutput / kFewestPerAxis)) {
        expected.push_back(expect_code(row, first + i, values[i] / scale));
      }
    }
  }
  return expected;
}

class QuantizeChecker final : public MatrixChecker {
 public:
  QuantizeChecker(const QuantizeProblem& quantize, std::vector<model::Variable> variables)
      : MatrixChecker(std::move(variables), quantize.m, {1}, quantize.k), quantize_(quantize) {}

  Layouts layouts(const Sizes& sizes) const override {
    const auto [m, n, k] = shape_at(sizes);
    Layouts all{{"x", dense(quantize_.input, m, k)}, {"y", dense(quantize_.output, m, k)}};
    if (quantize_.has_y_scales()) all["y_scales"] = dense(Element::F32, m, (k - 1) / quantize_.block + 1);
    return all;
  }

  Operands seeded_operands(const Sizes& sizes, std::uint64_t seed, Operands /*given*/) const override {
    Random random{seed};
    const bool beyond_f16 = quantize_.input != Element::F16 && quantize_.has_y_scales();
    Operands operands{{"x", random_activations(layouts(sizes).at("x"), beyond_f16, random)}};
    if (quantize_.scale == E4m3Scale::Given) operands["scale"] = random_scales(dense(Element::F32, 1, 1), random);
    return operands;
  }

  Work work(const Sizes& sizes, std::optional<std::int64_t> /*named*/) const override {
    Work work;
    for (const auto& [name, matrix] : layouts(sizes)) work.bytes += matrix.bytes();
    return work;
  }

  Yardstick yardstick(const Sizes& /*sizes*/) const override { return {}; }

 private:
  std::vector<Expected> expect(const Layouts& layouts, const Operands& operands, std::int64_t budget) const override {
    const Matrix& x = layouts.at("x");
    if (x.rows == 0) return {};
    if (quantize_.scale == E4m3Scale::Given)
      return expect_saturated(x, operands.at("x"), load<float>(operands.at("scale").data()), budget);
    return quantize_.output == Element::E4M3 ? expect_e4m3(quantize_, x, operands.at("x"), budget)
                                             : expect_q8_1(x, operands.at("x"), budget);
  }

  QuantizeProblem quantize_;
};

}  // namespace

std::unique_ptr<Checker> make_checker(const QuantizeProblem& quantize, std::vector<model::Variable> variables) {
  return std::make_unique<QuantizeChecker>(quantize, std::move(variables));
}

}  // namespace ptxgen::generator
