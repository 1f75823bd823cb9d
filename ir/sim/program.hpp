// An entry decoded for running: labels are resolved, and every operand is an index into the register file.
#pragma once

#include <map>
#include <vector>

#include "ir/ptx/module.hpp"
#include "ir/sim/registers.hpp"

namespace ptxgen::sim {

/// An access to a register that some wgmma uses, by an instruction of another kind.
struct Touch {
  std::uint32_t index = 0;
  bool writes = false;
};

struct Step {
  Computation compute = nullptr;  ///< Null if the instruction involves more than registers.
  const ptx::Form* form = nullptr;
  std::uint32_t first_argument = 0;
  std::uint32_t guard = 0;  ///< A predicate register, constantly true for an unguarded instruction.
  LaneMask guard_flip = 0;
  int line = 0;
  int statement = 0;  ///< In the entry's body.
  std::vector<Touch> touches;
};

/// A register that holds one value in every lane throughout a launch.
struct Uniform {
  ptx::RegisterClass register_class = ptx::RegisterClass::B32;
  std::uint32_t index = 0;
  std::uint64_t bits = 0;
};

/// How many 64-bit words of a launch's arguments a parameter takes.
inline int launch_words(const ptx::Parameter& parameter) { return parameter.tensor_map ? ptx::kTensorMapBytes / 8 : 1; }

/// The special registers are the first words of the register file, in the order of `ptx::Special`.
struct Program {
  ptx::Entry entry;
  std::vector<Step> steps;
  std::vector<Argument> arguments;
  std::vector<Uniform> constants;
  std::vector<Uniform> parameters;  ///< Other than tensor maps. In place of bits, each has its word of the arguments.
  std::vector<std::uint64_t> tensor_map_offsets;  ///< In bytes among the arguments.
  std::uint32_t predicates = 0;
  std::uint32_t words = 0;
  std::uint32_t double_words = 0;
  int narrowest_shared_write = 0;  ///< In bytes.
  bool has_warpgroup_mma = false;

  int warps() const { return (entry.threads + kLanes - 1) / kLanes; }
};

/// Where each of a module's tables lies in global memory, by its name.
using TableAddresses = std::map<std::string, std::uint64_t>;

/// Takes an entry of a verified module. Throws InvalidPtx for a form that the simulator does not know.
Program decode(ptx::Entry entry, int compute_capability, const TableAddresses& tables);

}  // namespace ptxgen::sim
