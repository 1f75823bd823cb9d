#pragma once

#include <array>
#include <string_view>

#include "runtime/context.hpp"
#include "runtime/model/manifest.hpp"

namespace ptxgen::runtime {

/// The kernel's code for the newest target that both the device and its driver can run, or for `forced` if that is not
/// empty. Throws NoTarget or DriverTooOld, and NotFound if the kernel was not generated for `forced`.
const model::Code& choose_code(const model::Kernel& kernel, const DeviceInfo& device, std::string_view forced = {});

/// A target that a spec can name, with the most that its code asks of a driver and a device.
struct KnownTarget {
  const char* name;
  int ptx_version;
  int shared_bytes;
};

/// The generator's, which the runtime does not link. The better come later.
inline constexpr auto kKnownTargets = std::to_array<KnownTarget>({
    {"sm_75", 70, 64 << 10},
    {"sm_80", 71, 99 << 10},
    {"sm_86", 71, 99 << 10},
    {"sm_89", 84, 99 << 10},
    {"sm_90", 86, 99 << 10},
    {"sm_90a", 81, 227 << 10},
    {"sm_100", 86, 99 << 10},
    {"sm_120", 87, 99 << 10},
    {"sm_120a", 87, 99 << 10},
});

/// The best whose code the device and its driver can run, whatever the kernel. Throws NoTarget.
const KnownTarget& best_target(const DeviceInfo& device);

}  // namespace ptxgen::runtime
