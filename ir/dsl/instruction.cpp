// From an opcode and values to a node of the graph, or to the reason why there is none.
#include <algorithm>
#include <stdexcept>
#include <string>

#include "ir/dsl/graph.hpp"
#include "ptxgen/dsl/value.hpp"

namespace ptxgen::dsl {
namespace {

/// For example "the instruction table has no abs for s32; it has abs.f32, abs.bf16x2".
std::string describe_missing(const ptx::Opcode& opcode) {
  constexpr int kMostListed = 16;
  std::string mnemonic = "such instruction", others;
  int count = 0;
  for (const ptx::Form& form : ptx::forms()) {
    if (form.op != opcode.op) continue;
    mnemonic = form.spelling.substr(0, form.spelling.find('.'));
    if (++count <= kMostListed) others += (count == 1 ? "; it has " : ", ") + form.spelling;
  }
  std::string text = "the instruction table has no " + mnemonic + " for " + std::string{name(opcode.type)};
  if (opcode.source != Type::None) text += " from " + std::string{name(opcode.source)};
  if (opcode.width != 1) text += " of width " + std::to_string(opcode.width);
  return text + others + (count > kMostListed ? " and more" : "");
}

const ptx::Form& form_for(const ptx::Opcode& opcode, const ptx::Target& target) {
  const ptx::Form* form = ptx::find_form(opcode);
  if (form == nullptr) throw std::logic_error(describe_missing(opcode));
  if (!form->is_on(target)) throw std::logic_error(std::string{target.name} + " has no " + form->spelling);
  return *form;
}

void require_input_count(const ptx::Form& form, std::size_t given) {
  std::size_t needed = 0;
  for_each_operand(form, [&](const ptx::Slot& slot, std::size_t) { needed += is_result(slot.role) ? 0 : 1; });
  if (given != needed)
    throw std::logic_error(form.spelling + " takes " + std::to_string(needed) + " inputs, not " +
                           std::to_string(given));
}

}  // namespace

bool can_take(const ptx::Opcode& opcode, const std::vector<Value>& inputs) {
  const ptx::Form* const form = ptx::find_form(opcode);
  return form != nullptr && std::ranges::all_of(inputs, [&](const Value& input) {
           return input.graph() == nullptr || form->is_on(input.graph()->target());
         });
}

std::vector<Value> instruction(detail::Graph* graph, const ptx::Opcode& opcode, const std::vector<Value>& inputs,
                               const Pred& guard) {
  for (const Value& input : inputs) {
    if (graph == nullptr) graph = input.graph();
  }
  if (graph == nullptr)
    throw std::logic_error("all operands are constants, and the DSL cannot fold this operation; compute it in C++");

  detail::Node node{&form_for(opcode, graph->target())};
  require_input_count(*node.form, inputs.size());
  std::vector<Type> result_types;
  for_each_operand(*node.form, [&](const ptx::Slot& slot, std::size_t) {
    if (is_result(slot.role)) {
      result_types.push_back(slot.type);
    } else {
      node.inputs.push_back(inputs[node.inputs.size()].input_for(*graph, slot));
    }
  });
  if (!guard.constant()) node.guard = guard.input_for(*graph, {ptx::Role::Register, Type::Pred});

  const int id = guard.is(0) ? -1 : graph->add(std::move(node));
  std::vector<Value> results;
  for (Type type : result_types) {
    if (type == Type::B32) type = Type::U32;
    if (type == Type::B64) type = Type::U64;
    // Zeros in registers, so that what follows a load can count on an operand that is no constant.
    results.push_back(id < 0 ? instruction(graph, {ptx::Op::Move, untyped(type)}, {0})[0].reinterpret(type)
                             : Value{*graph, id, static_cast<int>(results.size()), type});
  }
  return results;
}

Value compute(const ptx::Opcode& opcode, const std::vector<Value>& inputs) {
  return instruction(nullptr, opcode, inputs)[0];
}

}  // namespace ptxgen::dsl
