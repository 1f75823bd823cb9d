#pragma once

#include <string_view>

#include "runtime/context.hpp"
#include "runtime/model/manifest.hpp"

namespace ptxgen::runtime {

/// The kernel's code for the newest target that both the device and its driver can run, or for `forced` if that is not
/// empty. Throws NoTarget or DriverTooOld, and NotFound if the kernel was not generated for `forced`.
const model::Code& choose_code(const model::Kernel& kernel, const DeviceInfo& device, std::string_view forced = {});

}  // namespace ptxgen::runtime
