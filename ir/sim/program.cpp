#include "ir/sim/program.hpp"

#include <algorithm>
#include <map>

#include "ir/ptx/verifier.hpp"
#include "ir/sim/computations.hpp"
#include "ir/sim/mbarrier.hpp"

namespace ptxgen::sim {
namespace {

using ptx::Op;
using ptx::RegisterClass;

bool is_warpgroup_mma(const Step& step) {
  return step.form->op == Op::WarpgroupMma || step.form->op == Op::WarpgroupMmaShared;
}

class Decoder {
 public:
  Decoder(Program& program, int compute_capability, const TableAddresses& tables)
      : program_{program}, compute_capability_{compute_capability}, tables_{tables} {}

  void run() {
    const ptx::Entry& entry = program_.entry;
    program_.narrowest_shared_write = Mbarrier::kBytes;
    allocate(RegisterClass::B32, ptx::kSpecials);
    for (int i = 0; i < ptx::kRegisterClasses; ++i) {
      first_register_[i] = allocate(static_cast<RegisterClass>(i), entry.registers[i]);
    }
    place_parameters();
    place_labels();
    for (int i = 0; i < std::ssize(entry.body); ++i) {
      if (const auto* instruction = std::get_if<ptx::Instruction>(&entry.body[i].content)) add_step(*instruction, i);
    }
    find_touches();
  }

 private:
  std::uint32_t allocate(RegisterClass register_class, int count) {
    std::uint32_t& used = register_class == RegisterClass::Pred  ? program_.predicates
                          : register_class == RegisterClass::B64 ? program_.double_words
                                                                 : program_.words;
    used += count;
    return used - count;
  }

  std::uint32_t constant(RegisterClass register_class, std::uint64_t bits) {
    const auto [found, is_new] = constants_.try_emplace({register_class, bits});
    if (is_new) {
      found->second = allocate(register_class, 1);
      program_.constants.push_back({register_class, found->second, bits});
    }
    return found->second;
  }

  std::uint32_t index_of(ptx::Register reg) const {
    return first_register_[static_cast<std::size_t>(reg.register_class)] + reg.index;
  }

  /// A tensor map's register holds its address.
  void place_parameters() {
    std::uint64_t word = 0;
    for (const ptx::Parameter& parameter : program_.entry.parameters) {
      if (parameter.tensor_map) {
        program_.tensor_map_offsets.push_back(word * sizeof word);
        parameter_registers_.push_back(constant(RegisterClass::B64, word * sizeof word));
      } else {
        parameter_registers_.push_back(allocate(register_class(parameter.type), 1));
        program_.parameters.push_back({register_class(parameter.type), parameter_registers_.back(), word});
      }
      word += launch_words(parameter);
    }
  }

  void place_labels() {
    label_steps_.resize(program_.entry.labels.size());
    std::uint32_t steps = 0;
    for (const ptx::Statement& statement : program_.entry.body) {
      if (const auto* label = std::get_if<ptx::Label>(&statement.content)) label_steps_[label->index] = steps;
      if (std::holds_alternative<ptx::Instruction>(statement.content)) ++steps;
    }
  }

  Argument argument(const ptx::Operand& operand, ptx::Type type) {
    if (const auto* reg = std::get_if<ptx::Register>(&operand)) return {index_of(*reg)};
    if (const auto* value = std::get_if<ptx::Immediate>(&operand)) return {constant(register_class(type), value->bits)};
    if (const auto* address = std::get_if<ptx::Address>(&operand)) return {index_of(address->base), address->offset};
    if (const auto* special = std::get_if<ptx::Special>(&operand)) return {static_cast<std::uint32_t>(*special)};
    if (const auto* label = std::get_if<ptx::Label>(&operand)) return {label_steps_[label->index]};
    if (const auto* table = std::get_if<ptx::TableRef>(&operand))
      return {constant(RegisterClass::B64, tables_.at(program_.entry.tables[table->index].name))};
    return {parameter_registers_[std::get<ptx::ParameterRef>(operand).index]};
  }

  Computation computation(const ptx::Form& form) const {
    if (form.effect != ptx::Effect::None && form.effect != ptx::Effect::Collective) return nullptr;
    const Computation found =
        form.effect == ptx::Effect::None ? find_arithmetic(form) : find_collective(form, compute_capability_);
    if (found == nullptr) throw ptx::InvalidPtx{"the simulator does not know " + form.spelling};
    return found;
  }

  void add_step(const ptx::Instruction& instruction, int statement) {
    const ptx::Form& form = *instruction.form;
    const auto& guard = instruction.guard;
    program_.steps.push_back({.compute = computation(form),
                              .form = &form,
                              .first_argument = static_cast<std::uint32_t>(program_.arguments.size()),
                              .guard = guard ? index_of(guard->predicate) : constant(RegisterClass::Pred, 1),
                              .guard_flip = guard && guard->negated ? kAllLanes : 0,
                              .line = program_.entry.body[statement].line,
                              .statement = statement});
    for_each_operand(form, [&](const ptx::Slot& slot, std::size_t i) {
      program_.arguments.push_back(argument(instruction.operands[i], slot.type));
    });
    int& narrowest = program_.narrowest_shared_write;
    if (form.op == Op::StoreShared) narrowest = std::min(narrowest, bits(form.type) / 8 * form.width);
    if (form.op == Op::CopyAsyncCached) narrowest = std::min(narrowest, 4);
  }

  /// Calls `visit(slot, touch)` for each of a step's 32-bit operands.
  void for_each_word(const Step& step, const auto& visit) const {
    for_each_operand(*step.form, [&](const ptx::Slot& slot, std::size_t i) {
      if (slot.role == ptx::Role::Label || register_class(slot.type) != RegisterClass::B32) return;
      visit(slot, Touch{program_.arguments[step.first_argument + i].index, is_result(slot.role)});
    });
  }

  /// Only these registers are watched while the program runs.
  void find_touches() {
    std::vector<bool> used_by_mma(program_.words);
    for (const Step& step : program_.steps) {
      if (!is_warpgroup_mma(step)) continue;
      program_.has_warpgroup_mma = true;
      for_each_word(step, [&](const ptx::Slot& slot, Touch touch) {
        if (slot.role != ptx::Role::Immediate) used_by_mma[touch.index] = true;
      });
    }
    for (Step& step : program_.steps) {
      if (!program_.has_warpgroup_mma || is_warpgroup_mma(step)) continue;
      for_each_word(step, [&](const ptx::Slot&, Touch touch) {
        if (used_by_mma[touch.index]) step.touches.push_back(touch);
      });
    }
  }

  Program& program_;
  int compute_capability_;
  const TableAddresses& tables_;
  std::array<std::uint32_t, ptx::kRegisterClasses> first_register_{};
  std::map<std::pair<RegisterClass, std::uint64_t>, std::uint32_t> constants_;
  std::vector<std::uint32_t> parameter_registers_;
  std::vector<std::uint32_t> label_steps_;
};

}  // namespace

Program decode(ptx::Entry entry, int compute_capability, const TableAddresses& tables) {
  Program program{.entry = std::move(entry)};
  Decoder{program, compute_capability, tables}.run();
  return program;
}

}  // namespace ptxgen::sim
