// The way through the runtime:
//
//   const Context context = Context::primary(Driver::system());
//   const Bundle bundle = Bundle::open(folder);
//   const PreparedKernel up(context, bundle, "up");
//   const Bank bank = Bank::admit(context, up.kernel(), values, codes, scales);
//   up.launch(up.plan(values), {.operands = buffers, .bank = &bank});
//   context.synchronize();
#pragma once

#include <string_view>
#include <vector>

#include "runtime/binding.hpp"
#include "runtime/bundle.hpp"
#include "runtime/context.hpp"
#include "runtime/model/plan.hpp"
#include "runtime/module.hpp"

namespace ptxgen::runtime {

/// A kernel with every variant loaded into one context. Immutable, so any thread may launch it. It must outlive the
/// graphs that its launches are captured into.
class PreparedKernel {
 public:
  /// An empty `target` picks the best that the device can run.
  PreparedKernel(Context context, Bundle bundle, std::string_view name, std::string_view target = {});

  const Context& context() const { return context_; }
  const DeviceInfo& device() const { return device_; }
  const model::Kernel& kernel() const { return kernel_; }
  const model::Code& code() const { return code_; }

  model::Plan plan(model::Values values) const;

  /// Checks everything, then enqueues the steps of a plan of this kernel's. It allocates nothing, loads nothing and
  /// never waits, so it can be captured.
  void launch(const model::Plan& plan, const Launch& launch) const;

 private:
  bool may_overlap_launches(const Binding& binding, cu::Stream stream) const;

  Context context_;
  Bundle bundle_;
  const model::Kernel& kernel_;
  DeviceInfo device_;
  const model::Code& code_;
  Module module_;
  std::vector<std::vector<cu::Function>> functions_;  ///< By variant, then by step.
};

}  // namespace ptxgen::runtime
