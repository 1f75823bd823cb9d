#include "ir/ptx/printer.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace ptxgen::ptx {
namespace {

std::string print(Register reg) { return fmt::format("{}{}", prefix(reg.register_class), reg.index); }

std::string print(Immediate immediate, Type type) {
  if (type == Type::F32) return fmt::format("0f{:08X}", immediate.bits);
  if (type == Type::F64) return fmt::format("0d{:016X}", immediate.bits);
  // Large untyped constants are masks and large unsigned ones are multipliers; both read better in hexadecimal.
  const std::uint64_t largest_decimal = is_integer(type) ? 0xFFFFFF : 64;
  if (immediate.bits > largest_decimal) return fmt::format("0x{:X}", immediate.bits);
  return fmt::format("{}", immediate.bits);
}

std::string print(const Entry& entry, const Operand& operand, Type type) {
  if (const auto* reg = std::get_if<Register>(&operand)) return print(*reg);
  if (const auto* immediate = std::get_if<Immediate>(&operand)) return print(*immediate, type);
  if (const auto* special = std::get_if<Special>(&operand)) return std::string{name(*special)};
  if (const auto* label = std::get_if<Label>(&operand)) return entry.labels.at(label->index);
  if (const auto* parameter = std::get_if<ParameterRef>(&operand)) return entry.parameters.at(parameter->index).name;
  if (const auto* table = std::get_if<TableRef>(&operand)) return entry.tables.at(table->index).name;
  const auto& address = std::get<Address>(operand);
  return address.offset == 0 ? print(address.base) : fmt::format("{}+{}", print(address.base), address.offset);
}

/// ptxas takes the sign of a wgmma's factor in no other spelling.
bool is_negative_sign(const Form& form, const Operand& operand) {
  return form.slots.front().role == Role::Accumulator && operand == Operand{Immediate{mask(Type::U32)}};
}

std::string print(const Parameter& parameter) {
  if (!parameter.tensor_map) return fmt::format(".param .{} {}", name(parameter.type), parameter.name);
  return fmt::format(".param .align {} .b8 {}[{}]", kTensorMapAlignment, parameter.name, kTensorMapBytes);
}

/// One byte outside ASCII makes ptxas refuse a module, and a line end would turn the rest into code.
void append_comment(std::string& text, std::string line) {
  std::ranges::replace_if(line, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
  text += line.empty() ? "//\n" : "// " + line + "\n";
}

void append_statement(std::string& text, const Entry& entry, const Statement& statement) {
  const auto* comment = std::get_if<Comment>(&statement.content);
  const auto* label = std::get_if<Label>(&statement.content);
  if (comment != nullptr) text += '\n';
  text.append(2 * static_cast<std::size_t>(statement.depth + 1), ' ');
  if (comment != nullptr) {
    append_comment(text, comment->text);
  } else if (label != nullptr) {
    text += entry.labels.at(label->index) + ":\n";
  } else if (const auto* instruction = std::get_if<Instruction>(&statement.content)) {
    text += print(entry, *instruction) + "\n";
  } else {
    text += ".pragma \"nounroll\";\n";
  }
}

void append_table(std::string& text, const Table& table) {
  constexpr std::size_t kWordsInLine = 8;
  text += fmt::format("\n.global .align {} .b32 {}[{}] = {{", Table::kAlignment, table.name, table.words.size());
  for (std::size_t i = 0; i < table.words.size(); ++i)
    text += fmt::format("{}{}0x{:08X}", i == 0 ? "" : ",", i % kWordsInLine == 0 ? "\n  " : " ", table.words[i]);
  text += "};\n";
}

void append_entry(std::string& text, const Entry& entry) {
  text += '\n';
  for (const std::string& line : entry.comment) append_comment(text, line);
  text += fmt::format(".visible .entry {}(", entry.name);
  for (const Parameter& parameter : entry.parameters) {
    const bool first = &parameter == entry.parameters.data();
    text += fmt::format("{}\n  {}", first ? "" : ",", print(parameter));
  }
  text += fmt::format(")\n.reqntid {}\n", entry.threads);
  if (entry.blocks_per_sm != 0) text += fmt::format(".minnctapersm {}\n", entry.blocks_per_sm);
  if (entry.cluster_blocks != 1) text += fmt::format(".reqnctapercluster {},1,1\n", entry.cluster_blocks);
  text += "{\n";
  for (int i = 0; i < kRegisterClasses; ++i) {
    const auto register_class = static_cast<RegisterClass>(i);
    if (entry.registers[i] == 0) continue;
    text += fmt::format("  .reg .{} {}<{}>;\n", name(declared_type(register_class)), prefix(register_class),
                        entry.registers[i]);
  }
  for (const Statement& statement : entry.body) append_statement(text, entry, statement);
  text += "}\n";
}

}  // namespace

std::string print(const Entry& entry, const Instruction& instruction) {
  std::string text;
  if (const auto& guard = instruction.guard) text = (guard->negated ? "@!" : "@") + print(guard->predicate) + " ";
  text += instruction.form->spelling;
  std::size_t next = 0;
  for (const Slot& slot : instruction.form->slots) {
    text += &slot == instruction.form->slots.data() ? " " : ", ";
    if (slot.role == Role::Discard) {
      text += '_';
      continue;
    }
    if (slot.role == Role::ElectResult) text += "_|";
    if (opens_bracket(slot)) text += '[';
    if (slot.is_vector()) text += '{';
    for (int i = 0; i < slot.count; ++i) {
      if (i != 0) text += ", ";
      const Operand& operand = instruction.operands.at(next++);
      text += is_negative_sign(*instruction.form, operand) ? "-1" : print(entry, operand, slot.type);
    }
    if (slot.is_vector()) text += '}';
    if (closes_bracket(*instruction.form, slot)) text += ']';
  }
  return text + ';';
}

std::string print(const Module& module) {
  std::string text;
  for (const std::string& line : module.comment) append_comment(text, line);
  if (!module.comment.empty()) text += '\n';
  text += fmt::format(".version {}.{}\n.target {}\n.address_size 64\n", module.ptx_version / 10,
                      module.ptx_version % 10, module.target->name);
  if (std::ranges::any_of(module.entries, uses_shared_memory)) {
    const int alignment = std::ranges::max_element(module.entries, {}, &Entry::shared_alignment)->shared_alignment;
    text += fmt::format("\n.extern .shared .align {} .b8 {}[];\n", alignment, name(Special::SharedBase));
  }
  for (const Table* table : tables_of(module)) append_table(text, *table);
  for (const Entry& entry : module.entries) append_entry(text, entry);
  return text;
}

}  // namespace ptxgen::ptx
