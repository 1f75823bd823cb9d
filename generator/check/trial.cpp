#include "generator/check/trial.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include <fmt/format.h>

#include "generator/check/coverage.hpp"
#include "generator/check/relay.hpp"
#include "ir/sim/driver/driver.hpp"

namespace ptxgen::generator {
namespace {

using model::OperandRole;

/// Device memory between two runs of poison, which spoils a result that reads it and shows a write. The simulator
/// also refuses any access to them.
class GuardedBuffer {
 public:
  GuardedBuffer(const Device& device, std::string name, ByteView contents, std::uint64_t alignment)
      : name_(std::move(name)),
        offset_(kGuardBytes + alignment),
        bytes_(contents.size()),
        memory_(device.context(), offset_ + bytes_ + kGuardBytes) {
    memory_.upload(std::as_bytes(contents), offset_);
    for (const auto [offset, bytes] : guards()) {
      memory_.upload(std::vector(bytes, std::byte{kPoison}), offset);
      if (device.is_simulated()) sim::forbid_kernel_access(memory_.buffer().address + offset, bytes);
    }
  }

  const std::string& name() const { return name_; }
  runtime::Buffer buffer() const { return {memory_.buffer().address + offset_, bytes_}; }
  Bytes contents() const { return download({offset_, bytes_}); }

  bool guards_are_intact() const {
    return std::ranges::all_of(guards(), [&](Span guard) { return download(guard) == Bytes(guard.bytes, kPoison); });
  }

 private:
  static constexpr std::uint64_t kGuardBytes = 4096;

  struct Span {
    std::uint64_t offset;
    std::uint64_t bytes;
  };

  std::array<Span, 2> guards() const { return {{{0, offset_}, {offset_ + bytes_, kGuardBytes}}}; }

  Bytes download(Span span) const {
    Bytes bytes(span.bytes);
    memory_.download(std::as_writable_bytes(std::span{bytes}), span.offset);
    return bytes;
  }

  std::string name_;
  std::uint64_t offset_;
  std::uint64_t bytes_;
  runtime::DeviceMemory memory_;
};

/// Gives the simulator's words for a check that `work` failed, or nothing.
template <class Work>
std::string fault_in(const Device& device, Work work) {
  try {
    work();
    device.context().synchronize();
    return {};
  } catch (const model::Error&) {
    std::string fault = device.is_simulated() ? sim::last_fault() : "";
    if (fault.empty()) throw;
    sim::clear_fault();
    return fault;
  }
}

}  // namespace

Trial::Trial(const emitters::Problem& problem, const Sizes& sizes, std::uint64_t seed)
    : Trial(problem, sizes, seeded_operands(problem, sizes, seed)) {}

Trial::Trial(const emitters::Problem& problem, Sizes sizes, Operands operands)
    : sizes_(std::move(sizes)), operands_(std::move(operands)), reference_(problem, sizes_, operands_) {}

Verdict Trial::check(const Device& device, const LoadedKernel& kernel) const {
  const std::vector<model::Operand>& operands = kernel.kernel().operands;
  const model::Plan plan = kernel.plan(values_of(kernel.kernel().variables, sizes_));
  const bool overlaps = std::ranges::any_of(kernel.code().variants[plan.variant].steps, &model::Step::dependent_launch);

  std::vector<GuardedBuffer> guarded;
  std::vector<runtime::Buffer> buffers;
  std::vector<Relay> relays;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const model::Operand& operand = operands[i];
    const bool relayed = overlaps && operand.role == OperandRole::Input;
    if (relayed || operand.role == OperandRole::Output) {
      guarded.emplace_back(device, operand.name, Bytes(plan.operands[i].bytes, kPoison), operand.alignment);
    } else {
      guarded.emplace_back(device, operand.name, operands_.at(operand.name), operand.alignment);
    }
    buffers.push_back(guarded.back().buffer());
    if (relayed)
      relays.emplace_back(device, *ptx::find_target(kernel.code().target), operands_.at(operand.name), buffers[i]);
  }
  guarded.emplace_back(device, "the workspace", Bytes(plan.workspace_bytes, kPoison),
                       runtime::Binding::kWorkspaceAlignment);

  const std::string fault = fault_in(device, [&] {
    for (const Relay& relay : relays) relay.launch();
    kernel.launch(plan, {.operands = buffers, .constant_weights = true, .workspace = guarded.back().buffer()});
  });
  if (!fault.empty()) return {fault};
  for (const GuardedBuffer& buffer : guarded) {
    if (!buffer.guards_are_intact()) return {fmt::format("bytes beside {} were written", buffer.name())};
  }
  return reference_.judge(std::ranges::find(guarded, "y", &GuardedBuffer::name)->contents());
}

}  // namespace ptxgen::generator
