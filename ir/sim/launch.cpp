#include "ir/sim/launch.hpp"

#include "ir/sim/cluster.hpp"

namespace ptxgen::sim {

void launch(const Program& program, const LaunchShape& shape, std::span<const std::uint64_t> parameters,
            GlobalMemory& memory) {
  if (!shape.programmatic) {
    memory.synchronize();
  } else if (!uses(program.entry, ptx::Op::GridWait)) {
    fail(Check::GridDependency, "entry {}: launched as a programmatic dependent, but it has no griddepcontrol.wait",
         std::string_view{program.entry.name});
  }
  Cluster cluster{program, shape, parameters, memory};
  for (std::uint32_t z = 0; z < shape.grid[2]; ++z) {
    for (std::uint32_t y = 0; y < shape.grid[1]; ++y) {
      for (std::uint32_t x = 0; x < shape.grid[0]; x += program.entry.cluster_blocks) cluster.run({x, y, z});
    }
  }
  memory.end_launch();
}

}  // namespace ptxgen::sim
