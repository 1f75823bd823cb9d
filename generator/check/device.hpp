#pragma once

#include <cstdint>
#include <string>

#include "emitters/operations.hpp"
#include "runtime/prepared_kernel.hpp"

namespace ptxgen::generator {

enum class DeviceKind : std::uint8_t {
  Auto,  ///< The GPU if there is one, else the simulator.
  Cuda,
  Sim,
};

using LoadedKernel = runtime::PreparedKernel;

/// The first GPU, or the simulator, behind the same driver API.
class Device {
 public:
  static constexpr int kSimulatedSmCount = 132;

  /// Throws model::Error with NoDriver or NoDevice if a GPU is demanded and there is none.
  explicit Device(DeviceKind kind, int simulated_sm_count = kSimulatedSmCount);

  bool is_simulated() const;
  std::string name() const;
  const runtime::Context& context() const { return context_; }

  /// The simulator runs every target.
  bool can_run(const ptx::Target& target) const;

  /// Prints the module and loads that text through the runtime. `kernel` is as emitters::describe gives it.
  /// The simulator becomes a card of the module's target.
  LoadedKernel load(model::Kernel kernel, const emitters::Emitted& emitted) const;

 private:
  runtime::Context context_;
  int simulated_sm_count_;
};

}  // namespace ptxgen::generator
