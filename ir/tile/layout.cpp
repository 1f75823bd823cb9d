#include "ir/tile/layout.hpp"

#include <algorithm>
#include <stdexcept>

namespace ptxgen::tile {

Layout::Layout(const std::vector<Mode>& modes) {
  for (const Mode& mode : modes) {
    if (mode.extent == 1) continue;
    if (!modes_.empty() && modes_.back().extent * modes_.back().stride == mode.stride) {
      modes_.back().extent *= mode.extent;
    } else {
      modes_.push_back(mode);
    }
  }
}

int Layout::size() const {
  int size = 1;
  for (const Mode& mode : modes_) size *= mode.extent;
  return size;
}

dsl::U32 Layout::operator()(const dsl::U32& index) const {
  dsl::U32 offset = 0, rest = index;
  for (const Mode& mode : modes_) {
    offset = offset + (&mode == &modes_.back() ? rest : dsl::U32{rest % mode.extent}) * mode.stride;
    rest = rest / mode.extent;
  }
  return offset;
}

Layout Layout::inverse() const {
  std::vector<Mode> inverted;
  for (int covered = 1; covered < size(); covered *= inverted.back().extent) {
    const auto next = std::ranges::find(modes_, covered, &Mode::stride);
    if (next == modes_.end()) throw std::logic_error("only a permutation has an inverse");
    inverted.push_back({next->extent, Layout{std::vector<Mode>{modes_.begin(), next}}.size()});
  }
  return Layout{inverted};
}

}  // namespace ptxgen::tile
