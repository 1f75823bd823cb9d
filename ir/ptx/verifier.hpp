#pragma once

#include <stdexcept>
#include <string_view>

#include "ir/ptx/module.hpp"

namespace ptxgen::ptx {

/// Text that is no PTX of the instruction table, or a module that breaks its rules.
struct InvalidPtx : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Whether an entry, a parameter or a label may have this name.
bool is_identifier(std::string_view name);

/// Throws InvalidPtx, naming the entry and the instruction, unless names are legal and unique, operands fit their
/// slots, registers are declared and defined on every path to their uses, labels are placed once, and the target and
/// version have every instruction.
void verify(const Module& module);

}  // namespace ptxgen::ptx
