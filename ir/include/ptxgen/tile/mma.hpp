// Warp-wide matrix products: D[m, n] = A[m, k] B[k, n] + C[m, n].
//
// In every shape the warp is eight quads of four lanes. With quad = lane / 4 and member = lane % 4, a lane holds
//
//     A  registers 0 and 2: row quad; 1 and 3: row quad + 8     at the same k as B's registers 0 and 1
//     B  column quad
//     C  element i: row quad + 8 (i / 2), column 2 member + i % 2
//
// A sum does not care about the order of k, so a caller may fill A and B in any order that the two share.
#pragma once

#include <array>

#include "ptxgen/dsl/kernel.hpp"

namespace ptxgen::tile {

inline constexpr int kMmaRows = 16;
inline constexpr int kMmaColumns = 8;
inline constexpr int kQuadSize = 4;

using FragmentA = std::array<dsl::U32, 4>;
using FragmentB = std::array<dsl::U32, 2>;
using FragmentC = std::array<dsl::Value, 4>;

/// One product over 32 bytes of k. On sm_75 it takes several smaller instructions.
struct MmaAtom {
  ptx::Opcode opcode;

  /// The atom for an A of `type`: F16, BF16, E4M3, S8 or U8. Both kinds of integers meet signed bytes in B.
  static MmaAtom of(dsl::Type type);

  FragmentC zero() const;
  FragmentC operator()(const FragmentA& a, const FragmentB& b, const FragmentC& c) const;
  /// Over the first or the second half of the depth alone, for F16 or S8.
  FragmentC half(int which, const FragmentA& a, const FragmentB& b, const FragmentC& c) const;
};

/// With `Feature::BlockScaling`: an A of E4M3, or of E2M1 in bits 2 to 5 of each byte, times a B of E4M3. Each lane
/// gives the UE8M0 scales of row `quad` + 8 (`member` % 2) and of its column.
FragmentC multiply_scaled(dsl::Type type, const FragmentA& a, const FragmentB& b, const FragmentC& c,
                          const dsl::U32& row_scale, const dsl::U32& column_scale);

/// For F64, from sm_90, with a depth of 8. Each register holds one value.
inline constexpr ptx::Opcode kDoubleMma{ptx::Op::MmaM16N8K8, dsl::Type::F64, dsl::Type::F64};
FragmentC multiply_doubles(const std::array<dsl::Value, 4>& a, const std::array<dsl::Value, 2>& b, const FragmentC& c);

/// Where a lane stands in the fragments.
struct MmaLane {
  explicit MmaLane(const dsl::U32& lane) : quad(lane / kQuadSize), member(lane % kQuadSize) {}

  /// The column of accumulator elements `side` and `side` + 2.
  dsl::U32 column(int side) const { return 2 * member + side; }

  /// The `value` of the quad that holds column `column(side)` of B.
  dsl::Value from_column(const dsl::Value& value, int side) const;

  dsl::U32 quad;
  dsl::U32 member;
};

/// The `value` of this lane's quad's lane `member`.
dsl::Value shuffle_in_quad(const dsl::Value& value, const dsl::U32& member);

/// Lane i of a quad gets word i of each of its lanes.
dsl::Words transpose_in_quad(dsl::Words words, const dsl::U32& member);

/// Four 8 x 8 matrices of 16-bit values. Lane 8 j + i gives row i of matrix j, and gets pair `member` of row `quad` of
/// each; or if they are `transposed`, column `quad` of rows 2 `member` and the next.
dsl::Words load_matrices(const dsl::Ptr& row, bool transposed = false);

/// The reverse.
void store_matrices(const dsl::Ptr& row, const std::array<dsl::U32, 4>& pairs, bool transposed);

}  // namespace ptxgen::tile
