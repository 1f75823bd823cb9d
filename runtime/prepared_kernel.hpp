// The way through the runtime:
//
//   const Context context = Context::primary(Driver::system());
//   const Bundle bundle = Bundle::open(folder);
//   const PreparedKernel up(context, bundle, "up");
//   const Bank bank = Bank::admit(context, up.kernel(), values, {codes, scales});
//   up.launch_at(values, {.operands = buffers, .bank = &bank});
//   context.synchronize();
#pragma once

#include <string_view>
#include <vector>

#include "runtime/binding.hpp"
#include "runtime/bundle.hpp"
#include "runtime/context.hpp"
#include "runtime/launch_counters.hpp"
#include "runtime/loaded_code.hpp"
#include "runtime/model/plan.hpp"

namespace ptxgen::runtime {

/// A kernel in one context. Any thread may launch it.
class PreparedKernel {
 public:
  /// An empty `target` picks the best that the device can run. It loads the variants that `rows` need.
  PreparedKernel(Context context, Bundle bundle, std::string_view name, std::string_view target = {}, Rows rows = {},
                 CodeCache cache = CodeCache{});
  ~PreparedKernel();
  PreparedKernel(const PreparedKernel&) = delete;
  PreparedKernel& operator=(const PreparedKernel&) = delete;

  const Context& context() const { return context_; }
  const DeviceInfo& device() const { return device_; }
  const model::Kernel& kernel() const { return kernel_; }
  const model::Code& code() const { return code_; }

  LoadedCode& loaded_code() const { return *loaded_; }

  model::Plan plan(model::Values values) const;

  /// Checks everything, then enqueues the steps of a plan of this kernel's. If its variant is loaded, it allocates
  /// nothing and never waits, so it can be captured. If not, it first loads all variants.
  void launch(const model::Plan& plan, const Launch& launch) const;

  /// The same, with the plan from the process's cache.
  void launch_at(model::Values values, const Launch& launch) const;

 private:
  void enqueue(const model::Plan& plan, std::span<const LoadedCode::Step> steps, const Binding& binding,
               cu::Stream stream, bool overlap) const;

  Context context_;
  Bundle bundle_;
  const model::Kernel& kernel_;
  DeviceInfo device_;
  const model::Code& code_;
  Reach reach_;
  std::unique_ptr<LoadedCode> loaded_;
  std::vector<RouteCounter*> counters_;  ///< By variant.
};

/// Throws Capturing.
[[noreturn]] void refuse_to_load_in_capture(std::string_view kernel);

}  // namespace ptxgen::runtime
