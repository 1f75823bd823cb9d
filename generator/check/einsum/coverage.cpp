#include "generator/check/einsum/coverage.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <set>

#include "generator/check/einsum/contraction.hpp"

namespace ptxgen::generator {
namespace {

using emitters::EinsumOperand;
using emitters::EinsumProblem;
using model::Variable;

constexpr std::int64_t kAligned = 16;
constexpr std::int64_t kLong = 4096;
constexpr double kSpareElements = 1 << 23;
/// About as many sizes as are chosen, which share the budget.
constexpr double kShares = 32;

enum class Parity : std::uint8_t { Odd, Aligned };
enum class Arrangement : std::uint8_t { Dense, ColumnMajor, PaddedAligned, PaddedOdd, Negative };

constexpr std::array kArrangements{Arrangement::Dense, Arrangement::ColumnMajor, Arrangement::PaddedAligned,
                                   Arrangement::PaddedOdd, Arrangement::Negative};

/// A value in range that is near `wanted`, and has that parity if it can.
std::int64_t near(const Variable& extent, std::int64_t wanted, Parity parity) {
  const std::int64_t aligned = std::lcm(extent.multiple_of, kAligned);
  wanted = std::min(wanted, extent.max);
  if (parity == Parity::Aligned && aligned <= wanted) return wanted / aligned * aligned;
  const std::int64_t steps = std::max<std::int64_t>(wanted / extent.multiple_of, 1);
  return (steps - (steps + 1) % 2) * extent.multiple_of;
}

std::vector<std::int64_t> arrange(const std::vector<std::int64_t>& shape, Arrangement arrangement) {
  std::vector<std::int64_t> strides(shape.size());
  std::int64_t next = 1;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    const std::size_t axis = arrangement == Arrangement::ColumnMajor ? i : shape.size() - 1 - i;
    strides[axis] = arrangement == Arrangement::Negative && i % 2 == 0 ? -next : next;
    next *= shape[axis];
    if (i == 0 && arrangement == Arrangement::PaddedAligned) next += kAligned - next % kAligned;
    if (i == 0 && arrangement == Arrangement::PaddedOdd) next += 1 + next % 2;
  }
  return strides;
}

class SizeChooser {
 public:
  SizeChooser(const EinsumProblem& problem, double products) : problem_(problem) {
    for (const auto& [range, typical, is_guessed] : problem.variables) {
      if (!is_named_extent(range)) continue;
      extents_.push_back(range);
      has_guesses_ |= is_guessed;
      least_[range.name] = range.multiple_of;
    }
    most_products_ = products / kShares + contraction_cost(problem, extents_at(problem, least_));
    most_elements_ = kSpareElements + elements(least_);
  }

  std::vector<Sizes> choose() {
    add(least_, Arrangement::Dense);
    for (const Parity parity : {Parity::Odd, Parity::Aligned}) {
      const Sizes base = short_extents(parity);
      for (const Arrangement arrangement : kArrangements) add(base, arrangement);
      if (has_guesses_) add_doublings(parity);
      for (const Variable& extent : extents_) {
        Sizes sizes = base;
        sizes[extent.name] = near(extent, 2 * kLong, parity);
        add(afford(sizes, parity), Arrangement::Dense);
        sizes[extent.name] = 0;
        if (parity == Parity::Odd) add(sizes, Arrangement::Dense);
      }
    }
    return {chosen_.begin(), chosen_.end()};
  }

 private:
  /// Without typical extents, a kernel may have a variant for each order of magnitude.
  void add_doublings(Parity parity) {
    for (std::int64_t wanted = 64; wanted <= kLong; wanted *= 2) {
      Sizes sizes;
      for (const Variable& extent : extents_) sizes[extent.name] = near(extent, wanted, parity);
      if (afford(sizes, parity) != sizes) return;
      add(sizes, Arrangement::Dense);
    }
  }

  /// They differ, so that a kernel which confuses two of them fails.
  Sizes short_extents(Parity parity) const {
    constexpr std::array kWanted{37, 19, 51};
    Sizes sizes;
    for (std::size_t i = 0; i < extents_.size(); ++i) {
      sizes[extents_[i].name] = near(extents_[i], kWanted[i % kWanted.size()], parity);
    }
    return afford(sizes, parity);
  }

  /// Roughly what the operands span. It is in floating point, since a candidate may be far too large.
  double elements(const Sizes& sizes) const {
    const std::vector<std::int64_t> extents = extents_at(problem_, sizes);
    const auto of = [&](const EinsumOperand& operand) {
      double count = 1;
      double reach = 0;
      for (std::size_t i = 0; i < operand.axes.size(); ++i) {
        if (operand.axes[i] == EinsumOperand::kBroadcast) continue;
        const auto extent = static_cast<double>(extents[operand.axes[i]]);
        count *= extent;
        if (!operand.strides.empty()) reach += (extent - 1) * std::abs(static_cast<double>(operand.strides[i].value));
      }
      return std::max(count, reach);
    };
    double total = of(problem_.output);
    for (const EinsumOperand& input : problem_.inputs) total += of(input);
    return total;
  }

  /// Halves the longest extent until the work and the memory are within bounds, as they are at the least sizes.
  Sizes afford(Sizes sizes, Parity parity) const {
    while (elements(sizes) > most_elements_ ||
           contraction_cost(problem_, extents_at(problem_, sizes)) > most_products_) {
      const auto steps = [&](const Variable& extent) { return sizes[extent.name] / extent.multiple_of; };
      const Variable& longest = *std::ranges::max_element(extents_, {}, steps);
      sizes[longest.name] = near(longest, sizes[longest.name] / 2, parity);
    }
    return sizes;
  }

  void add(Sizes sizes, Arrangement arrangement) {
    const std::vector<Tensor> tensors = tensors_at(problem_, with_defaults(problem_, sizes));
    for (std::size_t i = 0; i < problem_.operands(); ++i) {
      const EinsumOperand& operand = problem_.operand(i);
      if (!takes_strides_at_launch(operand)) continue;
      const std::vector<std::int64_t> values = arrange(tensors[i].shape, arrangement);
      for (std::size_t j = 0; j < values.size(); ++j) {
        // The output's are positive.
        const Variable& stride = problem_.variables[operand.strides[j].variable].range;
        sizes[stride.name] = stride.min < 0 ? values[j] : std::max(std::abs(values[j]), stride.min);
      }
    }
    chosen_.insert(std::move(sizes));
  }

  const EinsumProblem& problem_;
  std::vector<Variable> extents_;
  bool has_guesses_ = false;
  Sizes least_;
  double most_products_ = 0;
  double most_elements_ = 0;
  std::set<Sizes> chosen_;
};

}  // namespace

std::vector<Sizes> covering_sizes(const EinsumProblem& problem, double products) {
  return SizeChooser{problem, products}.choose();
}

}  // namespace ptxgen::generator
