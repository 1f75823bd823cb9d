#include "generator/check/einsum/reference.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include <fmt/format.h>

#include "generator/check/codec.hpp"

namespace ptxgen::generator {
namespace {

using emitters::EinsumProblem;
using model::Element;

/// What keeping and judging one output costs, in products. It bounds the memory when sums are short.
constexpr double kCostPerOutput = 32;
constexpr double kFewestOutputs = 16;
constexpr double kFormulaError = 1e-6;

/// Thins the output's longest axis until the rest is affordable.
OutputGrid choose_grid(const EinsumProblem& problem, const Sizes& sizes, std::int64_t budget) {
  const std::vector<std::int64_t> extents = extents_at(problem, sizes);
  const std::vector<int>& axes = problem.output.axes;
  std::vector<std::int64_t> lengths = extents;
  while (true) {
    double outputs = 1;
    for (const int axis : axes) outputs *= static_cast<double>(lengths[axis]);
    if (outputs <= kFewestOutputs) break;
    if (outputs * kCostPerOutput + contraction_cost(problem, lengths) <= static_cast<double>(budget)) break;
    lengths[std::ranges::max(axes, {}, [&](int axis) { return lengths[axis]; })] /= 2;
  }
  OutputGrid grid;
  for (const int axis : axes) grid.push_back(sample_indices(extents[axis], lengths[axis]));
  return grid;
}

/// That of the least precise operand.
double relative_error(const EinsumProblem& problem) {
  double error = 0;
  for (std::size_t i = 0; i < problem.operands(); ++i) {
    const Element element = real_element(problem.operand(i).element);
    error = std::max(error, element == Element::F64 ? 1e-13 : element == Element::F32 ? 1e-5 : 1e-4);
  }
  if (!problem.round_intermediates) return error;
  const auto pairs = static_cast<double>(problem.inputs.size() - 1);
  return std::max(error, pairs * float_format(problem.inputs[0].element).unit_roundoff() / 2);
}

double magnitude(const Exact& number) { return static_cast<double>(std::hypot(number.value, number.imaginary)); }

std::string exact_text(const Exact& number, bool has_halves) {
  const auto real = static_cast<double>(number.value), imaginary = static_cast<double>(number.imaginary);
  return has_halves ? fmt::format("{}{:+}i", real, imaginary) : fmt::to_string(real);
}

/// All ones is an integer like any other, but no float result: a GPU's own NaN has a clear sign bit.
std::string check_coverage(const Tensor& out, ByteView output) {
  const std::int64_t width = out.element_bytes();
  const bool floats = !is_integer(out.element);
  const std::int64_t span = out.span();
  std::vector<bool> is_element(span, span == out.count());
  if (span != out.count()) for_each_element(out, [&](std::int64_t offset) { is_element[offset] = true; });
  for (std::int64_t i = 0; i < span; ++i) {
    const bool poisoned = is_poison(output.subspan(i * width, width));
    if (!poisoned && !is_element[i]) return fmt::format("the gap at offset {} of out was written", i);
    if (poisoned && floats && is_element[i]) return fmt::format("the element at offset {} of out was not written", i);
  }
  return {};
}

}  // namespace

EinsumReference::EinsumReference(const EinsumProblem& problem, const Sizes& sizes, const Operands& operands,
                                 std::int64_t budget)
    : out_(tensors_at(problem, sizes).back()) {
  if (out_.count() == 0) return;
  grid_ = choose_grid(problem, sizes, budget);
  if (is_integer(out_.element)) {
    integers_ = contract_integers(problem, sizes, operands, grid_);
    return;
  }
  relative_error_ = relative_error(problem);
  for (const Exact& exact : contract_floats(problem, sizes, operands, grid_)) floats_.push_back(expectation(exact));
  if (problem.accumulates) accumulate(scalar_element(problem), operands);
}

EinsumReference::Expected EinsumReference::expectation(const Exact& exact) const {
  return {exact, 8 * relative_error_ * (static_cast<double>(std::sqrt(exact.squares)) + magnitude(exact))};
}

void EinsumReference::accumulate(Element scalars, const Operands& operands) {
  const double alpha = decode(scalars, operands.at("alpha").data(), 0),
               beta = decode(scalars, operands.at("beta").data(), 0);
  for (std::int64_t sample = 0; sample < std::ssize(floats_); ++sample) {
    auto& [exact, error] = floats_[sample];
    const Exact before =
        beta == 0 ? Exact{} : exact_at(out_.element, operands.at(out_.name).data(), offset_of(place_of(sample)));
    exact = {.value = alpha * exact.value + beta * before.value,
             .imaginary = alpha * exact.imaginary + beta * before.imaginary};
    error = std::abs(alpha) * error + 8 * relative_error_ * std::abs(beta) * magnitude(before);
  }
}

std::int64_t EinsumReference::offset_of(const std::vector<std::int64_t>& place) const {
  return std::inner_product(place.begin(), place.end(), out_.strides.begin(), std::int64_t{0});
}

EinsumReference::EinsumReference(const EinsumProblem& problem, const Sizes& sizes, std::int64_t budget,
                                 const std::function<Exact(const std::vector<std::int64_t>& place)>& result)
    : out_(tensors_at(problem, sizes).back()), relative_error_(kFormulaError) {
  if (out_.count() == 0) return;
  grid_ = choose_grid(problem, sizes, budget);
  std::int64_t samples = 1;
  for (const std::vector<std::int64_t>& indices : grid_) samples *= std::ssize(indices);
  for (std::int64_t sample = 0; sample < samples; ++sample) floats_.push_back(expectation(result(place_of(sample))));
}

std::vector<std::int64_t> EinsumReference::place_of(std::int64_t sample) const {
  std::vector<std::int64_t> place(grid_.size());
  for (std::size_t i = grid_.size(); i-- > 0; sample /= std::ssize(grid_[i])) {
    place[i] = grid_[i][sample % std::ssize(grid_[i])];
  }
  return place;
}

EinsumReference::Comparison EinsumReference::compare(std::int64_t sample, const std::uint8_t* element) const {
  if (is_integer(out_.element)) {
    std::uint64_t found = 0;
    std::uint64_t wanted = 0;
    std::memcpy(&found, element, out_.element_bytes());
    std::memcpy(&wanted, &integers_[sample], out_.element_bytes());
    return found == wanted ? Comparison{0} : Comparison{2, fmt::format("{:#x}, not {:#x}", found, wanted)};
  }
  const FloatFormat format = float_format(real_element(out_.element));
  const auto& [exact, error] = floats_[sample];
  const double bound = error + format.unit_roundoff() * magnitude(exact) + std::max(format.smallest_step(), 0x1p-100);
  const Exact found = exact_at(out_.element, element, 0);
  const auto share_of = [&](long double Exact::* half) {
    return share_of_bound(static_cast<double>(exact.*half), bound, static_cast<double>(found.*half),
                          real_element(out_.element));
  };
  const bool has_halves = is_complex(out_.element);
  const double share =
      has_halves ? std::hypot(share_of(&Exact::value), share_of(&Exact::imaginary)) : share_of(&Exact::value);
  if (share <= 1) return {share};
  return {share,
          fmt::format("{}, not {} +- {:.2g}", exact_text(found, has_halves), exact_text(exact, has_halves), bound)};
}

Verdict EinsumReference::judge(ByteView output) const {
  if (std::ssize(output) != out_.bytes()) return {fmt::format("out has {} bytes, not {}", output.size(), out_.bytes())};

  Tally tally;
  for (std::int64_t sample = 0; sample < std::ssize(floats_) + std::ssize(integers_); ++sample) {
    const std::vector<std::int64_t> place = place_of(sample);
    const Comparison compared = compare(sample, &output[offset_of(place) * out_.element_bytes()]);
    tally.add(compared.share, [&] { return fmt::format("out[{}] is {}", fmt::join(place, ", "), compared.text); });
  }
  return tally.verdict(check_coverage(out_, output));
}

}  // namespace ptxgen::generator
