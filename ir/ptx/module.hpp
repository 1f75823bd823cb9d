// A PTX module as data: what the builder makes, the printer writes, the parser reads and the simulator runs.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "ptxgen/ptx/instructions.hpp"
#include "ptxgen/ptx/target.hpp"

namespace ptxgen::ptx {

struct Register {
  RegisterClass register_class = RegisterClass::B32;
  int index = 0;

  bool operator==(const Register&) const = default;
};

/// The bits of a constant, zero-extended from its slot's type.
struct Immediate {
  std::uint64_t bits = 0;

  bool operator==(const Immediate&) const = default;
};

/// 32-bit values that a thread can move into a register. `SharedBase` is the address of dynamic shared memory.
enum class Special : std::uint8_t { ThreadX, BlockX, BlockY, BlockZ, GridX, GridY, GridZ, SharedBase };
inline constexpr int kSpecials = 8;
std::string_view name(Special special);

struct Address {
  Register base;
  std::int32_t offset = 0;

  bool operator==(const Address&) const = default;
};

/// An index into `Entry::parameters`.
struct ParameterRef {
  int index = 0;

  bool operator==(const ParameterRef&) const = default;
};

/// An index into `Entry::tables`. As a source, it is the table's global address.
struct TableRef {
  int index = 0;
  bool operator==(const TableRef&) const = default;
};

/// An index into `Entry::labels`. As a statement, it places the label.
struct Label {
  int index = 0;

  bool operator==(const Label&) const = default;
};

using Operand = std::variant<Register, Immediate, Special, Address, ParameterRef, TableRef, Label>;

struct Guard {
  Register predicate{RegisterClass::Pred};
  bool negated = false;
};

struct Instruction {
  const Form* form = nullptr;
  /// The form's slots in order, with vectors flattened. A `Role::Discard` slot has no operand.
  std::vector<Operand> operands;
  std::optional<Guard> guard;
};

/// Calls `visit(slot, i)` for each operand that an instruction of this form has, where `i` counts them.
void for_each_operand(const Form& form, const auto& visit) {
  std::size_t operand = 0;
  for (const Slot& slot : form.slots) {
    if (slot.role == Role::Discard) continue;
    for (int element = 0; element < slot.count; ++element) visit(slot, operand++);
  }
}

struct Comment {
  std::string text;
};

/// Asks ptxas not to unroll the loop whose head it follows.
struct NoUnroll {};

struct Statement {
  std::variant<Instruction, Label, Comment, NoUnroll> content;
  int depth = 0;  ///< Nesting in loops and branches, for indentation.
  int line = 0;   ///< Where the parser found it; 0 in a built module.
};

/// The size and the alignment of a tensor map among the parameters.
inline constexpr int kTensorMapBytes = 128, kTensorMapAlignment = 64;
/// The lowest capability that has tensor maps and clusters, and the lowest version that has tensor maps.
inline constexpr int kHopperSm = 90, kTensorMapVersion = 80;

struct Parameter {
  std::string name;
  Type type = Type::U64;
  bool tensor_map = false;  ///< `.param .align 64 .b8 name[128]`, whatever `type` says.
};

/// Constant words in global memory, which come with the module. Entries that give the same name share one.
struct Table {
  static constexpr int kAlignment = 16;

  std::string name;
  std::vector<std::uint32_t> words;

  bool operator==(const Table&) const = default;
};

struct Entry {
  std::string name;
  std::vector<std::string> comment;
  std::vector<Parameter> parameters;
  int threads = 0;                          ///< `.reqntid`. Blocks are one-dimensional.
  int blocks_per_sm = 0;                    ///< `.minnctapersm`, or 0 for none.
  int cluster_blocks = 1;                   ///< `.reqnctapercluster`, along x.
  int shared_alignment = kSharedAlignment;  ///< The module declares the largest of its entries'.
  std::array<int, kRegisterClasses> registers{};
  std::vector<std::string> labels;
  std::vector<Statement> body;
  std::vector<Table> tables;
};

struct Module {
  std::vector<std::string> comment;
  int ptx_version = 0;
  const Target* target = nullptr;
  std::vector<Entry> entries;
};

/// Those of all its entries, each name once.
std::vector<const Table*> tables_of(const Module& module);

bool uses(const Entry& entry, Op op);
bool uses_shared_memory(const Entry& entry);

/// The lowest `.version` that has the module's target, its parameters and all its instructions.
int lowest_ptx_version(const Module& module);

}  // namespace ptxgen::ptx
