#include "ir/ptx/module.hpp"

#include <algorithm>

namespace ptxgen::ptx {
namespace {

bool any_instruction(const Entry& entry, const auto& matches) {
  return std::ranges::any_of(entry.body, [&](const Statement& statement) {
    const auto* instruction = std::get_if<Instruction>(&statement.content);
    return instruction != nullptr && matches(*instruction);
  });
}

}  // namespace

std::string_view name(Special special) {
  static constexpr std::array<std::string_view, kSpecials> kNames{"%tid.x",    "%ctaid.x",  "%ctaid.y",  "%ctaid.z",
                                                                  "%nctaid.x", "%nctaid.y", "%nctaid.z", "$shared"};
  return kNames[static_cast<std::size_t>(special)];
}

std::vector<const Table*> tables_of(const Module& module) {
  std::vector<const Table*> tables;
  for (const Entry& entry : module.entries) {
    for (const Table& table : entry.tables) {
      if (std::ranges::count(tables, table.name, &Table::name) == 0) tables.push_back(&table);
    }
  }
  return tables;
}

bool uses(const Entry& entry, Op op) {
  return any_instruction(entry, [&](const Instruction& instruction) { return instruction.form->op == op; });
}

bool uses_shared_memory(const Entry& entry) {
  return any_instruction(entry, [](const Instruction& instruction) {
    return std::ranges::count(instruction.operands, Operand{Special::SharedBase}) != 0;
  });
}

int lowest_ptx_version(const Module& module) {
  int version = module.target->ptx_version;
  for (const Entry& entry : module.entries) {
    if (std::ranges::any_of(entry.parameters, &Parameter::tensor_map)) version = std::max(version, kTensorMapVersion);
    for (const Statement& statement : entry.body) {
      if (const auto* instruction = std::get_if<Instruction>(&statement.content)) {
        version = std::max(version, instruction->form->ptx_version);
      }
    }
  }
  return version;
}

}  // namespace ptxgen::ptx
