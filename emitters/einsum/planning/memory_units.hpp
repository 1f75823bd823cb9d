// The pieces in which a card moves memory.
#pragma once

namespace ptxgen::emitters {

inline constexpr int kWordBytes = 4;     ///< A register, and the width of a bank of shared memory.
inline constexpr int kVectorBytes = 16;  ///< A thread's widest access.
inline constexpr int kSectorBytes = 32;  ///< The least that L2 reads or writes.
inline constexpr int kLineBytes = 128;   ///< What L1 serves in a cycle.

}  // namespace ptxgen::emitters
