// An entry decoded for running: labels are resolved, and every operand is an index into the register file.
#pragma once

#include <vector>

#include "ir/ptx/module.hpp"
#include "ir/sim/registers.hpp"

namespace ptxgen::sim {

struct Step {
  Computation compute = nullptr;  ///< Null if the instruction involves more than registers.
  const ptx::Form* form = nullptr;
  std::uint32_t first_argument = 0;
  std::uint32_t guard = 0;  ///< A predicate register, constantly true for an unguarded instruction.
  LaneMask guard_flip = 0;
  int line = 0;
  int statement = 0;  ///< In the entry's body.
};

/// A register that holds one value in every lane throughout a launch.
struct Uniform {
  ptx::RegisterClass register_class = ptx::RegisterClass::B32;
  std::uint32_t index = 0;
  std::uint64_t bits = 0;
};

/// The special registers are the first words of the register file, in the order of `ptx::Special`.
struct Program {
  ptx::Entry entry;
  std::vector<Step> steps;
  std::vector<Argument> arguments;
  std::vector<Uniform> constants;
  std::vector<Uniform> parameters;  ///< Their bits come with the launch.
  std::uint32_t predicates = 0;
  std::uint32_t words = 0;
  std::uint32_t double_words = 0;
  int narrowest_shared_write = 0;  ///< In bytes.
};

/// Takes an entry of a verified module. Throws InvalidPtx for a form that the simulator does not know.
Program decode(ptx::Entry entry, int compute_capability);

}  // namespace ptxgen::sim
