#pragma once

#include <cstdint>

namespace ptxgen::emitters {

/// A size that is fixed at `max`, or given at launch and at most `max`. Below 2^31.
struct Extent {
  std::int64_t max = 0;
  bool ranged = false;
  int times = 1;  ///< A ranged size is so many times its launch variable.
};

}  // namespace ptxgen::emitters
