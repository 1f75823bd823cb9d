#pragma once

#include <algorithm>
#include <vector>

namespace ptxgen::emitters {

/// Numbers of a problem's axes, in ascending order. A problem may have thousands, and one tensor few.
class AxisSet {
 public:
  AxisSet() = default;
  explicit AxisSet(std::vector<int> axes);

  auto begin() const { return axes_.begin(); }
  auto end() const { return axes_.end(); }
  bool empty() const { return axes_.empty(); }
  std::size_t size() const { return axes_.size(); }

  bool has(int axis) const { return std::ranges::binary_search(axes_, axis); }
  bool includes(const AxisSet& other) const { return std::ranges::includes(axes_, other.axes_); }
  void insert(int axis);

  template <class Predicate>
  AxisSet where(Predicate holds) && {
    std::erase_if(axes_, [&](int axis) { return !holds(axis); });
    return std::move(*this);
  }

  bool operator==(const AxisSet&) const = default;
  friend AxisSet operator|(const AxisSet& a, const AxisSet& b);
  friend AxisSet operator&(AxisSet a, const AxisSet& b);
  friend AxisSet operator-(AxisSet a, const AxisSet& b);

 private:
  std::vector<int> axes_;
};

/// Volumes stop here, so that the product of two is finite.
inline constexpr double kVastVolume = 1e150;

/// The number of points that the axes span.
double volume(const AxisSet& axes, const std::vector<double>& extents);

}  // namespace ptxgen::emitters
