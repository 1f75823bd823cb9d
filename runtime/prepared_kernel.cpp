#include "runtime/prepared_kernel.hpp"

#include <array>
#include <bit>
#include <utility>

#include "runtime/model/fail.hpp"
#include "runtime/model/requirements.hpp"
#include "runtime/plan_cache.hpp"
#include "runtime/target_choice.hpp"
#include "runtime/tensor_map.hpp"

namespace ptxgen::runtime {
namespace {

static_assert(std::endian::native == std::endian::little, "a 32-bit parameter is read from the front of a 64-bit slot");

void check_can_launch(const Capture& capture, std::string_view kernel) {
  if (capture.state == Capture::State::Implicit) {
    model::fail(Status::Capturing,
                "kernel '{}' cannot use the legacy default stream while a blocking stream is being captured; launch it "
                "on the stream that is captured",
                kernel);
  }
  if (capture.state == Capture::State::Ruined) {
    model::fail(Status::Capturing,
                "kernel '{}' cannot be recorded, since an earlier call invalidated the capture; end it and begin anew",
                kernel);
  }
}

}  // namespace

void refuse_to_load_in_capture(std::string_view kernel) {
  model::fail(Status::Capturing,
              "kernel '{}' cannot be loaded during a capture; call ptxgen_kernel_prepare before it begins", kernel);
}

PreparedKernel::PreparedKernel(Context context, Bundle bundle, std::string_view name, std::string_view target,
                               Rows rows, CodeCache cache)
    : context_(std::move(context)),
      bundle_(std::move(bundle)),
      kernel_(bundle_.find(name)),
      device_(context_.device()),
      code_(choose_code(kernel_, device_, target)),
      reach_(context_.driver(), device_),
      loaded_(std::make_unique<LoadedCode>(context_, bundle_, kernel_, code_, std::move(cache))) {
  check_can_encode(context_.driver(), code_);
  for (const model::Variant& variant : code_.variants)
    counters_.push_back(&LaunchCounters::global().route(variant.route));
  LoadedCode::load(std::array{loaded_.get()}, rows);
}

PreparedKernel::~PreparedKernel() { PlanCache::global().forget(context_, code_); }

model::Plan PreparedKernel::plan(model::Values values) const {
  return model::make_plan(kernel_, code_, values, device_.sm_count);
}

void PreparedKernel::launch_at(model::Values values, const Launch& launch) const {
  const PlanKey key{context_.handle(), context_.id(), &code_, values};
  this->launch(*PlanCache::global().find(key, [this, &values] { return plan(values); }), launch);
}

void PreparedKernel::launch(const model::Plan& plan, const Launch& launch) const {
  if (!loaded_->steps_of(plan.variant)) {
    if (context_.is_capturing(launch.stream)) refuse_to_load_in_capture(kernel_.name);
    collect_graph_resources();
    LoadedCode::load(std::array{loaded_.get()}, {});
  }
  const std::vector<LoadedCode::Step>& steps = *loaded_->steps_of(plan.variant);
  const Binding binding(context_, kernel_, plan, launch);
  const ContextScope current(context_);
  const Capture capture = context_.capture(launch.stream);
  check_can_launch(capture, kernel_.name);
  binding.check_reach(reach_, capture);

  const bool recording = capture.state == Capture::State::Recording;
  if (recording) {
    for (const LoadedCode::Step& step : steps) step.module->hold_in(context_.driver(), capture);
    binding.hold_bank(context_.driver(), capture);
  }
  enqueue(plan, steps, binding, launch.stream,
          binding.weights_are_constant() && (!recording || device_.driver_version >= model::kProgrammaticEdgesDriver));
  counters_[plan.variant]->count(recording);
}

void PreparedKernel::enqueue(const model::Plan& plan, std::span<const LoadedCode::Step> steps, const Binding& binding,
                             cu::Stream stream, bool overlap) const {
  const Driver& driver = context_.driver();
  std::array<std::uint64_t, model::kMaxArguments> slots;
  std::array<void*, model::kMaxArguments> parameters;
  std::array<cu::TensorMap, model::kMaxParameterBytes / model::kTensorMapBytes> maps;
  for (const model::PlannedStep& planned : plan.steps) {
    const model::Step& step = code_.variants.at(plan.variant).steps.at(planned.index);
    for (std::size_t i = 0, mapped = 0; i < step.arguments.size(); ++i) {
      slots[i] = binding.parameter(step.arguments[i], planned.arguments.at(i));
      parameters[i] = &slots[i];
      if (const auto& map = step.arguments[i].tensor_map) {
        encode_tensor_map(driver, *map, planned.tensors.at(mapped), slots[i], maps[mapped]);
        parameters[i] = &maps[mapped++];
      }
    }
    cu::LaunchAttribute dependent{cu::kLaunchProgrammaticSerialization, {1}};
    const cu::LaunchConfig config{.grid = planned.grid,
                                  .block = std::bit_cast<std::array<unsigned, 3>>(step.block),
                                  .shared_bytes = static_cast<unsigned>(step.shared_bytes),
                                  .stream = stream,
                                  .attributes = &dependent,
                                  .attribute_count = step.dependent_launch && overlap ? 1U : 0U};
    const cu::Result result =
        driver.cuLaunchKernelEx(&config, steps[planned.index].function, parameters.data(), nullptr);
    if (result != cu::kSuccess) driver.check(result, fmt::format("launch '{}'", step.entry));
  }
}

}  // namespace ptxgen::runtime
