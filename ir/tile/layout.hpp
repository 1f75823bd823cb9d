#pragma once

#include <initializer_list>
#include <vector>

#include "ptxgen/dsl/value.hpp"

namespace ptxgen::tile {

/// A map from an index to an offset. The index is split into digits, lowest first, and each is weighed by its stride.
///
///     Layout{{2, 100}, {3, 1}}    index   0    1   2    3   4    5
///                                 offset  0  100   1  101   2  102
class Layout {
 public:
  struct Mode {
    int extent;
    int stride;

    bool operator==(const Mode&) const = default;
  };

  Layout(std::initializer_list<Mode> modes) : Layout(std::vector<Mode>{modes}) {}
  /// Modes of extent 1 are dropped and those that continue each other are merged, so equal maps compare equal.
  explicit Layout(const std::vector<Mode>& modes);

  /// The number of indices.
  int size() const;

  /// The offset of `index`, which is below `size()`.
  dsl::U32 operator()(const dsl::U32& index) const;

  /// The map from offsets back to indices. Throws std::logic_error unless this one permutes 0 to `size()` - 1.
  Layout inverse() const;

  bool operator==(const Layout&) const = default;

 private:
  std::vector<Mode> modes_;
};

}  // namespace ptxgen::tile
