#include "generator/check/trial.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include <fmt/format.h>

#include "generator/check/coverage.hpp"
#include "generator/check/relay.hpp"
#include "ir/sim/driver/driver.hpp"
#include "runtime/model/requirements.hpp"

namespace ptxgen::generator {
namespace {

using model::OperandRole;

/// Device memory between two runs of poison, which spoils a result that reads it and shows a write. The simulator
/// also refuses any access to them.
class GuardedBuffer {
 public:
  GuardedBuffer(const Device& device, const runtime::Allocator& fenced, std::string name, ByteView contents,
                std::uint64_t alignment, std::uint64_t origin = 0)
      : name_(std::move(name)),
        origin_(origin),
        bytes_(contents.size()),
        memory_(device.context(), (bytes_ + 3 * alignment) / kGuardBytes * kGuardBytes + 3 * kGuardBytes, 1, fenced),
        offset_(fenced.allocate ? (memory_.buffer().bytes - bytes_ + origin) / alignment * alignment - origin
                                : kGuardBytes + alignment + -origin % (2 * alignment)) {
    memory_.upload(std::as_bytes(contents), offset_);
    for (const auto [offset, bytes] : guards()) {
      memory_.upload(std::vector(bytes, std::byte{kPoison}), offset);
      if (device.is_simulated()) sim::forbid_kernel_access(memory_.buffer().address + offset, bytes);
    }
  }

  const std::string& name() const { return name_; }
  runtime::Buffer whole() const { return {memory_.buffer().address + offset_, bytes_}; }
  runtime::Buffer buffer() const { return {whole().address + origin_, bytes_}; }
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

  std::array<Span, 2> guards() const {
    return {{{0, offset_}, {offset_ + bytes_, memory_.buffer().bytes - offset_ - bytes_}}};
  }

  Bytes download(Span span) const {
    Bytes bytes(span.bytes);
    memory_.download(std::as_writable_bytes(std::span{bytes}), span.offset);
    return bytes;
  }

  std::string name_;
  std::uint64_t origin_;  ///< From the first byte to element [0, ..., 0], which is what must be aligned.
  std::uint64_t bytes_;
  runtime::DeviceMemory memory_;
  std::uint64_t offset_;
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

/// A kernel overlaps only the one just before it, so one input is enough. The relay moves 16-bit words.
std::optional<std::size_t> input_to_relay(const LoadedKernel& kernel, const model::Plan& plan) {
  if (std::ranges::none_of(kernel.code().variants[plan.variant].steps, &model::Step::dependent_launch))
    return std::nullopt;
  for (std::size_t i = plan.operands.size(); i-- > 0;) {
    const model::Operand& operand = kernel.kernel().operands[i];
    const model::Layout& layout = plan.operands[i];
    const bool in_words = (operand.alignment | layout.origin | layout.bytes) % 2 == 0;
    if (operand.role == OperandRole::Input && layout.bytes > 0 && in_words) return i;
  }
  return std::nullopt;
}

}  // namespace

Trial::Trial(const emitters::Problem& problem, const Sizes& sizes, std::uint64_t seed)
    : Trial(problem, sizes, seeded_operands(problem, sizes, seed)) {}

Trial::Trial(const emitters::Problem& problem, Sizes sizes, Operands operands)
    : sizes_(with_defaults(problem, std::move(sizes))),
      operands_(std::move(operands)),
      judge_(make_judge(problem, sizes_, operands_)) {}

Verdict Trial::check(const Device& device, const LoadedKernel& kernel, const runtime::Allocator& fenced) const {
  const std::vector<model::Operand>& operands = kernel.kernel().operands;
  const model::Plan plan = kernel.plan(values_of(kernel.kernel().variables, sizes_));
  const std::optional<std::size_t> relayed = input_to_relay(kernel, plan);

  std::vector<GuardedBuffer> guarded;
  std::vector<runtime::Buffer> buffers;
  std::optional<Relay> relay;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const model::Operand& operand = operands[i];
    const model::Layout& layout = plan.operands[i];
    if (i == relayed || operand.role == OperandRole::Output) {
      guarded.emplace_back(device, fenced, operand.name, Bytes(layout.bytes, kPoison), operand.alignment,
                           layout.origin);
    } else {
      guarded.emplace_back(device, fenced, operand.name, operands_.at(operand.name), operand.alignment, layout.origin);
    }
    buffers.push_back(guarded.back().buffer());
    if (i == relayed) {
      relay.emplace(device, *ptx::find_target(kernel.code().target), operands_.at(operand.name), guarded[i].whole());
    }
  }
  guarded.emplace_back(device, fenced, "the workspace", Bytes(plan.workspace_bytes, kPoison),
                       model::kWorkspaceAlignment);

  const std::vector<double> scalars = scalars_of(kernel.kernel(), operands_);
  const std::string fault = fault_in(device, [&] {
    if (relay) relay->launch();
    kernel.launch(plan, {.operands = buffers,
                         .constant_weights = true,
                         .workspace = guarded.back().buffer(),
                         .scalars = std::span{scalars}});
  });
  if (!fault.empty()) return {fault};
  for (const GuardedBuffer& buffer : guarded) {
    if (!buffer.guards_are_intact()) return {fmt::format("bytes beside {} were written", buffer.name())};
  }
  Bytes outputs;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (is_written(operands[i].role)) append(outputs, guarded[i].contents());
  }
  return judge_(outputs);
}

}  // namespace ptxgen::generator
