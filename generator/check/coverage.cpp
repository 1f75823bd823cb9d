#include "generator/check/coverage.hpp"

#include <algorithm>
#include <set>
#include <tuple>

namespace ptxgen::generator {
namespace {

using model::Variable;
using Choice = std::optional<std::size_t>;

/// A guard on a remainder flips often, so this many of a variable's first values are all tried.
constexpr std::int64_t kDenseSteps = 300;
constexpr std::int64_t kSpareBytesForEdges = std::int64_t{4} << 30;
constexpr std::int64_t kSpareBytesForLargest = std::int64_t{256} << 20;

std::int64_t round_down(const Variable& variable, std::int64_t value) { return value - value % variable.multiple_of; }
std::int64_t least(const Variable& variable) { return round_down(variable, variable.min + variable.multiple_of - 1); }
std::int64_t largest(const Variable& variable) { return round_down(variable, variable.max); }

/// Cheap, yet no multiple of a tile, and past the first block of scales.
std::int64_t awkward(const Variable& variable) {
  const std::int64_t value = variable.name == "m" ? 3 : variable.multiple_of == 1 ? 133 : 3 * variable.multiple_of;
  return std::clamp(value, least(variable), largest(variable));
}

Sizes with(Sizes sizes, const Variable& variable, std::int64_t value) {
  sizes[variable.name] = value;
  return sizes;
}

/// Walks along each variable from a start, and on from wherever it meets a new variant.
class EdgeSearch {
 public:
  EdgeSearch(std::span<const Variable> variables, std::span<const model::Variant> variants)
      : variables_(variables), variants_(variants) {}

  void explore(const Sizes& start) {
    if (!explored_.insert(choice(start)).second) return;
    for (const Variable& variable : variables_) {
      for (const Sizes& side : new_edges(start, variable)) {
        sides_.push_back(side);
        explore(side);
      }
    }
  }

  const std::vector<Sizes>& sides() const { return sides_; }

 private:
  Choice choice(const Sizes& sizes) const { return variant_at(variables_, variants_, sizes); }

  std::vector<Sizes> new_edges(const Sizes& start, const Variable& variable) {
    const auto choice_at = [&](std::int64_t value) { return choice(with(start, variable, value)); };
    const std::int64_t step = variable.multiple_of;
    std::vector<Sizes> sides;
    for (std::int64_t low = least(variable), high = 0; low < largest(variable); low = high) {
      high = std::min(low < kDenseSteps * step ? low + step : 2 * low, largest(variable));
      const Choice before = choice_at(low);
      if (before == choice_at(high)) continue;
      while (high - low > step) {
        const std::int64_t middle = round_down(variable, low + (high - low) / 2);
        (choice_at(middle) == before ? low : high) = middle;
      }
      if (!edges_.emplace(variable.name, before, choice_at(high)).second) continue;
      sides.push_back(with(start, variable, low));
      sides.push_back(with(start, variable, high));
    }
    return sides;
  }

  std::span<const Variable> variables_;
  std::span<const model::Variant> variants_;
  std::set<Choice> explored_;
  std::set<std::tuple<std::string, Choice, Choice>> edges_;
  std::vector<Sizes> sides_;
};

}  // namespace

Choice variant_at(std::span<const Variable> variables, std::span<const model::Variant> variants, const Sizes& sizes) {
  const std::vector<std::int64_t> values = values_of(variables, sizes);
  for (std::size_t i = 0; i < variants.size(); ++i) {
    if (variants[i].guard.evaluate({variables, values}) != 0) return i;
  }
  return std::nullopt;
}

std::vector<Sizes> sizes_at_edges(std::span<const Variable> variables, std::span<const model::Variant> variants,
                                  double products, const std::function<Effort(const Sizes&)>& effort) {
  Sizes small;
  Sizes full;
  for (const Variable& variable : variables) {
    small[variable.name] = awkward(variable);
    full[variable.name] = largest(variable);
  }
  const auto extra_bytes = [&](const Sizes& sizes) { return effort(sizes).bytes - effort(small).bytes; };

  std::set<Sizes> chosen{small};
  EdgeSearch search{variables, variants};
  search.explore(small);
  search.explore(full);
  for (const Sizes& side : search.sides()) {
    if (extra_bytes(side) <= kSpareBytesForEdges) chosen.insert(side);
  }
  for (const Variable& variable : variables) {
    chosen.insert(with(small, variable, least(variable)));
    for (std::int64_t value = largest(variable); value > awkward(variable); value = round_down(variable, value / 2)) {
      const Sizes sizes = with(small, variable, value);
      if (effort(sizes).products > products || extra_bytes(sizes) > kSpareBytesForLargest) continue;
      chosen.insert(sizes);
      break;
    }
  }
  return {chosen.begin(), chosen.end()};
}

std::int64_t largest_up_to(const Variable& variable, std::int64_t limit) {
  return std::max(least(variable), round_down(variable, std::min(variable.max, limit)));
}

}  // namespace ptxgen::generator
