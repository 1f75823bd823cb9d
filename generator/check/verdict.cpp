#include "generator/check/verdict.hpp"

#include <cmath>
#include <numeric>
#include <set>

#include <fmt/format.h>

#include "generator/check/codec.hpp"
#include "generator/check/random.hpp"

namespace ptxgen::generator {

Verdict Tally::verdict(const std::string& coverage_failure) const {
  if (wrong_ == 0 || !coverage_failure.empty()) return {coverage_failure, compared_, worst_};
  return {fmt::format("{} of {} wrong; {}", wrong_, compared_, first_wrong_), compared_, worst_};
}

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

double share_of_bound(double exact, double bound, double value, model::Element element) {
  if (std::isnan(exact) || std::isnan(value)) return std::isnan(exact) == std::isnan(value) ? 0 : 2;
  if (std::isinf(value) && is_float(element)) {
    const double toward = std::signbit(value) ? -exact : exact;
    if (toward + bound > float_format(element).largest()) return 0;
  }
  return std::abs(value - exact) / bound;
}

}  // namespace ptxgen::generator
