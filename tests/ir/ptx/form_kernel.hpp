// A kernel around any one form of the instruction table, so that a new row is tested without a new test.
#pragma once

#include <string>
#include <vector>

#include "ir/ptx/module.hpp"

namespace ptxgen::test {

inline constexpr int kFormKernelThreads = 128;

/// The form's slots with vectors flattened, one for each operand.
std::vector<ptx::Slot> operand_slots(const ptx::Form& form);

inline bool is_warpgroup_mma(const ptx::Form& form) {
  return !form.slots.empty() && form.slots[0].role == ptx::Role::Accumulator;
}

/// Of the 32 widths of each wgmma, the slower tests take three.
bool stands_for_its_row(const ptx::Form& form);

/// How many choices of its immediate-only operands a form is tried with.
int immediate_variants(const ptx::Form& form);

/// An entry with the parameters (in, out, word). Thread i of the grid has a record at index i of each, with 8 bytes for
/// every operand. It loads the sources from `in`, runs the form, and stores the results to `out`.
std::string form_entry(const ptx::Form& form, const std::string& name, int variant = 0, bool constant_sources = false);

/// `text` with the first `from` replaced. Throws if there is none, so that an edit cannot miss in silence.
std::string replaced(std::string text, std::string_view from, std::string_view to);

/// What precedes the entries in a module for the plain or the `a` target of this capability.
std::string module_head(int sm, int ptx_version, bool exact = false);

}  // namespace ptxgen::test
