#include "ir/tile/panels.hpp"

#include "ir/dsl/convert.hpp"
#include "ir/tile/mma.hpp"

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

Ptr StagedMatrix::at(const U32& row, const U32& column) const {
  return memory +
         (transposed ? panels.offset_of(column, row * element_bytes) : panels.offset_of(row, column * element_bytes));
}

Ptr StagedMatrix::square(const U32& row, const U32& column, const U32& lane, int height) const {
  const U32 down = row + (lane & (height - 8)), across = column + lane / 16 * 8;
  return transposed ? at(down, across + lane % 8) : at(down + lane % 8, across);
}

void StagedMatrix::store_square(const U32& row, const U32& column, const U32& lane, std::span<const Value, 8> sums,
                                Type type) const {
  if (type != Type::F32) {
    const auto pair = [&](int i) { return floats_to_pair(sums[2 * i], sums[2 * i + 1], type); };
    return store_matrices(square(row, column, lane), {pair(0), pair(1), pair(2), pair(3)}, transposed);
  }
  const MmaLane own{lane};
  for (int i = 0; i < 8; ++i)
    store(at(row + own.quad + i / 2 % 2 * 8, column + own.column(i % 2) + i / 4 * 8), sums[i].reinterpret(Type::U32),
          4);
}

}  // namespace ptxgen::tile
