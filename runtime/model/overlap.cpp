// Two elements coincide if a difference d of their indices, not all zero, has sum(d[i] * stride[i]) = 0. The search
// picks d from the longest stride down, and tries only values that the shorter strides can still undo. Where each
// stride steps over all the shorter ones, as in any permuted or padded array, that leaves nothing but 0.
#include "runtime/model/overlap.hpp"

#include <algorithm>
#include <utility>
#include <vector>

namespace ptxgen::model {
namespace {

using Wide = __int128;

constexpr int kMostSteps = 1 << 20;

struct Dimension {
  std::int64_t stride;
  std::int64_t last;  ///< The highest index.
  Wide below = 0;     ///< How far the dimensions before it reach.
};

Wide floor_div(Wide a, Wide b) { return a / b - (a % b < 0 ? 1 : 0); }

Overlap search(std::span<const Dimension> dimensions, Wide offset, bool moved, int& steps) {
  if (moved && offset == 0) return Overlap::Found;
  if (dimensions.empty()) return Overlap::None;
  const auto [stride, last, below] = dimensions.back();
  // -d is a solution whenever d is, so the first move may as well be forward.
  const Wide lowest = std::max<Wide>(moved ? -last : 0, -floor_div(below + offset, stride));
  const Wide highest = std::min<Wide>(last, floor_div(below - offset, stride));
  for (Wide d = lowest; d <= highest; ++d) {
    if (++steps > kMostSteps) return Overlap::Undecided;
    const Overlap found = search(dimensions.first(dimensions.size() - 1), offset + d * stride, moved || d != 0, steps);
    if (found != Overlap::None) return found;
  }
  return Overlap::None;
}

}  // namespace

Overlap self_overlap(std::span<const std::int64_t> shape, std::span<const std::int64_t> strides) {
  if (std::ranges::count(shape, 0) != 0) return Overlap::None;
  std::vector<Dimension> dimensions(shape.size());
  for (std::size_t i = 0; i < shape.size(); ++i) dimensions[i] = {strides[i], shape[i] - 1};
  std::ranges::sort(dimensions, {}, [](const Dimension& each) { return std::pair{each.stride, each.last}; });
  Wide reach = 0;
  for (Dimension& dimension : dimensions) {
    dimension.below = reach;
    reach += Wide{dimension.stride} * dimension.last;
  }
  int steps = 0;
  return search(dimensions, 0, false, steps);
}

}  // namespace ptxgen::model
