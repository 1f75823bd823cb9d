// The CUDA driver API on the simulated GPU, for programs that link it in. Everything here is thread-safe.
#pragma once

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

/// The text of the last check that a kernel failed, or nothing. As on a GPU, the failure is sticky: every later call
/// in its context returns the same error, and `cuGetErrorString` gives this text for it.
std::string last_fault();

/// Forgets the last fault and makes the contexts that it ruined usable again.
void clear_fault();

}  // namespace ptxgen::sim
