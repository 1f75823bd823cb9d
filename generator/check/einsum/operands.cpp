#include "generator/check/einsum/operands.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/format.h>

#include "generator/check/codec.hpp"
#include "generator/check/random.hpp"
#include "generator/einsum/axes.hpp"
#include "runtime/model/expression.hpp"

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
  Tensor tensor{std::move(name), problem.dtype, evaluate(problem, shape_of(problem, operand), sizes)};
  tensor.strides =
      operand.strides.empty() ? row_major_strides(tensor.shape) : evaluate(problem, operand.strides, sizes);
  return tensor;
}

/// A sum of n products of either sign grows as sqrt(n). This is how often the inputs must be halved, in all, to keep
/// it near 2^6, which leaves room on both sides even in f16.
int halvings_needed(const EinsumProblem& problem, const Sizes& sizes) {
  const std::vector<std::int64_t> extents = extents_at(problem, sizes);
  double terms = 1;
  for (int axis = 0; axis < std::ssize(extents); ++axis) {
    if (std::ranges::count(problem.output.axes, axis) == 0) terms *= static_cast<double>(extents[axis]);
  }
  return terms > 1 ? std::max(std::ilogb(terms) / 2 - 6, 0) : 0;
}

/// Magnitudes lie around `scale`, the closer the more factors there are. Each comes with both signs, so sums cancel.
Palette float_palette(model::Element element, double scale, std::size_t factors, Random& random) {
  Palette palette{};
  const auto put = [&](std::size_t index, double value) {
    encode(element, reinterpret_cast<std::uint8_t*>(&palette[index]), 0, value);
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
  const std::int64_t width = tensor.element_bytes();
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

}  // namespace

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
  for (const auto& [range, typical] : problem.variables) {
    if (is_named_extent(range)) sizes.emplace(range.name, typical);
  }
  for (const EinsumOperand& input : problem.inputs) {
    if (!takes_strides_at_launch(input)) continue;
    const auto dense = row_major_strides(evaluate(problem, shape_of(problem, input), sizes));
    for (std::size_t i = 0; i < dense.size(); ++i) {
      sizes.emplace(problem.variables[input.strides[i].variable].range.name, dense[i]);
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
    const Palette palette =
        is_float(problem.dtype) ? float_palette(problem.dtype, scale, inputs, random) : integer_palette(inputs, random);
    operands[tensors[i].name] = draw(tensors[i], palette, Random{random.bits()});
  }
  return operands;
}

}  // namespace ptxgen::generator
