// Linears against the reference: on the GPU if there is one, else in the simulator.
#pragma once

#include <cstring>
#include <map>

#include "generator/check/trial.hpp"
#include "tests/devices.hpp"
#include "tests/emitters/support.hpp"

namespace ptxgen::test {

/// Few multiprocessors, so that in the simulator small problems give each block several panels.
inline constexpr int kFewSms = 2;

inline void check(const emitters::Problem& problem, const emitters::Emitted& emitted, const generator::Trial& trial) {
  const generator::Device device = device_for(*emitted.module.target, kFewSms);
  INFO(emitted.module.comment.back(), " on ", emitted.module.target->name, ": ", emitted.variants.back().schedule);
  const generator::Verdict verdict = trial.check(device, device.load(describe(problem), emitted));
  CHECK(verdict.failure == "");
  CHECK(verdict.compared > 0);
}

inline void check_everywhere(const emitters::Problem& problem, const generator::Trial& trial) {
  for (const char* name : {"sm_75", "sm_80", "sm_90a"}) check(problem, emit(problem, target(name)), trial);
}

/// What one launch leaves in y. An operand that `operands` lacks is given y's buffer, which starts as `operands` has
/// it.
inline generator::Bytes y_of(const emitters::Problem& problem, const ptx::Target& card,
                             const generator::Operands& operands) {
  const generator::Device device = device_for(card, kFewSms);
  const generator::LoadedKernel kernel = device.load(describe(problem), emit(problem, card));
  const model::Plan plan = kernel.plan({});
  std::map<std::string, runtime::DeviceMemory> memory;
  std::vector<runtime::Buffer> buffers;
  for (const model::Operand& operand : kernel.kernel().operands) {
    const std::string name = operands.contains(operand.name) ? operand.name : "y";
    auto& own = memory.try_emplace(name, device.context(), plan.operands[buffers.size()].bytes).first->second;
    if (operands.contains(name)) own.upload(std::as_bytes(std::span{operands.at(name)}));
    buffers.push_back(own.buffer());
  }
  const runtime::DeviceMemory workspace{device.context(), static_cast<std::uint64_t>(plan.workspace_bytes)};
  kernel.launch(plan, {.operands = buffers, .workspace = workspace.buffer()});
  generator::Bytes y(buffers.back().bytes);
  memory.at("y").download(std::as_writable_bytes(std::span{y}));
  return y;
}

template <class Word>
void put(generator::Bytes& bytes, std::size_t index, Word value) {
  std::memcpy(&bytes.at(sizeof value * index), &value, sizeof value);
}

}  // namespace ptxgen::test
