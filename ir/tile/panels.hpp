// How a matrix lies in shared memory for tensor copies and warpgroup MMAs: cut into panels that are 16 to 128 bytes
// wide, one after the other. Within a panel, the 16-byte chunks of a row are swizzled so that the same chunk of eight
// rows falls into eight different banks. With a width of 64:
//
//     rows 0, 1:  0 1 2 3      rows 4, 5:  2 3 0 1
//     rows 2, 3:  1 0 3 2      rows 6, 7:  3 2 1 0
#pragma once

#include <span>

#include "ir/dsl/memory.hpp"

namespace ptxgen::tile {

inline constexpr int kSwizzleBytes = 128;
inline constexpr int kSwizzlePeriod = 8 * kSwizzleBytes;  ///< What a swizzled tile is aligned to.

struct Panels {
  static constexpr int kChunkBytes = 16;

  int rows = 0;       ///< A multiple of 8.
  int row_bytes = 0;  ///< Over all panels.
  int width = 0;

  /// The widest panels that tile `bytes`, a multiple of a chunk.
  static int width_for(int bytes) { return dsl::Value{bytes}.alignment(kSwizzleBytes); }

  int count() const { return row_bytes / width; }
  int pitch() const { return rows * width; }
  int bytes() const { return rows * row_bytes; }

  /// Where byte `offset` of row `row` lies. Constants that the swizzle cannot touch stay constants.
  dsl::U32 offset_of(const dsl::U32& row, const dsl::U32& offset) const;
};

/// A matrix of elements in panels. Their rows are its rows or, if it is `transposed`, its columns.
struct StagedMatrix {
  dsl::Ptr memory;
  Panels panels;
  int element_bytes = 2;
  bool transposed = false;

  dsl::Ptr at(const dsl::U32& row, const dsl::U32& column) const;

  /// What `lane` gives `load_matrices` or `store_matrices` for the 16 x 16 halves from this corner on, whose four
  /// matrices go down and then across. With a `height` of 8, the second and the fourth repeat those above them.
  dsl::Ptr square(const dsl::U32& row, const dsl::U32& column, const dsl::U32& lane, int height = 16) const;

  /// A warp stores the 16 x 16 sums of two neighbouring accumulators, as f32 or rounded to `type`.
  void store_square(const dsl::U32& row, const dsl::U32& column, const dsl::U32& lane,
                    std::span<const dsl::Value, 8> sums, dsl::Type type) const;
};

}  // namespace ptxgen::tile
