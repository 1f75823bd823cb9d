#include "generator/check/einsum/operands.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include <fmt/format.h>

#include "generator/check/codec.hpp"
#include "generator/check/random.hpp"
#include "generator/check/verdict.hpp"
#include "generator/einsum/axes.hpp"
#include "ptxgen/model/expression.hpp"

namespace ptxgen::generator {
namespace {

using emitters::EinsumOperand;
using emitters::EinsumProblem;
using emitters::EinsumSize;

/// Operands draw on a palette of values, since encoding each of hundreds of millions would take seconds.
constexpr int kPaletteBits = 12;
using Palette = std::array<std::uint64_t, 1 << kPaletteBits>;

std::int64_t times(std::int64_t a, std::int64_t b) { return model::checked(model::Operator::Multiply, a, b); }

std::vector<std::int64_t> evaluate(const EinsumProblem& problem, const std::vector<EinsumSize>& list,
                                   const Sizes& sizes) {
  std::vector<std::int64_t> values;
  values.reserve(list.size());
  for (const auto [value, variable] : list) {
    values.push_back(variable == EinsumSize::kFixed ? value : sizes.at(problem.variables[variable].range.name));
  }
  return values;
}

Tensor tensor_at(const EinsumProblem& problem, const EinsumOperand& operand, std::string name, const Sizes& sizes) {
  Tensor tensor{std::move(name), operand.element, evaluate(problem, shape_of(problem, operand), sizes)};
  tensor.strides =
      operand.strides.empty() ? row_major_strides(tensor.shape) : evaluate(problem, operand.strides, sizes);
  return tensor;
}

/// A sum of n products of either sign grows as sqrt(n). This is how often the inputs must be halved, in all, to keep
/// it near 2^6, which leaves room on both sides even in f16.
int halvings_needed(const EinsumProblem& problem, const Sizes& sizes) {
  const std::vector<std::int64_t> extents = extents_at(problem, sizes);
  // The count of terms may pass the range of a double, so its exponent is kept apart.
  double fraction = 1;
  int bits = 0;
  for (int axis = 0; axis < std::ssize(extents); ++axis) {
    if (std::ranges::count(problem.output.axes, axis) != 0) continue;
    int more = 0;
    fraction = std::frexp(fraction * static_cast<double>(extents[axis]), &more);
    bits += more;
  }
  return fraction > 0 ? std::max((bits - 1) / 2 - 6, 0) : 0;
}

/// Magnitudes lie around `scale`, the closer the more factors there are. Each comes with both signs, so sums cancel.
Palette float_palette(model::Element element, double scale, std::size_t factors, Random& random) {
  Palette palette{};
  if (is_complex(element)) scale /= std::numbers::sqrt2;
  const auto put = [&](std::size_t index, double value) {
    encode(real_element(element), reinterpret_cast<std::uint8_t*>(&palette[index]), 0, value);
  };
  for (std::size_t i = 0; i < palette.size(); i += 2) {
    const double ratio = random.uniform(1, 1 + 4 / static_cast<double>(factors));
    const double magnitude = i % 4 == 0 ? scale * ratio : scale / ratio;
    put(i, magnitude);
    put(i + 1, -magnitude);
  }
  return palette;
}

/// A product of a few even numbers would wrap to zero.
Palette integer_palette(std::size_t factors, Random& random) {
  Palette palette;
  for (std::uint64_t& value : palette) value = random.bits() | (factors > 2 ? 1 : 0);
  return palette;
}

Bytes draw(const Tensor& tensor, const Palette& palette, Random random) {
  constexpr int kPerDraw = 64 / kPaletteBits;
  const std::int64_t width = info(real_element(tensor.element)).block_bytes;
  const std::int64_t total = tensor.bytes();
  // Every store is of eight bytes, and the next overwrites the excess.
  Bytes bytes(total + kPerDraw * sizeof(std::uint64_t));
  for (std::uint8_t *at = bytes.data(), *end = at + total; at < end;) {
    std::uint64_t bits = random.bits();
    for (int i = 0; i < kPerDraw; ++i, bits >>= kPaletteBits, at += width) store(at, palette[bits % palette.size()]);
  }
  bytes.resize(total);
  return bytes;
}

/// For some seeds beta is 0, and `out` then holds only poison, which must not be read.
void add_accumulation(const EinsumProblem& problem, const Tensor& out, std::uint64_t seed, Random& random,
                      Operands& operands) {
  const bool reads_out = seed % 4 != 3;
  const model::Element element = scalar_element(problem);
  for (const auto& [name, value] : {std::pair{"alpha", -0.3}, {"beta", reads_out ? 0.7 : 0}}) {
    Bytes& bytes = operands[name] = Bytes(info(element).block_bytes);
    encode(element, bytes.data(), 0, value);
  }
  Bytes& before = operands[out.name] = Bytes(out.bytes(), kPoison);
  if (!reads_out) return;
  const Palette palette = float_palette(out.element, 1, 1, random);
  const Bytes drawn = draw(out, palette, Random{random.bits()});
  const std::int64_t width = out.element_bytes();
  for_each_element(out,
                   [&](std::int64_t offset) { std::copy_n(&drawn[offset * width], width, &before[offset * width]); });
}

}  // namespace

model::Element scalar_element(const EinsumProblem& problem) {
  for (std::size_t i = 0; i < problem.operands(); ++i) {
    if (real_element(problem.operand(i).element) == model::Element::F64) return model::Element::F64;
  }
  return model::Element::F32;
}

std::int64_t Tensor::count() const {
  std::int64_t count = 1;
  for (const std::int64_t extent : shape) count = times(count, extent);
  return count;
}

std::int64_t Tensor::span() const {
  if (count() == 0) return 0;
  std::int64_t span = 1;
  for (std::size_t i = 0; i < shape.size(); ++i) span += times(shape[i] - 1, std::abs(strides[i]));
  return span;
}

std::int64_t Tensor::origin() const {
  if (count() == 0) return 0;
  std::int64_t origin = 0;
  for (std::size_t i = 0; i < shape.size(); ++i) origin += times(shape[i] - 1, std::max<std::int64_t>(-strides[i], 0));
  return origin;
}

std::vector<std::int64_t> row_major_strides(const std::vector<std::int64_t>& shape) {
  std::vector<std::int64_t> strides(shape.size(), 1);
  for (std::size_t i = shape.size(); i-- > 1;) strides[i - 1] = times(strides[i], shape[i]);
  return strides;
}

Sizes with_defaults(const EinsumProblem& problem, Sizes sizes) {
  for (const auto& [range, typical, is_guessed] : problem.variables) {
    if (is_named_extent(range)) sizes.emplace(range.name, typical);
  }
  for (std::size_t index = 0; index < problem.operands(); ++index) {
    const EinsumOperand& operand = problem.operand(index);
    if (!takes_strides_at_launch(operand)) continue;
    const auto dense = row_major_strides(evaluate(problem, shape_of(problem, operand), sizes));
    for (std::size_t i = 0; i < dense.size(); ++i) {
      const model::Variable& stride = problem.variables[operand.strides[i].variable].range;
      sizes.emplace(stride.name, std::max(dense[i], stride.min));
    }
  }
  return sizes;
}

std::vector<std::int64_t> extents_at(const EinsumProblem& problem, const Sizes& sizes) {
  std::vector<EinsumSize> extents(problem.axes.size());
  std::ranges::transform(problem.axes, extents.begin(), &emitters::EinsumAxis::extent);
  return evaluate(problem, extents, sizes);
}

std::vector<Tensor> tensors_at(const EinsumProblem& problem, const Sizes& sizes) {
  std::vector<Tensor> tensors;
  tensors.reserve(problem.inputs.size() + 1);
  for (const EinsumOperand& input : problem.inputs) {
    tensors.push_back(tensor_at(problem, input, fmt::format("in{}", tensors.size()), sizes));
  }
  tensors.push_back(tensor_at(problem, problem.output, "out", sizes));
  return tensors;
}

Operands seeded_inputs(const EinsumProblem& problem, const Sizes& sizes, std::uint64_t seed) {
  const std::vector<Tensor> tensors = tensors_at(problem, sizes);
  const int inputs = static_cast<int>(problem.inputs.size());
  const int halvings = std::min(halvings_needed(problem, sizes), 12 * inputs);
  Random random{seed};
  Operands operands;
  for (int i = 0; i < inputs; ++i) {
    const double scale = std::ldexp(1.0, halvings * i / inputs - halvings * (i + 1) / inputs);
    const model::Element element = tensors[i].element;
    const Palette palette =
        is_integer(element) ? integer_palette(inputs, random) : float_palette(element, scale, inputs, random);
    operands[tensors[i].name] = draw(tensors[i], palette, Random{random.bits()});
  }
  if (problem.accumulates) add_accumulation(problem, tensors.back(), seed, random, operands);
  return operands;
}

}  // namespace ptxgen::generator
