// How a matrix lies in shared memory for tensor copies and warpgroup MMAs: cut into panels that are 16 to 128 bytes
// wide, one after the other. Within a panel, the 16-byte chunks of a row are swizzled so that the same chunk of eight
// rows falls into eight different banks. With a width of 64:
//
//     rows 0, 1:  0 1 2 3      rows 4, 5:  2 3 0 1
//     rows 2, 3:  1 0 3 2      rows 6, 7:  3 2 1 0
#pragma once

#include "ptxgen/dsl/memory.hpp"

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
struct SharedTile {
  dsl::Ptr memory;
  Panels panels;
  int element_bytes = 2;
  bool transposed = false;

  dsl::Ptr at(const dsl::U32& row, const dsl::U32& column) const;

  /// What `lane` gives `load_matrices` or `store_matrices` for the 16 x 16 values of 16 bits from this corner on, whose
  /// four matrices go down and then across.
  dsl::Ptr square(const dsl::U32& row, const dsl::U32& column, const dsl::U32& lane) const;

  /// The same, but they go across and then down, as an MMA's operand B does. With a `height` of 8, the last two
  /// repeat the first two.
  dsl::Ptr square_across(const dsl::U32& row, const dsl::U32& column, const dsl::U32& lane, int height) const;

  /// The bytes from the first element to one where the swizzle starts afresh, which is every eight rows of the panels,
  /// or to one in their first row.
  int bytes_to(int row, int column) const;

  /// The tile from row `index` times `rows` on.
  SharedTile below(const dsl::U32& index, int rows) const {
    return {memory.at(index, bytes_to(rows, 0)), panels, element_bytes, transposed};
  }

 private:
  dsl::Ptr matrix_row(const dsl::U32& row, const dsl::U32& column, const dsl::U32& lane) const;
};

}  // namespace ptxgen::tile
