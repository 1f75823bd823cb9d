#include "emitters/kit/entry.hpp"

#include <algorithm>
#include <stdexcept>

#include <fmt/format.h>

namespace ptxgen::emitters {

using model::Argument;

model::Expr expression(const std::string& name, const Extent& extent) {
  return extent.ranged ? model::Expr::variable(name) * extent.times : model::Expr{extent.max};
}

Argument place_of(const model::Kernel& interface, const std::string& operand) {
  const auto found = std::ranges::find(interface.operands, operand, &model::Operand::name);
  if (found == interface.operands.end()) throw std::logic_error("no operand is named " + operand);
  return {Argument::Kind::Operand, static_cast<int>(found - interface.operands.begin())};
}

EntryBuilder::EntryBuilder(const model::Kernel& interface, const std::string& name, const ptx::Target& target,
                           int threads)
    : Kernel(name, target, threads), interface_(&interface), step_{.entry = name, .block = {threads, 1, 1}} {}

void EntryBuilder::turn_to(const model::Kernel& interface, std::string suffix) {
  interface_ = &interface;
  suffix_ = std::move(suffix);
}

dsl::Ptr EntryBuilder::operand(const std::string& name) {
  const model::Operand& declared =
      interface_->operands[step_.arguments.emplace_back(place_of(*interface_, name)).operand];
  const bool constant = declared.role == model::OperandRole::Weight;
  return pointer_parameter(name + suffix_, constant ? dsl::Space::ReadOnly : dsl::Space::Global, declared.alignment);
}

dsl::U64 EntryBuilder::tensor_map(const std::string& name, Argument place, model::TensorMap map) {
  place.tensor_map = std::move(map);
  step_.arguments.push_back(std::move(place));
  return tensor_map_parameter(name + suffix_);
}

dsl::Value EntryBuilder::scalar(const std::string& name) {
  const auto index = std::ranges::find(interface_->scalars, name) - interface_->scalars.begin();
  step_.arguments.push_back({Argument::Kind::Scalar, static_cast<int>(index)});
  return parameter(name + suffix_, interface_->scalar_element == model::Element::F64 ? dsl::Type::F64 : dsl::Type::F32);
}

dsl::Ptr EntryBuilder::pointer(const std::string& name, const Argument& place, int offset_alignment) {
  const std::int64_t alignment =
      place.kind == Argument::Kind::Workspace ? kWorkspaceAlignment : interface_->operands.at(place.operand).alignment;
  step_.arguments.push_back(place);
  return pointer_parameter(name + suffix_, dsl::Space::Global, std::min<std::int64_t>(alignment, offset_alignment));
}

dsl::Value EntryBuilder::integer(const std::string& name, const model::Expr& value, dsl::Type type) {
  if (const auto constant = value.constant()) return dsl::Value::from_bits(type, *constant);
  step_.arguments.push_back(
      {.kind = type == dsl::Type::U64 ? Argument::Kind::U64 : Argument::Kind::U32, .value = value});
  return parameter(name + suffix_, type);
}

dsl::Value EntryBuilder::size(const std::string& name, const model::Expr& value, std::int64_t max) {
  return integer(name, value, max >> 32 != 0 ? dsl::Type::U64 : dsl::Type::U32).at_most(max);
}

dsl::U32 EntryBuilder::extent(const std::string& name, const Extent& extent) {
  const dsl::U32 value = size(name, expression(name, extent), extent.max);
  const auto variable = std::ranges::find(interface_->variables, name, &model::Variable::name);
  return variable == interface_->variables.end() ? value : dsl::U32{value.multiple_of(variable->multiple_of)};
}

Launchable EntryBuilder::finish(std::array<model::Expr, 3> grid, int shared_bytes) {
  ptx::Entry entry =
      Kernel::finish({fmt::format("Launch: grid ({}, {}, {}), {} threads, {} bytes of shared memory", grid[0].text(),
                                  grid[1].text(), grid[2].text(), threads(), shared_bytes)});
  step_.grid = std::move(grid);
  step_.shared_bytes = shared_bytes;
  step_.dependent_launch = uses(entry, ptx::Op::GridWait);
  return {std::move(entry), std::move(step_)};
}

}  // namespace ptxgen::emitters
