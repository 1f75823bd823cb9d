// Loading and launching kernels.
#include "runtime/c_api/boundary.hpp"
#include "runtime/c_api/handles.hpp"

using namespace ptxgen;
using namespace ptxgen::c_api;

namespace {

void prepare(std::span<ptxgen_kernel* const> kernels, runtime::Rows rows, ptxgen_stream stream) {
  const runtime::Context context = context_of(stream);
  std::vector<runtime::LoadedCode*> unfinished;
  for (ptxgen_kernel* kernel : kernels) {
    runtime::LoadedCode& code = kernel->in(context).loaded_code();
    if (code.has(rows)) continue;
    if (context.is_capturing(stream)) runtime::refuse_to_load_in_capture(kernel->model.name);
    unfinished.push_back(&code);
  }
  if (unfinished.empty()) return;
  runtime::collect_graph_resources();
  runtime::LoadedCode::load(unfinished, rows);
}

runtime::Scalars scalars_of(const ptxgen_launch& launch) {
  if (!launch.double_scalars) return array(launch.scalars, launch.scalar_count, "launch->scalars");
  if (launch.scalars) fail(Status::InvalidArgument, "'launch' has both 'scalars' and 'double_scalars'; leave one null");
  return array(launch.double_scalars, launch.scalar_count, "launch->double_scalars");
}

std::vector<ptxgen_kernel*> kernels_of(ptxgen_bundle* bundle) {
  std::vector<ptxgen_kernel*> kernels;
  for (ptxgen_kernel& kernel : required(bundle, "bundle").kernels) kernels.push_back(&kernel);
  return kernels;
}

}  // namespace

const runtime::PreparedKernel& ptxgen_kernel::in(const runtime::Context& context) {
  if (const std::shared_lock reading(list_mutex_); const auto* found = find(context)) return *found;
  const std::unique_lock writing(list_mutex_);
  if (const auto* found = find(context)) return *found;
  return prepared_.emplace_back(context, bundle_, model.name, "", std::span<const std::int64_t>{},
                                runtime::CodeCache::of_user());
}

const runtime::PreparedKernel* ptxgen_kernel::find(const runtime::Context& context) {
  const auto found = std::ranges::find(prepared_, context, &runtime::PreparedKernel::context);
  return found == prepared_.end() ? nullptr : &*found;
}

ptxgen_status ptxgen_kernel_prepare(ptxgen_kernel* kernel, ptxgen_stream stream) {
  return guarded([&] { prepare(std::array{&required(kernel, "kernel")}, {}, stream); });
}

ptxgen_status ptxgen_bundle_prepare(ptxgen_bundle* bundle, ptxgen_stream stream) {
  return guarded([&] { prepare(kernels_of(bundle), {}, stream); });
}

ptxgen_status ptxgen_bundle_prepare_rows(ptxgen_bundle* bundle, const int64_t* rows, size_t row_count,
                                         ptxgen_stream stream) {
  return guarded([&] { prepare(kernels_of(bundle), array(rows, row_count, "rows"), stream); });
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
        .in(context_of(stream))
        .launch_at(values, {.operands = operands,
                            .bank = given.bank ? &given.bank->bank : nullptr,
                            .constant_weights = (given.flags & PTXGEN_LAUNCH_CONSTANT_WEIGHTS) != 0,
                            .workspace = given.workspace,
                            .stream = stream,
                            .scalars = scalars_of(given)});
  });
}

void ptxgen_collect() { runtime::collect_graph_resources(); }
