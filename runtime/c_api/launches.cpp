// Loading and launching kernels.
#include "runtime/c_api/boundary.hpp"
#include "runtime/c_api/handles.hpp"

using namespace ptxgen;
using namespace ptxgen::c_api;

const runtime::PreparedKernel& ptxgen_kernel::prepare(ptxgen_stream stream) {
  const auto context = runtime::Context::of(runtime::Driver::system(), stream);
  if (const auto* found = find(context)) return *found;
  if (context.is_capturing(stream)) {
    fail(Status::Capturing,
         "kernel '{}' cannot be loaded during a capture; call ptxgen_kernel_prepare before it begins", model.name);
  }
  runtime::collect_graph_resources();
  // Compiling takes long, so it holds up other threads that need a compile, but no launch in another context.
  const std::lock_guard compiling(compile_mutex_);
  if (const auto* found = find(context)) return *found;
  std::list<runtime::PreparedKernel> fresh;
  fresh.emplace_back(context, bundle_, model.name);
  const std::unique_lock writing(list_mutex_);
  prepared_.splice(prepared_.end(), fresh);
  return prepared_.back();
}

const runtime::PreparedKernel* ptxgen_kernel::find(const runtime::Context& context) {
  const std::shared_lock reading(list_mutex_);
  const auto found = std::ranges::find(prepared_, context, &runtime::PreparedKernel::context);
  return found == prepared_.end() ? nullptr : &*found;
}

ptxgen_status ptxgen_kernel_prepare(ptxgen_kernel* kernel, ptxgen_stream stream) {
  return guarded([&] { required(kernel, "kernel").prepare(stream); });
}

ptxgen_status ptxgen_bundle_prepare(ptxgen_bundle* bundle, ptxgen_stream stream) {
  return guarded([&] {
    for (ptxgen_kernel& kernel : required(bundle, "bundle").kernels) kernel.prepare(stream);
  });
}

ptxgen_status ptxgen_kernel_launch(ptxgen_kernel* kernel, const ptxgen_launch* launch, ptxgen_stream stream) {
  return guarded([&] {
    const ptxgen_launch given = read_struct(launch, "launch");
    if ((given.flags & ~std::uint64_t{PTXGEN_LAUNCH_CONSTANT_WEIGHTS}) != 0) {
      fail(Status::InvalidArgument, "'launch' sets flags that this runtime does not know; upgrade the runtime");
    }
    const auto operands = array(given.operands, given.operand_count, "launch->operands");
    const model::Values values = array(given.values, given.value_count, "launch->values");
    required(kernel, "kernel")
        .prepare(stream)
        .launch_at(values, {.operands = operands,
                            .bank = given.bank ? &given.bank->bank : nullptr,
                            .constant_weights = (given.flags & PTXGEN_LAUNCH_CONSTANT_WEIGHTS) != 0,
                            .workspace = given.workspace,
                            .stream = stream,
                            .scalars = array(given.scalars, given.scalar_count, "launch->scalars")});
  });
}

void ptxgen_collect() { runtime::collect_graph_resources(); }
