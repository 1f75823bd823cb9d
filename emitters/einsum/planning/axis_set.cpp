#include "emitters/einsum/planning/axis_set.hpp"

#include <iterator>

namespace ptxgen::emitters {

AxisSet::AxisSet(std::vector<int> axes) : axes_(std::move(axes)) {
  std::ranges::sort(axes_);
  axes_.erase(std::ranges::unique(axes_).begin(), axes_.end());
}

void AxisSet::insert(int axis) {
  if (!has(axis)) axes_.insert(std::ranges::lower_bound(axes_, axis), axis);
}

AxisSet operator|(const AxisSet& a, const AxisSet& b) {
  AxisSet either;
  either.axes_.reserve(a.size() + b.size());
  std::ranges::set_union(a, b, std::back_inserter(either.axes_));
  return either;
}

AxisSet operator&(AxisSet a, const AxisSet& b) {
  return std::move(a).where([&](int axis) { return b.has(axis); });
}

AxisSet operator-(AxisSet a, const AxisSet& b) {
  return std::move(a).where([&](int axis) { return !b.has(axis); });
}

double volume(const AxisSet& axes, const std::vector<double>& extents) {
  double product = 1;
  for (const int axis : axes) product = std::min(product * extents[axis], kVastVolume);
  return product;
}

}  // namespace ptxgen::emitters
