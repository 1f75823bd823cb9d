#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace ptxgen::ptx {

/// What the address of a block's shared memory is a multiple of, unless an entry asks for more.
inline constexpr int kSharedAlignment = 16;

/// What a kernel may build on. Each follows from the instruction table.
enum class Feature : std::uint8_t {
  AsyncCopies,      ///< cp.async and mbarriers.
  Bf16,             ///< Its MMAs and arithmetic.
  BulkCopies,       ///< Of a run of bytes, started by one thread.
  TensorCopies,     ///< Of a box, through a tensor map.
  Clusters,         ///< Blocks that reach each other's shared memory.
  WarpgroupMma,     ///< wgmma.
  RegisterSplit,    ///< setmaxnreg.
  DependentLaunch,  ///< griddepcontrol.
  BlockScaling,     ///< MMAs that apply scales, and conversions from FP4.
};

/// A `.target`. Capabilities and PTX versions are written as 10 * major + minor.
struct Target {
  std::string_view name;
  int sm = 0;
  bool exact = false;    ///< An `a` target runs on its own capability only.
  int ptx_version = 0;   ///< The lowest that knows the target.
  int shared_bytes = 0;  ///< What a block may use on every card that runs the target's code.

  bool has(Feature feature) const;
};

std::span<const Target> targets();

/// Null if there is no such target.
const Target* find_target(std::string_view name);

/// For another of NVIDIA's names, such as sm_121 or sm_100a: the best target whose code such a card runs, or null.
const Target* target_in_place_of(std::string_view name);

}  // namespace ptxgen::ptx
