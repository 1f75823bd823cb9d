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
    case Op::Elect:
    case Op::WarpBarrier:
      return {{kWholeWarp}};
    case Op::CopyAsync:
      return {{16}};
    case Op::Barrier:
      return {{1, kFormKernelThreads}};
    default:
      return {{}};
  }
}

// Operand i lives in register i of its class. The registers from 100 on are scratch.

std::string load_operand(RegisterClass register_class, int i) {
  std::string low = fmt::format("  ld.global.b32 %r{}, [%rd100+{}];\n", i, 8 * i);
  switch (register_class) {
    case RegisterClass::Pred:
      return low + fmt::format("  setp.ne.u32 %p{0}, %r{0}, 0;\n", i);
    case RegisterClass::B16:
      return low + fmt::format("  cvt.u16.u32 %h{0}, %r{0};\n", i);
    case RegisterClass::B32:
      return low;
    default:
      return low +
             fmt::format(
                 "  ld.global.b32 %r100, [%rd100+{1}];\n  cvt.u64.u32 %rd102, %r100;\n"
                 "  shl.b64 %rd102, %rd102, 32;\n  cvt.u64.u32 %rd{0}, %r{0};\n  or.b64 %rd{0}, %rd{0}, %rd102;\n",
                 i, 8 * i + 4);
  }
}

std::string store_result(RegisterClass register_class, int i) {
  std::string low = fmt::format("  st.global.b32 [%rd101+{}], %r{};\n", 8 * i, i);
  switch (register_class) {
    case RegisterClass::Pred:
      return fmt::format("  selp.b32 %r{0}, 1, 0, %p{0};\n", i) + low;
    case RegisterClass::B16:
      return fmt::format("  cvt.u32.u16 %r{0}, %h{0};\n", i) + low;
    case RegisterClass::B32:
      return low;
    default:
      return fmt::format(
          "  cvt.u32.u64 %r{0}, %rd{0};\n{1}  shr.u64 %rd102, %rd{0}, 32;\n"
          "  cvt.u32.u64 %r100, %rd102;\n  st.global.b32 [%rd101+{2}], %r100;\n",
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

int immediate_variants(const ptx::Form& form) { return static_cast<int>(immediate_choices(form).size()); }

std::string form_entry(const ptx::Form& form, const std::string& name, int variant, bool constant_sources) {
  const ptx::Entry names{.parameters = {{"word"}, {"in"}}, .labels = {"next"}};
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
    } else if (slot.role == Role::Label) {
      operand = ptx::Label{0};
    } else {
      loads += load_operand(reg.register_class, reg.index);
      if (slot.role == Role::GlobalAddress || slot.role == Role::SharedAddress) operand = ptx::Address{reg, -32};
    }
  }
  return fmt::format(R"(
.visible .entry {0}(
  .param .u64 in,
  .param .u64 out,
  .param .u32 word)
.reqntid {1}
{{
  .reg .pred %p<100>;
  .reg .b16 %h<100>;
  .reg .b32 %r<102>;
  .reg .b64 %rd<103>;
  mov.b32 %r100, %ctaid.x;
  mov.b32 %r101, %tid.x;
  mul.lo.u32 %r100, %r100, {1};
  add.u32 %r100, %r100, %r101;
  mul.wide.u32 %rd102, %r100, {2};
  ld.param.b64 %rd100, [in];
  ld.param.b64 %rd101, [out];
  add.u64 %rd100, %rd100, %rd102;
  add.u64 %rd101, %rd101, %rd102;
{3}  {4}
  next:
{5}  ret;
}}
)",
                     name, kFormKernelThreads, 8 * instruction.operands.size(), loads, print(names, instruction),
                     stores);
}

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  return text.replace(text.find(from), from.size(), to);
}

std::string module_head(int sm, int ptx_version) {
  return fmt::format(".version {}.{}\n.target sm_{}\n.address_size 64\n", ptx_version / 10, ptx_version % 10, sm);
}

}  // namespace ptxgen::test
