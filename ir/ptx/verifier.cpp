#include "ir/ptx/verifier.hpp"

#include <algorithm>
#include <bit>
#include <unordered_set>

#include <fmt/format.h>

#include "ir/ptx/printer.hpp"

namespace ptxgen::ptx {
namespace {

constexpr int kMostThreads = 1024;
constexpr int kMostRegisters = 1 << 20;
constexpr int kBarriers = 16;
constexpr int kMostClusterBlocks = 8;

std::optional<Register> register_in(const Operand& operand) {
  if (const auto* address = std::get_if<Address>(&operand)) return address->base;
  if (const auto* reg = std::get_if<Register>(&operand)) return *reg;
  return std::nullopt;
}

bool takes_register(Role role) {
  return is_result(role) || role == Role::Source || role == Role::Register || role == Role::Accumulator ||
         role == Role::TensorMap || role == Role::Coordinates;
}

bool in_range(int index, const auto& container) { return index >= 0 && index < std::ssize(container); }

/// A set of an entry's registers.
class RegisterSet {
 public:
  RegisterSet(const Entry& entry, bool full)
      : words_(std::ranges::max(entry.registers) * kRegisterClasses / 64 + 1, full ? ~std::uint64_t{0} : 0) {}

  void insert(Register reg) { words_[position(reg) / 64] |= std::uint64_t{1} << (position(reg) % 64); }
  bool contains(Register reg) const { return (words_[position(reg) / 64] >> (position(reg) % 64) & 1) != 0; }

  /// Returns whether the set shrank.
  bool intersect(const RegisterSet& other) {
    std::uint64_t lost = 0;
    for (std::size_t i = 0; i < words_.size(); ++i) {
      lost |= words_[i] & ~other.words_[i];
      words_[i] &= other.words_[i];
    }
    return lost != 0;
  }

 private:
  static std::size_t position(Register reg) {
    return static_cast<std::size_t>(reg.index) * kRegisterClasses + static_cast<std::size_t>(reg.register_class);
  }

  std::vector<std::uint64_t> words_;
};

class EntryVerifier {
 public:
  EntryVerifier(const Module& module, const Entry& entry) : module_{module}, entry_{entry} {}

  void run() const {
    check_declarations();
    check_labels();
    for (const Statement& statement : entry_.body) {
      if (const auto* instruction = std::get_if<Instruction>(&statement.content)) check(statement, *instruction);
    }
    check_definitions();
  }

 private:
  [[noreturn]] void fail(std::string_view cause) const {
    throw InvalidPtx{fmt::format("entry {}: {}", entry_.name, cause)};
  }

  [[noreturn]] void fail(const Statement& statement, std::string_view quoted, std::string_view cause) const {
    const std::string place = statement.line != 0 ? fmt::format("line {}", statement.line)
                                                  : fmt::format("statement {}", &statement - entry_.body.data());
    throw InvalidPtx{fmt::format("entry {}, {} ({}): {}", entry_.name, place, quoted, cause)};
  }

  /// For an instruction that is known to be printable.
  [[noreturn]] void fail(const Statement& statement, std::string_view cause) const {
    fail(statement, print(entry_, std::get<Instruction>(statement.content)), cause);
  }

  void check_declarations() const {
    if (entry_.threads < 1 || entry_.threads > kMostThreads) {
      fail(fmt::format("a block has 1 to {} threads, not {}", kMostThreads, entry_.threads));
    }
    if (entry_.blocks_per_sm < 0) fail("the number of blocks per SM is negative");
    if (entry_.cluster_blocks < 1 || entry_.cluster_blocks > kMostClusterBlocks) {
      fail(fmt::format("a cluster has 1 to {} blocks, not {}", kMostClusterBlocks, entry_.cluster_blocks));
    }
    if (entry_.cluster_blocks > 1 && module_.target->sm < kHopperSm) fail("a cluster needs sm_90");
    if (entry_.shared_alignment < kSharedAlignment || !std::has_single_bit<unsigned>(entry_.shared_alignment)) {
      fail(fmt::format("shared memory's alignment must be a power of two from {}", kSharedAlignment));
    }
    for (const int count : entry_.registers) {
      if (count < 0 || count > kMostRegisters) fail(fmt::format("a class has at most {} registers", kMostRegisters));
    }
    std::unordered_set<std::string_view> names;
    const auto declare = [&](std::string_view declared) {
      if (!is_identifier(declared)) fail(fmt::format("'{}' is not a legal name", declared));
      if (!names.insert(declared).second) fail(fmt::format("the name '{}' is declared twice", declared));
    };
    for (const Parameter& parameter : entry_.parameters) {
      declare(parameter.name);
      if (parameter.tensor_map) {
        if (module_.target->sm >= kHopperSm && module_.ptx_version >= kTensorMapVersion) continue;
        fail(fmt::format("the tensor map '{}' needs sm_90 and .version 8.0", parameter.name));
      }
      if (bits(parameter.type) < 8) fail(fmt::format("parameter '{}' needs a type with a size", parameter.name));
    }
    for (const std::string& label : entry_.labels) declare(label);
  }

  void check_labels() const {
    std::vector<int> placements(entry_.labels.size());
    for (const Statement& statement : entry_.body) {
      const auto* label = std::get_if<Label>(&statement.content);
      if (label == nullptr) continue;
      if (!in_range(label->index, placements)) fail("an undeclared label is placed");
      ++placements[label->index];
    }
    for (std::size_t i = 0; i < placements.size(); ++i) {
      if (placements[i] != 1) fail(fmt::format("label '{}' is placed {} times", entry_.labels[i], placements[i]));
    }
  }

  void check(const Statement& statement, const Instruction& instruction) const {
    if (instruction.form == nullptr) fail("an instruction has no form");
    const Form& form = *instruction.form;
    std::size_t expected = 0;
    for_each_operand(form, [&](const Slot&, std::size_t) { ++expected; });
    if (instruction.operands.size() != expected) {
      fail(statement, form.spelling, fmt::format("takes {} operands, not {}", expected, instruction.operands.size()));
    }
    for_each_operand(form, [&](const Slot& slot, std::size_t i) {
      if (fits(form, slot, instruction.operands[i])) return;
      fail(statement, form.spelling, fmt::format("operand {} must be {}", i + 1, describe(slot)));
    });
    if (instruction.guard && !is_declared(instruction.guard->predicate, Type::Pred)) {
      fail(statement, "the guard must be a declared pred register");
    }
    if (!form.is_on(*module_.target)) {
      fail(statement,
           fmt::format("needs sm_{}{}, but the target is {}", form.sm, form.exact ? "a" : "", module_.target->name));
    }
    if (form.ptx_version > module_.ptx_version) {
      fail(statement, fmt::format("needs .version {}.{}", form.ptx_version / 10, form.ptx_version % 10));
    }
    check_immediates(statement, instruction);
  }

  bool is_declared(Register reg, Type type) const {
    return reg.register_class == register_class(type) && reg.index >= 0 &&
           reg.index < entry_.registers[static_cast<std::size_t>(reg.register_class)];
  }

  bool fits(const Form& form, const Slot& slot, const Operand& operand) const {
    if (const auto* reg = std::get_if<Register>(&operand)) {
      return takes_register(slot.role) && is_declared(*reg, slot.type);
    }
    if (const auto* immediate = std::get_if<Immediate>(&operand)) {
      return (slot.role == Role::Source || slot.role == Role::Immediate) && immediate->bits <= mask(slot.type);
    }
    if (const auto* address = std::get_if<Address>(&operand)) {
      return (slot.role == Role::GlobalAddress || slot.role == Role::SharedAddress) &&
             is_declared(address->base, slot.type);
    }
    if (const auto* parameter = std::get_if<ParameterRef>(&operand)) {
      if (!in_range(parameter->index, entry_.parameters)) return false;
      const Parameter& declared = entry_.parameters[parameter->index];
      if (declared.tensor_map) return slot.role == Role::ParamName;
      return slot.role == Role::ParamAddress && bits(declared.type) == bits(slot.type);
    }
    if (const auto* table = std::get_if<TableRef>(&operand)) {
      return form.op == Op::Move && slot.role == Role::Source && slot.type == Type::B64 &&
             in_range(table->index, entry_.tables);
    }
    if (const auto* label = std::get_if<Label>(&operand)) {
      return slot.role == Role::Label && in_range(label->index, entry_.labels);
    }
    return form.op == Op::Move && slot.role == Role::Source && slot.type == Type::B32;  // A special register.
  }

  static std::string describe(const Slot& slot) {
    const std::string_view width = name(untyped(slot.type));
    switch (slot.role) {
      case Role::Source:
        return fmt::format("a declared {} register or a constant that fits one", width);
      case Role::Immediate:
        return fmt::format("a {} constant", width);
      case Role::GlobalAddress:
      case Role::SharedAddress:
        return fmt::format("an address in a declared {} register", width);
      case Role::ParamAddress:
        return fmt::format("a parameter of {} bits", bits(slot.type));
      case Role::ParamName:
        return "a parameter that is a tensor map";
      case Role::Label:
        return "a declared label";
      default:
        return fmt::format("a declared {} register", width);
    }
  }

  void check_immediates(const Statement& statement, const Instruction& instruction) const {
    const auto value = [&](std::size_t operand) { return std::get<Immediate>(instruction.operands[operand]).bits; };
    const Op op = instruction.form->op;
    if (op == Op::Lop3 && value(4) > 0xFF) fail(statement, "the truth table has 8 bits");
    if (op == Op::CopyAsync && value(2) != 16) fail(statement, "the copy's size must be 16");
    if (op == Op::CopyAsyncCached && value(2) != 4 && value(2) != 8 && value(2) != 16)
      fail(statement, "the copy's size must be 4, 8 or 16");
    if ((op == Op::RaiseRegisters || op == Op::LowerRegisters) &&
        (value(0) < 24 || value(0) > 256 || value(0) % 8 != 0)) {
      fail(statement, "the register count must be a multiple of 8 from 24 to 256");
    }
    if (op == Op::MmaScaled && (value(15) | value(16) | value(18) | value(19)) != 0)
      fail(statement, "the selectors of the scales must be 0");
    if (op == Op::WarpgroupMma || op == Op::WarpgroupMmaShared) check_mma_switches(statement, instruction);
    if (op != Op::Barrier) return;
    if (std::holds_alternative<Immediate>(instruction.operands[0]) && value(0) >= kBarriers) {
      fail(statement, fmt::format("barriers are numbered 0 to {}", kBarriers - 1));
    }
    if (value(1) == 0 || value(1) % 32 != 0 || value(1) >= static_cast<std::uint64_t>(entry_.threads) + 32) {
      fail(statement, "the thread count must be 1 or more whole warps of the block");
    }
  }

  void check_mma_switches(const Statement& statement, const Instruction& instruction) const {
    int position = 0;
    for (const Operand& operand : instruction.operands) {
      const auto* immediate = std::get_if<Immediate>(&operand);
      if (immediate == nullptr) continue;
      const bool is_sign = position == 1 || position == 2;
      ++position;
      if (immediate->bits == 1 || immediate->bits == (is_sign ? mask(Type::U32) : 0)) continue;
      fail(statement, "the signs of A and B are 1 or -1, and the other constants 0 or 1");
    }
  }

  /// Walks the body with the registers that are defined on every path so far. A branch narrows its label's set; if
  /// that label was already passed, the walk repeats. Structured code settles in one walk, since a loop only adds.
  void check_definitions() const {
    const RegisterSet everything{entry_, true};
    std::vector<RegisterSet> at_label(entry_.labels.size(), everything);
    for (bool settled = false; !settled;) {
      settled = true;
      std::vector<bool> passed(at_label.size());
      RegisterSet defined{entry_, false};
      for (const Statement& statement : entry_.body) {
        if (const auto* label = std::get_if<Label>(&statement.content)) {
          at_label[label->index].intersect(defined);
          defined = at_label[label->index];
          passed[label->index] = true;
        }
        const auto* instruction = std::get_if<Instruction>(&statement.content);
        if (instruction == nullptr) continue;
        use_and_define(statement, *instruction, defined);
        if (instruction->form->op == Op::Branch) {
          const int target = std::get<Label>(instruction->operands[0]).index;
          if (at_label[target].intersect(defined) && passed[target]) settled = false;
        }
        if (instruction->form->effect == Effect::Control && !instruction->guard) defined = everything;
      }
    }
  }

  void use_and_define(const Statement& statement, const Instruction& instruction, RegisterSet& defined) const {
    const auto use = [&](Register reg) {
      if (defined.contains(reg)) return;
      fail(statement, fmt::format("{}{} is not defined on every path to here", prefix(reg.register_class), reg.index));
    };
    if (instruction.guard) use(instruction.guard->predicate);
    for_each_operand(*instruction.form, [&](const Slot& slot, std::size_t i) {
      if (const auto reg = register_in(instruction.operands[i]); reg && !is_result(slot.role)) use(*reg);
    });
    if (instruction.guard) return;
    for_each_operand(*instruction.form, [&](const Slot& slot, std::size_t i) {
      if (is_result(slot.role)) defined.insert(std::get<Register>(instruction.operands[i]));
    });
  }

  const Module& module_;
  const Entry& entry_;
};

}  // namespace

bool is_identifier(std::string_view name) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  if (name.empty() || is_digit(name[0]) || (name.size() == 1 && !is_letter(name[0]))) return false;
  if (name == "WARP_SZ" || name == ptx::name(Special::SharedBase)) return false;
  return std::ranges::all_of(name, [&](char c) { return is_letter(c) || is_digit(c) || c == '_' || c == '$'; });
}

void verify(const Module& module) {
  if (module.target == nullptr) throw InvalidPtx{"the module has no target"};
  if (const int needed = module.target->ptx_version; module.ptx_version < needed) {
    throw InvalidPtx{fmt::format("{} needs .version {}.{}", module.target->name, needed / 10, needed % 10)};
  }
  std::unordered_set<std::string_view> names;
  const std::vector<const Table*> tables = tables_of(module);
  for (const Table* table : tables) {
    if (!is_identifier(table->name) || table->words.empty())
      throw InvalidPtx{fmt::format("'{}' is no legal table", table->name)};
    names.insert(table->name);
  }
  for (const Entry& entry : module.entries) {
    for (const Table& table : entry.tables) {
      if (table != **std::ranges::find(tables, table.name, &Table::name))
        throw InvalidPtx{fmt::format("two tables are named '{}'", table.name)};
    }
    if (!is_identifier(entry.name)) throw InvalidPtx{fmt::format("'{}' is not a legal name for an entry", entry.name)};
    if (!names.insert(entry.name).second) throw InvalidPtx{fmt::format("two entries are named '{}'", entry.name)};
    EntryVerifier{module, entry}.run();
  }
}

}  // namespace ptxgen::ptx
