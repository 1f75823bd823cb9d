// The simulated GPU's one operation.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "ir/sim/fault.hpp"
#include "ir/sim/global_memory.hpp"
#include "ir/sim/program.hpp"

namespace ptxgen::sim {

using Coordinates = std::array<std::uint32_t, 3>;

struct LaunchShape {
  Coordinates grid{1, 1, 1};
  std::uint32_t shared_bytes = 0;
  bool programmatic = false;  ///< On a GPU it could start before earlier launches have finished.
};

/// Runs a grid to its end, a cluster at a time, with the `launch_words` of each parameter. Throws a Fault that names
/// the entry, line, block and thread.
void launch(const Program& program, const LaunchShape& shape, std::span<const std::uint64_t> parameters,
            GlobalMemory& memory);

}  // namespace ptxgen::sim
