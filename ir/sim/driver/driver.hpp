// The CUDA driver API on the simulated GPU, for programs that link it in. Everything here is thread-safe.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace ptxgen::sim {

/// What `dlsym` would find in libcuda.so.1 under an exact, versioned name such as "cuMemAlloc_v2", or null.
void* driver_symbol(const char* name);

/// Chooses the card that is simulated, from now on; contexts and memory stay as they are. The capability is
/// 10 * major + minor. The default is 90 with 132 SMs.
void configure_device(int compute_capability, int sm_count);

/// Sets how many such cards there are. The default is one.
void configure_device_count(int count);

/// Puts part of an allocation out of bounds for kernels until it is freed; copies and fills still reach it. This keeps
/// the bounds check exact for an operand with guard bytes around it. Throws std::runtime_error for other addresses.
void forbid_kernel_access(std::uint64_t address, std::uint64_t bytes);

/// What has been created and not yet freed, in all contexts. Compare two counts to find a leak.
struct LiveObjects {
  std::size_t allocations = 0;
  std::size_t modules = 0;
  std::size_t graphs = 0;  ///< Executables included.
  std::size_t user_objects = 0;

  bool operator==(const LiveObjects&) const = default;
};

LiveObjects live_objects();

/// The text of the last check that failed, or nothing. As on a GPU, a kernel's failure is sticky: every later call in
/// its context returns the same error, and `cuGetErrorString` gives this text for it.
std::string last_fault();

/// Forgets the last fault and makes the contexts that it ruined usable again.
void clear_fault();

}  // namespace ptxgen::sim
