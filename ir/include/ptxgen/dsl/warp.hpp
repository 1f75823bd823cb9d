// Exchanges within a warp. All 32 lanes must reach each of them together.
#pragma once

#include "ptxgen/dsl/value.hpp"

namespace ptxgen::dsl {

inline constexpr int kWarpSize = 32;
inline constexpr std::uint32_t kAllLanes = 0xFFFF'FFFF;

/// Whether `condition` holds in any lane.
Pred any_lane(const Pred& condition);
/// The `value` of the lane whose number differs from this one's in the bits of `lane_bits`.
Value shuffle_xor(const Value& value, int lane_bits);

/// The `value` of lane `lane`, counted within each run of `lanes` neighbours, a power of two.
Value shuffle_from(const Value& value, const U32& lane, int lanes = kWarpSize);

/// Throws unless runs of so many lanes divide a warp.
void require_run_of_lanes(int lanes);

}  // namespace ptxgen::dsl
