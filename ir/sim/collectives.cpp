// Instructions that combine a whole warp's registers. The caller has checked that every lane is active.
#include "ir/sim/computations.hpp"

namespace ptxgen::sim {
namespace {

using ptx::Op;

template <Op kOp>
void shuffle(RegisterFile& registers, const Argument* arguments, LaneMask active) {
  const int control = registers.read<int>(arguments[3], 0);
  const int segment_bits = control >> 8 & 31;
  Lanes<std::uint32_t> results;
  for (int lane = 0; lane < kLanes; ++lane) {
    const int operand = registers.read<int>(arguments[2], lane) & 31;
    const int first = lane & segment_bits, last = first | (control & 31 & ~segment_bits);
    const int source = kOp == Op::ShuffleXor ? lane ^ operand : first | (operand & ~segment_bits);
    results[lane] = registers.read<std::uint32_t>(arguments[1], source <= last ? source : lane);
  }
  registers.write(arguments[0], results, active);
}

void vote_any(RegisterFile& registers, const Argument* arguments, LaneMask active) {
  registers.write(arguments[0], registers.predicates[arguments[1].index] != 0 ? kAllLanes : LaneMask{0}, active);
}

void elect(RegisterFile& registers, const Argument* arguments, LaneMask active) {
  registers.write(arguments[0], kLaneBit[first_lane(active)], active);
}

}  // namespace

Computation find_collective(const ptx::Form& form, int compute_capability) {
  if (form.op == Op::ShuffleXor) return shuffle<Op::ShuffleXor>;
  if (form.op == Op::ShuffleIndex) return shuffle<Op::ShuffleIndex>;
  if (form.op == Op::VoteAny) return vote_any;
  if (form.op == Op::Elect) return elect;
  return find_warp_mma(form, compute_capability);
}

}  // namespace ptxgen::sim
