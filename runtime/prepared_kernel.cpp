#include "runtime/prepared_kernel.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <utility>

#include "runtime/model/fail.hpp"
#include "runtime/target_choice.hpp"

namespace ptxgen::runtime {
namespace {

/// Graphs gained the edges that stand for a dependent launch in CUDA 12.3.
constexpr int kProgrammaticEdgesDriver = 12030;

static_assert(std::endian::native == std::endian::little, "a u32 parameter is read from the front of a 64-bit slot");

}  // namespace

PreparedKernel::PreparedKernel(Context context, Bundle bundle, std::string_view name, std::string_view target)
    : context_(std::move(context)),
      bundle_(std::move(bundle)),
      kernel_(bundle_.find(name)),
      device_(context_.device()),
      code_(choose_code(kernel_, device_, target)),
      module_(context_, code_, bundle_.ptx(code_)) {
  // The limit on shared memory belongs to the function, which several steps may share.
  std::map<std::string_view, int> shared_bytes;
  for (const model::Variant& variant : code_.variants) {
    for (const model::Step& step : variant.steps) {
      shared_bytes[step.entry] = std::max(shared_bytes[step.entry], step.shared_bytes);
    }
  }
  for (const model::Variant& variant : code_.variants) {
    auto& functions = functions_.emplace_back();
    for (const model::Step& step : variant.steps) {
      functions.push_back(module_.function(step.entry, shared_bytes[step.entry]));
    }
  }
}

model::Plan PreparedKernel::plan(model::Values values) const {
  return model::make_plan(kernel_, code_, values, device_.sm_count);
}

bool PreparedKernel::may_overlap_launches(const Binding& binding, cu::Stream stream) const {
  return binding.weights_are_constant() &&
         (device_.driver_version >= kProgrammaticEdgesDriver || !context_.is_capturing(stream));
}

void PreparedKernel::launch(const model::Plan& plan, const Launch& launch) const {
  const Binding binding(context_, kernel_, plan, launch);
  const Driver& driver = context_.driver();
  const ContextScope current(context_);
  const bool overlap = may_overlap_launches(binding, launch.stream);

  std::array<std::uint64_t, model::kMaxArguments> slots;
  std::array<void*, model::kMaxArguments> parameters;
  for (const model::PlannedStep& planned : plan.steps) {
    const model::Step& step = code_.variants.at(plan.variant).steps.at(planned.index);
    for (std::size_t i = 0; i < step.arguments.size(); ++i) {
      slots[i] = binding.parameter(step.arguments[i], planned.arguments.at(i));
      parameters[i] = &slots[i];
    }
    cu::LaunchAttribute dependent{cu::kLaunchProgrammaticSerialization, {1}};
    const cu::LaunchConfig config{.grid = planned.grid,
                                  .block = std::bit_cast<std::array<unsigned, 3>>(step.block),
                                  .shared_bytes = static_cast<unsigned>(step.shared_bytes),
                                  .stream = launch.stream,
                                  .attributes = &dependent,
                                  .attribute_count = step.dependent_launch && overlap ? 1U : 0U};
    const cu::Result result =
        driver.cuLaunchKernelEx(&config, functions_[plan.variant][planned.index], parameters.data(), nullptr);
    if (result != cu::kSuccess) driver.check(result, fmt::format("launch '{}'", step.entry));
  }
}

}  // namespace ptxgen::runtime
