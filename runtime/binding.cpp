#include "runtime/binding.hpp"

#include <algorithm>
#include <bit>
#include <limits>

#include "runtime/model/fail.hpp"
#include "runtime/model/requirements.hpp"

namespace ptxgen::runtime {
namespace {

using model::fail;
using model::OperandRole;

bool is_weight(const model::Operand& operand) { return operand.role == OperandRole::Weight; }

}  // namespace

struct Binding::Slot {
  std::string_view name;
  Buffer buffer;
  std::uint64_t bytes;
  std::uint64_t origin;
  std::uint64_t alignment;
  bool written;

  void check(std::string_view kernel) const {
    if (bytes == 0) return;
    if (buffer.address == 0) {
      fail(Status::InvalidArgument, "kernel '{}': {} is null, but needs {} bytes", kernel, name, bytes);
    }
    if (buffer.bytes < bytes) {
      fail(Status::InvalidArgument, "kernel '{}': {} has {} bytes, but needs {} at these sizes", kernel, name,
           buffer.bytes, bytes);
    }
    if (buffer.address % alignment != 0) {
      fail(Status::InvalidArgument,
           "kernel '{}': {} is misaligned: its address must be a multiple of {} bytes, but is {} past one", kernel,
           name, alignment, buffer.address % alignment);
    }
    if (buffer.address < origin || bytes - 1 > std::numeric_limits<std::uint64_t>::max() - first()) {
      fail(Status::InvalidArgument, "kernel '{}': {} runs off the end of the address space", kernel, name);
    }
  }

  std::uint64_t first() const { return buffer.address - origin; }
  std::uint64_t last() const { return first() + (bytes - 1); }

  bool overlaps(const Slot& other) const {
    return bytes != 0 && other.bytes != 0 && first() <= other.last() && other.first() <= last();
  }
};

// Inlined, a slot costs only the fields that are looked at.
[[gnu::flatten]] Binding::Binding(const Context& context, const model::Kernel& kernel, const model::Plan& plan,
                                  const Launch& launch)
    : kernel_(kernel), plan_(plan), launch_(launch) {
  if (launch.operands.size() != kernel.operands.size()) {
    fail(Status::InvalidArgument, "kernel '{}' has {} operands, but {} were given", kernel.name, kernel.operands.size(),
         launch.operands.size());
  }
  if (launch.scalars.size() != kernel.scalars.size()) {
    fail(Status::InvalidArgument, "kernel '{}' has the scalars [{}], but {} were given", kernel.name,
         fmt::to_string(fmt::join(kernel.scalars, ", ")), launch.scalars.size());
  }
  if (launch.bank) check_bank(context);

  const std::size_t slots = kernel.operands.size() + 1;
  for (std::size_t i = 0; i < slots; ++i) slot(i).check(kernel.name);
  for (std::size_t i = 0; i < slots; ++i) {
    const Slot target = slot(i);
    if (!target.written || target.bytes == 0) continue;
    for (std::size_t j = 0; j < slots; ++j) {
      if (j == i || !target.overlaps(slot(j)) || is_output_itself(j, i)) continue;
      fail(Status::InvalidArgument, "kernel '{}': {} overlaps {}; give it a buffer of its own", kernel.name,
           target.name, slot(j).name);
    }
  }
}

bool Binding::is_output_itself(std::size_t input, std::size_t output) const {
  return output + 1 == kernel_.operands.size() && input < output && kernel_.operands[input].may_be_output &&
         operand(input).address == operand(output).address;
}

[[gnu::noinline]] void Binding::check_bank(const Context& context) const {
  const Bank& bank = *launch_.bank;
  if (plan_.weights.parts.empty()) fail(Status::InvalidArgument, "kernel '{}' takes no bank of weights", kernel_.name);
  if (bank.geometry_ != plan_.weights) {
    fail(Status::InvalidArgument, "kernel '{}' needs {}, but the bank holds {}", kernel_.name, plan_.weights.text(),
         bank.geometry_.text());
  }
  if (!bank.memory_->sealed) {
    fail(Status::InvalidArgument, "kernel '{}': the bank is not sealed; admit all its experts, then seal it",
         kernel_.name);
  }
  if (!bank.context_.shares_memory_with(context)) {
    fail(Status::WrongContext, "kernel '{}': the bank belongs to another context; admit the weights in this one",
         kernel_.name);
  }
  for (std::size_t i = 0; i < kernel_.operands.size(); ++i) {
    if (!is_weight(kernel_.operands[i]) || launch_.operands[i].address == 0) continue;
    fail(Status::InvalidArgument, "kernel '{}': {} is given both as a pointer and by the bank; leave the pointer null",
         kernel_.name, kernel_.operands[i].name);
  }
}

Buffer Binding::operand(std::size_t index) const {
  if (!launch_.bank || !is_weight(kernel_.operands[index])) return launch_.operands[index];
  const auto plane = std::ranges::count_if(std::span(kernel_.operands).first(index), is_weight);
  return launch_.bank->memory_->planes.at(plane).buffer();
}

Binding::Slot Binding::slot(std::size_t index) const {
  const auto as_unsigned = [](std::int64_t value) { return static_cast<std::uint64_t>(value); };
  if (index == kernel_.operands.size()) {
    return {
        "the workspace", launch_.workspace, as_unsigned(plan_.workspace_bytes), 0, model::kWorkspaceAlignment, true};
  }
  const model::Operand& declared = kernel_.operands[index];
  const model::Layout& layout = plan_.operands.at(index);
  return {.name = declared.name,
          .buffer = operand(index),
          .bytes = as_unsigned(layout.bytes),
          .origin = as_unsigned(layout.origin),
          .alignment = as_unsigned(declared.alignment),
          .written = is_written(declared.role)};
}

[[gnu::flatten]] std::uint64_t Binding::parameter(const model::Argument& argument, std::int64_t value) const {
  const auto bits = static_cast<std::uint64_t>(value);
  switch (argument.kind) {
    case model::Argument::Kind::Operand:
      return operand(argument.operand).address + bits;
    case model::Argument::Kind::Workspace:
      return launch_.workspace.address + bits;
    case model::Argument::Kind::Scalar:
      if (kernel_.scalar_element == model::Element::F64)
        return std::bit_cast<std::uint64_t>(launch_.scalars[argument.operand]);
      return std::bit_cast<std::uint32_t>(static_cast<float>(launch_.scalars[argument.operand]));
    case model::Argument::Kind::U32:
    case model::Argument::Kind::U64:
      break;
  }
  return bits;
}

[[gnu::flatten]] void Binding::check_reach(const Reach& reach, const Capture& capture) const {
  for (std::size_t i = 0; i <= kernel_.operands.size(); ++i) {
    const Slot next = slot(i);
    if (next.bytes == 0) continue;
    if (const auto obstacle = reach.obstacle(next.buffer.address, capture)) {
      fail(Status::WrongContext, "kernel '{}': {} {}", kernel_.name, next.name, *obstacle);
    }
  }
}

void Binding::hold_bank(const Driver& driver, const Capture& capture) const {
  if (launch_.bank) launch_.bank->memory_->hold_in(driver, capture);
}

bool Binding::weights_are_constant() const {
  return launch_.bank || launch_.constant_weights || std::ranges::none_of(kernel_.operands, is_weight);
}

}  // namespace ptxgen::runtime
