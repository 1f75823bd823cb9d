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
constexpr double kFewestSamples = 16;
constexpr double kFormulaError = 1e-6;

/// Thins the output's longest axis until the rest is affordable.
OutputGrid choose_grid(const EinsumProblem& problem, const Sizes& sizes, std::int64_t budget) {
  const std::vector<std::int64_t> extents = extents_at(problem, sizes);
  const std::vector<int>& axes = problem.output.axes;
  std::vector<std::int64_t> lengths = extents;
  while (true) {
    double outputs = 1;
    for (const int axis : axes) outputs *= static_cast<double>(lengths[axis]);
    if (outputs <= kFewestSamples) break;
    if (outputs * kCostPerOutput + contraction_cost(problem, lengths) <= static_cast<double>(budget)) break;
    lengths[std::ranges::max(axes, {}, [&](int axis) { return lengths[axis]; })] /= 2;
  }
  OutputGrid grid;
  for (const int axis : axes) grid.push_back(sample_indices(extents[axis], lengths[axis]));
  return grid;
}

double relative_error(const EinsumProblem& problem) {
  if (problem.dtype == Element::F64) return 1e-13;
  if (problem.dtype == Element::F32) return 1e-5;
  const double pairs = problem.round_intermediates ? static_cast<double>(problem.inputs.size() - 1) : 0;
  return std::max(1e-4, pairs * float_format(problem.dtype).unit_roundoff() / 2);
}

/// Calls `visit` with the offset of each element, in elements.
template <class Visit>
void for_each_element(const Tensor& tensor, Visit visit, std::size_t axis = 0, std::int64_t offset = 0) {
  if (axis == tensor.shape.size()) return visit(offset);
  for (std::int64_t i = 0; i < tensor.shape[axis]; ++i) {
    for_each_element(tensor, visit, axis + 1, offset + i * tensor.strides[axis]);
  }
}

/// All ones is an integer like any other, but no float result: a GPU's own NaN has a clear sign bit.
std::string check_coverage(const Tensor& out, ByteView output) {
  const std::int64_t width = out.element_bytes();
  const bool floats = is_float(out.element);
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
  if (is_float(problem.dtype)) {
    relative_error_ = relative_error(problem);
    floats_ = contract_floats(problem, sizes, operands, grid_);
  } else {
    integers_ = contract_integers(problem, sizes, operands, grid_);
  }
}

EinsumReference::EinsumReference(const EinsumProblem& problem, const Sizes& sizes, std::int64_t budget,
                                 const std::function<Exact(const std::vector<std::int64_t>& place)>& result)
    : out_(tensors_at(problem, sizes).back()), relative_error_(kFormulaError) {
  if (out_.count() == 0) return;
  grid_ = choose_grid(problem, sizes, budget);
  std::int64_t samples = 1;
  for (const std::vector<std::int64_t>& indices : grid_) samples *= std::ssize(indices);
  for (std::int64_t sample = 0; sample < samples; ++sample) floats_.push_back(result(place_of(sample)));
}

std::vector<std::int64_t> EinsumReference::place_of(std::int64_t sample) const {
  std::vector<std::int64_t> place(grid_.size());
  for (std::size_t i = grid_.size(); i-- > 0; sample /= std::ssize(grid_[i])) {
    place[i] = grid_[i][sample % std::ssize(grid_[i])];
  }
  return place;
}

EinsumReference::Comparison EinsumReference::compare(std::int64_t sample, const std::uint8_t* element) const {
  if (!is_float(out_.element)) {
    std::uint64_t found = 0;
    std::uint64_t wanted = 0;
    std::memcpy(&found, element, out_.element_bytes());
    std::memcpy(&wanted, &integers_[sample], out_.element_bytes());
    return found == wanted ? Comparison{0} : Comparison{2, fmt::format("{:#x}, not {:#x}", found, wanted)};
  }
  const FloatFormat format = float_format(out_.element);
  const auto exact = static_cast<double>(floats_[sample].value);
  const auto root = static_cast<double>(std::sqrt(floats_[sample].squares));
  const double bound = 8 * relative_error_ * (root + std::abs(exact)) + format.unit_roundoff() * std::abs(exact) +
                       std::max(format.smallest_step(), 0x1p-100);
  const double found = decode(out_.element, element, 0);
  const double share = share_of_bound(exact, bound, found, out_.element);
  return {share, share <= 1 ? "" : fmt::format("{}, not {} +- {:.2g}", found, exact, bound)};
}

Verdict EinsumReference::judge(ByteView output) const {
  if (std::ssize(output) != out_.bytes()) return {fmt::format("out has {} bytes, not {}", output.size(), out_.bytes())};

  Tally tally;
  for (std::int64_t sample = 0; sample < std::ssize(floats_) + std::ssize(integers_); ++sample) {
    const std::vector<std::int64_t> place = place_of(sample);
    const std::int64_t offset = std::inner_product(place.begin(), place.end(), out_.strides.begin(), std::int64_t{0});
    const Comparison compared = compare(sample, &output[offset * out_.element_bytes()]);
    tally.add(compared.share, [&] { return fmt::format("out[{}] is {}", fmt::join(place, ", "), compared.text); });
  }
  return tally.verdict(check_coverage(out_, output));
}

}  // namespace ptxgen::generator
