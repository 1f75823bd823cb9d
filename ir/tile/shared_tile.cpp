#include "ir/tile/shared_tile.hpp"

namespace ptxgen::tile {

using namespace dsl;

U32 Panels::offset_of(const U32& row, const U32& offset) const {
  const std::uint64_t in_chunk = offset.addend() % offset.without_addend().alignment(kChunkBytes);
  const U32 near_row = row.without_addend() + row.addend() % 8;
  const U32 near_offset = offset.without_addend() + (offset.addend() % width - in_chunk);
  const U32 phase = near_row / (kSwizzleBytes / width) % (width / kChunkBytes);
  const U32 near = near_offset / width * pitch() + near_row * width + (near_offset % width ^ phase * kChunkBytes);
  return near + (offset.addend() / width * pitch() + row.addend() / 8 * 8 * width + in_chunk);
}

Ptr SharedTile::at(const U32& row, const U32& column) const {
  return memory +
         (transposed ? panels.offset_of(column, row * element_bytes) : panels.offset_of(row, column * element_bytes));
}

Ptr SharedTile::matrix_row(const U32& row, const U32& column, const U32& lane) const {
  return transposed ? at(row, column + lane % 8) : at(row + lane % 8, column);
}

Ptr SharedTile::square(const U32& row, const U32& column, const U32& lane) const {
  return matrix_row(row + (lane & 8), column + lane / 16 * 8, lane);
}

Ptr SharedTile::square_across(const U32& row, const U32& column, const U32& lane, int height) const {
  return matrix_row(row + (height > 8 ? lane / 16 * 8 : 0), column + (lane & 8), lane);
}

int SharedTile::bytes_to(int row, int column) const {
  const SharedTile at_zero{{Space::Shared, U32{0}}, panels, element_bytes, transposed};
  return static_cast<int>(at_zero.at(row, column).address().constant().value());
}

}  // namespace ptxgen::tile
