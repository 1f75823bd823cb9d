#include "form_kernel.hpp"

#include <fmt/format.h>

#include "ir/ptx/printer.hpp"

namespace ptxgen::test {
namespace {

using ptx::Op;
using ptx::RegisterClass;
using ptx::Role;

constexpr std::uint64_t kWholeWarp = 0xFFFFFFFF;

/// Each choice has a value for every immediate-only operand.
std::vector<std::vector<std::uint64_t>> immediate_choices(const ptx::Form& form) {
  switch (form.op) {
    case Op::Lop3:  // These three tables give each of the eight rows its own signature.
      return {{0xF0}, {0xCC}, {0xAA}, {0xEA}, {0x96}, {0x01}};
    case Op::ShuffleXor:
    case Op::ShuffleIndex:
      return {{31, kWholeWarp}, {0x181F, kWholeWarp}, {11, kWholeWarp}};
    case Op::VoteAny:
    case Op::Elect:
    case Op::WarpBarrier:
      return {{kWholeWarp}};
    case Op::CopyAsync:
      return {{16}};
    case Op::Barrier:
      return {{kFormKernelThreads}};
    case Op::CopyAsyncCached:
      return {{4}, {8}, {16}};
    case Op::WarpgroupMma:
    case Op::WarpgroupMmaShared:  // Forms with fewer take the first ones.
      return {{1, 0xFFFFFFFF, 1, 1, 0}};
    case Op::MmaScaled:
      return {{0, 0, 0, 0}};
    case Op::CopyAsyncWait:
    case Op::WarpgroupWait:
    case Op::StoreWait:
    case Op::StoreWaitRead:
      return {{1}};
    case Op::RaiseRegisters:
      return {{256}};
    case Op::LowerRegisters:
      return {{24}};
    default:
      return {{}};
  }
}

// Operand i lives in register i of its class. The registers from 200 on are scratch.

std::string load_operand(RegisterClass register_class, int i) {
  std::string low = fmt::format("  ld.global.b32 %r{}, [%rd200+{}];\n", i, 8 * i);
  switch (register_class) {
    case RegisterClass::Pred:
      return low + fmt::format("  setp.ne.u32 %p{0}, %r{0}, 0;\n", i);
    case RegisterClass::B16:
      return low + fmt::format("  cvt.u16.u32 %h{0}, %r{0};\n", i);
    case RegisterClass::B8:
      return low + fmt::format("  mov.b32 {{%b{0}, %b100, %b101, %b102}}, %r{0};\n", i);
    case RegisterClass::B32:
      return low;
    default:
      return low +
             fmt::format(
                 "  ld.global.b32 %r200, [%rd200+{1}];\n  cvt.u64.u32 %rd202, %r200;\n"
                 "  shl.b64 %rd202, %rd202, 32;\n  cvt.u64.u32 %rd{0}, %r{0};\n  or.b64 %rd{0}, %rd{0}, %rd202;\n",
                 i, 8 * i + 4);
  }
}

std::string store_result(RegisterClass register_class, int i) {
  std::string low = fmt::format("  st.global.b32 [%rd201+{}], %r{};\n", 8 * i, i);
  switch (register_class) {
    case RegisterClass::Pred:
      return fmt::format("  selp.b32 %r{0}, 1, 0, %p{0};\n", i) + low;
    case RegisterClass::B16:
      return fmt::format("  cvt.u32.u16 %r{0}, %h{0};\n", i) + low;
    case RegisterClass::B8:
      return fmt::format("  cvt.rn.f16x2.e2m1x2 %r{0}, %b{0};\n", i) + low;
    case RegisterClass::B32:
      return low;
    default:
      return fmt::format(
          "  cvt.u32.u64 %r{0}, %rd{0};\n{1}  shr.u64 %rd202, %rd{0}, 32;\n"
          "  cvt.u32.u64 %r200, %rd202;\n  st.global.b32 [%rd201+{2}], %r200;\n",
          i, low, 8 * i + 4);
  }
}

}  // namespace

std::vector<ptx::Slot> operand_slots(const ptx::Form& form) {
  std::vector<ptx::Slot> slots;
  for (const ptx::Slot& slot : form.slots) {
    if (slot.role != Role::Discard) slots.insert(slots.end(), slot.count, {slot.role, slot.type});
  }
  return slots;
}

bool stands_for_its_row(const ptx::Form& form) {
  return !is_warpgroup_mma(form) || form.width == 8 || form.width == 72 || form.width == 256;
}

int immediate_variants(const ptx::Form& form) { return static_cast<int>(immediate_choices(form).size()); }

std::string form_entry(const ptx::Form& form, const std::string& name, int variant, bool constant_sources) {
  const ptx::Entry names{.parameters = {{"word"}, {"in"}, {"map"}}, .labels = {"next"}};
  const std::vector<std::uint64_t> immediates = immediate_choices(form).at(variant);
  std::size_t immediates_used = 0;
  ptx::Instruction instruction{&form};
  std::string loads, stores;
  for (const ptx::Slot& slot : operand_slots(form)) {
    const ptx::Register reg{register_class(slot.type), static_cast<int>(instruction.operands.size())};
    ptx::Operand& operand = instruction.operands.emplace_back(reg);
    if (is_result(slot.role)) {
      stores += store_result(reg.register_class, reg.index);
    } else if (slot.role == Role::Immediate) {
      operand = ptx::Immediate{immediates.at(immediates_used++)};
    } else if (slot.role == Role::Source && constant_sources) {
      operand = ptx::Immediate{form.op == Op::CopyBulk || form.op == Op::CopyBulkToBlock ? 16U : 1U};
    } else if (slot.role == Role::ParamAddress) {
      operand = ptx::ParameterRef{bits(slot.type) == 64 ? 1 : 0};
    } else if (slot.role == Role::ParamName) {
      operand = ptx::ParameterRef{2};
    } else if (slot.role == Role::Label) {
      operand = ptx::Label{0};
    } else {
      loads += load_operand(reg.register_class, reg.index);
      if (slot.role == Role::Accumulator) stores += store_result(reg.register_class, reg.index);
      if (slot.role == Role::GlobalAddress || slot.role == Role::SharedAddress) operand = ptx::Address{reg, -32};
    }
  }
  return fmt::format(R"(
.visible .entry {0}(
  .param .u64 in,
  .param .u64 out,
  .param .u32 word{6})
.reqntid {1}
{{
  .reg .pred %p<200>;
  .reg .b16 %h<200>;
  .reg .b32 %r<202>;
  .reg .b64 %rd<203>;
  .reg .b8 %b<200>;
  mov.b32 %r200, %ctaid.x;
  mov.b32 %r201, %tid.x;
  mul.lo.u32 %r200, %r200, {1};
  add.u32 %r200, %r200, %r201;
  mul.wide.u32 %rd202, %r200, {2};
  ld.param.b64 %rd200, [in];
  ld.param.b64 %rd201, [out];
  add.u64 %rd200, %rd200, %rd202;
  add.u64 %rd201, %rd201, %rd202;
{3}  {4}
  next:
{5}  ret;
}}
)",
                     name, kFormKernelThreads, 8 * instruction.operands.size(), loads, print(names, instruction),
                     stores, form.op == Op::ParameterAddress ? ",\n  .param .align 64 .b8 map[128]" : "");
}

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  return text.replace(text.find(from), from.size(), to);
}

std::string module_head(int sm, int ptx_version, bool exact) {
  return fmt::format(".version {}.{}\n.target sm_{}{}\n.address_size 64\n", ptx_version / 10, ptx_version % 10, sm,
                     exact ? "a" : "");
}

}  // namespace ptxgen::test
