#pragma once

#include "generator/check/device.hpp"

namespace ptxgen::test {

/// The GPU if there is one that runs the target, else the simulator, so that no check is passed over.
inline generator::Device device_for(const ptx::Target& target,
                                    int simulated_sm_count = generator::Device::kSimulatedSmCount) {
  generator::Device device{generator::DeviceKind::Auto, simulated_sm_count};
  return device.can_run(target) ? device : generator::Device{generator::DeviceKind::Sim, simulated_sm_count};
}

}  // namespace ptxgen::test
