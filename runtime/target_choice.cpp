#include "runtime/target_choice.hpp"

#include <algorithm>

#include "runtime/model/fail.hpp"
#include "runtime/model/requirements.hpp"

namespace ptxgen::runtime {
namespace {

using model::fail;

model::Architecture architecture(const model::Code& code) { return model::parse_target(code.target).value(); }

std::string list_targets(const model::Kernel& kernel) {
  std::string text;
  for (const model::Code& code : kernel.code) text += (text.empty() ? "" : ", ") + code.target;
  return text;
}

std::string describe(const DeviceInfo& device) {
  return fmt::format("{} (compute capability {}.{}, {} bytes of shared memory)", device.name, device.capability / 10,
                     device.capability % 10, device.max_shared_bytes);
}

[[noreturn]] void refuse_device(const model::Kernel& kernel, const DeviceInfo& device, std::string_view forced) {
  const std::string card = describe(device);
  if (!forced.empty()) fail(Status::NoTarget, "{} cannot run the {} code of kernel '{}'", card, forced, kernel.name);
  fail(Status::NoTarget, "{} cannot run kernel '{}', which was generated for {}; add a target up to sm_{} to the spec",
       card, kernel.name, list_targets(kernel), device.capability);
}

}  // namespace

const model::Code& choose_code(const model::Kernel& kernel, const DeviceInfo& device, std::string_view forced) {
  if (!forced.empty() && std::ranges::count(kernel.code, forced, &model::Code::target) == 0) {
    fail(Status::NotFound, "kernel '{}' was generated for {}, not for {}", kernel.name, list_targets(kernel), forced);
  }
  const model::Code* best = nullptr;
  int oldest_driver = 0;  // That would do for code which the device itself can run.
  for (const model::Code& code : kernel.code) {
    if (!forced.empty() && code.target != forced) continue;
    if (!architecture(code).runs_on(device.capability) || most_shared_bytes(code) > device.max_shared_bytes) continue;
    const int needed = model::cuda_version_for_ptx(code.ptx_version);
    oldest_driver = oldest_driver == 0 ? needed : std::min(oldest_driver, needed);
    if (needed <= device.driver_version && (!best || architecture(code) > architecture(*best))) best = &code;
  }
  if (best) return *best;
  if (oldest_driver == 0) refuse_device(kernel, device, forced);
  fail(Status::DriverTooOld,
       "kernel '{}' needs a driver for CUDA {}, but the installed one supports {}; upgrade it, or add an older target "
       "to the spec",
       kernel.name, cuda_version_text(oldest_driver), cuda_version_text(device.driver_version));
}

const KnownTarget& best_target(const DeviceInfo& device) {
  const auto best = std::find_if(kKnownTargets.rbegin(), kKnownTargets.rend(), [&](const KnownTarget& target) {
    return model::parse_target(target.name).value().runs_on(device.capability) &&
           target.shared_bytes <= device.max_shared_bytes &&
           model::cuda_version_for_ptx(target.ptx_version) <= device.driver_version;
  });
  if (best != kKnownTargets.rend()) return *best;
  fail(Status::NoTarget, "{} can run no target; the oldest is {}", describe(device), kKnownTargets.front().name);
}

}  // namespace ptxgen::runtime
