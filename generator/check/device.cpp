#include "generator/check/device.hpp"

#include <utility>

#include "generator/bundle.hpp"
#include "ir/sim/driver/driver.hpp"
#include "runtime/model/requirements.hpp"

namespace ptxgen::generator {
namespace {

const runtime::Driver& simulated_driver() {
  static const runtime::Driver driver{sim::driver_symbol};
  return driver;
}

runtime::Context open_context(DeviceKind kind) {
  if (kind != DeviceKind::Sim) {
    try {
      return runtime::Context::primary(runtime::Driver::system());
    } catch (const model::Error& error) {
      // A GPU that is there but fails is reported: falling back would hide it.
      const bool no_gpu = error.status() == model::Status::NoDriver || error.status() == model::Status::NoDevice;
      if (kind == DeviceKind::Cuda || !no_gpu) throw;
    }
  }
  return runtime::Context::primary(simulated_driver());
}

}  // namespace

Device::Device(DeviceKind kind, int simulated_sm_count)
    : context_(open_context(kind)), simulated_sm_count_(simulated_sm_count) {}

bool Device::is_simulated() const { return &context_.driver() == &simulated_driver(); }

std::string Device::name() const { return is_simulated() ? "the simulator" : context_.device().name; }

bool Device::can_run(const ptx::Target& target) const {
  if (is_simulated()) return true;
  const runtime::DeviceInfo device = context_.device();
  return model::Architecture{target.sm, target.exact}.runs_on(device.capability) &&
         device.driver_version >= model::cuda_version_for_ptx(target.ptx_version);
}

LoadedKernel Device::load(model::Kernel kernel, const emitters::Emitted& emitted) const {
  if (is_simulated()) sim::configure_device(emitted.module.target->sm, simulated_sm_count_);
  kernel.code.clear();
  BundleFile file = add_code(kernel, emitted);
  const runtime::Bundle bundle{{{kernel}}, {{file.path, std::move(file.contents)}}};
  return {context_, bundle, kernel.name, "", {}, is_simulated() ? runtime::CodeCache{} : runtime::CodeCache::of_user()};
}

}  // namespace ptxgen::generator
