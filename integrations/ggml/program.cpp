#include "integrations/ggml/program.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <utility>

#include "integrations/ggml/translate/nodes.hpp"

namespace ptxgen::ggml {
namespace {

cuda::Address address_of(const Place& place) {
  return (place.tensor ? cuda::address_of(place.tensor->data) : 0) + place.offset;
}

/// The bytes of tensors that a step writes. It may have a launch for each of thousands of matrices.
class Written {
 public:
  explicit Written(Step& step) {
    for (const Place* const output : step.places(true)) {
      if (!output->tensor) continue;
      cuda::Address& end = ends_[address_of(*output)];
      end = std::max(end, address_of(*output) + output->bytes);
    }
    for (cuda::Address furthest = 0; auto& [start, end] : ends_) furthest = end = std::max(end, furthest);
  }

  bool overlaps(const Place& place) const {
    const auto after = ends_.lower_bound(address_of(place) + place.bytes);
    return place.tensor && after != ends_.begin() && std::prev(after)->second > address_of(place);
  }

 private:
  std::map<cuda::Address, cuda::Address> ends_;  ///< By start, the furthest end of what starts there or before.
};

/// ggml may give an output the memory of an input, which no kernel allows. The step then reads a copy.
void separate_inputs(Step& step) {
  const Written written{step};
  std::vector<Step::Action> copies;
  for (Place* const input : step.places(false)) {
    if (!written.overlaps(*input)) continue;
    const Place copy = step.reserve(input->bytes);
    copies.emplace_back(Copy{copy, std::exchange(*input, copy)});
  }
  step.actions.insert(step.actions.begin(), copies.begin(), copies.end());
}

bool is_in_weights(const Place* place) { return place->tensor && is_weight(place->tensor); }

}  // namespace

Program::Span Program::span_of(const Place& place) { return {address_of(place), place.bytes, !place.tensor}; }

Program::Launch Program::bind(const Call& call, const Kernel& kernel, std::size_t workspace_offset) {
  const ptxgen_kernel_info info = kernel.describe();
  Launch launch{.kernel = kernel, .has_constant_weights = true};
  for (std::size_t i = 0; i < info.operand_count; ++i) {
    const ptxgen_operand_info operand = kernel.operand(i);
    const auto given = std::ranges::find(call.operands, operand.name, &Call::Operand::name);
    if (given == call.operands.end()) throw std::logic_error(fmt::format("nothing is bound to {}", operand.name));
    launch.operands.push_back(span_of(given->place));
    if (operand.role == PTXGEN_ROLE_WEIGHT && !is_in_weights(&given->place)) launch.has_constant_weights = false;
  }
  for (std::size_t i = 0; i < info.variable_count; ++i)
    launch.values.push_back(call.values.at(kernel.variable(i).name));
  launch.workspace = {workspace_offset, kernel.workspace_bytes(launch.values), true};
  return launch;
}

Program::Program(std::vector<Step> steps, Kernels& kernels, const cuda::Stream& stream) {
  std::set<std::string> wanted;
  for (Step& step : steps) {
    separate_inputs(step);
    writes_weights_ |= std::ranges::any_of(step.places(true), is_in_weights);
    for (const Step::Action& action : step.actions) {
      if (const auto* const call = std::get_if<Call>(&action)) wanted.insert(call->text());
    }
  }
  const Kernels::ByKeys provided = kernels.provide(wanted, stream);
  for (const Step& step : steps) {
    scratch_bytes_ = std::max(scratch_bytes_, step.scratch_bytes);
    for (const Step::Action& action : step.actions) {
      if (const auto* const copy = std::get_if<Copy>(&action)) {
        commands_.emplace_back(Transfer{span_of(copy->to), span_of(copy->from)});
      } else if (const auto* const fill = std::get_if<Fill>(&action)) {
        commands_.emplace_back(Filling{span_of(fill->to), fill->value});
      } else {
        const Call& call = std::get<Call>(action);
        Launch launch = bind(call, provided.at(call.text()), step.scratch_bytes);
        scratch_bytes_ = std::max(scratch_bytes_, step.scratch_bytes + launch.workspace.bytes);
        commands_.emplace_back(std::move(launch));
      }
    }
  }
}

void Program::enqueue(const cuda::Stream& stream, cuda::Address scratch) const {
  std::vector<ptxgen_device_buffer> operands;
  for (const auto& command : commands_) {
    if (const auto* const copy = std::get_if<Transfer>(&command)) {
      stream.copy(copy->to.at(scratch).address, copy->from.at(scratch).address, copy->from.bytes);
    } else if (const auto* const fill = std::get_if<Filling>(&command)) {
      stream.fill_words(fill->to.at(scratch).address, std::bit_cast<std::uint32_t>(fill->value), fill->to.bytes / 4);
    } else {
      const auto& launch = std::get<Launch>(command);
      operands.resize(launch.operands.size());
      std::ranges::transform(launch.operands, operands.begin(), [&](const Span& span) { return span.at(scratch); });
      LaunchOptions options{.workspace = launch.workspace.at(scratch)};
      if (launch.has_constant_weights && !writes_weights_) options.flags = PTXGEN_LAUNCH_CONSTANT_WEIGHTS;
      launch.kernel.launch(operands, launch.values, stream.get(), options);
    }
  }
}

void Program::run(const cuda::Stream& stream, cuda::Address scratch) {
  if (std::exchange(last_scratch_, scratch) != scratch || commands_.size() < 2) {
    graph_.reset();
    enqueue(stream, scratch);
  } else {
    if (!graph_) graph_ = stream.capture([&] { enqueue(stream, scratch); });
    stream.launch(graph_);
  }
  // The next program's kernels may read weights before these have finished.
  if (writes_weights_) stream.synchronize();
}

}  // namespace ptxgen::ggml
