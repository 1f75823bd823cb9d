#pragma once

#include <string>

#include "ir/ptx/module.hpp"

namespace ptxgen::ptx {

/// The module's text: ASCII, and the same bytes under any locale.
std::string print(const Module& module);

/// One instruction of `entry`, without indentation or line end.
std::string print(const Entry& entry, const Instruction& instruction);

}  // namespace ptxgen::ptx
