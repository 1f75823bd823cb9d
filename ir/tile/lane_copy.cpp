#include "ptxgen/tile/lane_copy.hpp"

#include <algorithm>

namespace ptxgen::tile {

using namespace dsl;

bool LaneCopy::can_be_async(const Kernel& k) const {
  return k.target().has(ptx::Feature::AsyncCopies) && bytes >= 4 && from.address().alignment(bytes) == bytes;
}

void LaneCopy::start(Kernel& k) const {
  k.emit({bytes == kPieceBytes && !is_reread ? ptx::Op::CopyAsync : ptx::Op::CopyAsyncCached},
         {to.address(), from.address(), bytes, valid_bytes}, wanted);
}

Words LaneCopy::load() const {
  if (bytes < 4) return {dsl::load(from, bytes, wanted & (valid_bytes != 0))};
  return load_words(from, bytes, select(wanted, valid_bytes, 0));
}

void LaneCopy::store(const Words& loaded) const {
  bytes < 4 ? dsl::store(to, loaded[0], bytes, wanted) : store_words(to, loaded, wanted);
}

std::vector<TilePiece> deal_pieces(int rows, int row_bytes, const U32& thread, int threads, int piece_bytes) {
  const int across = std::min(row_bytes / piece_bytes, threads);
  // A thread's rows lie `down` apart. At an even distance they are likelier to have the same offset from a 16-byte
  // boundary, and so to share one address.
  const int down = std::max(threads / across / 2 * 2, 1);
  std::vector<TilePiece> pieces;
  for (int first_row = 0; first_row < rows; first_row += down) {
    for (int first_byte = 0; first_byte < row_bytes; first_byte += across * piece_bytes) {
      const U32 offset = thread % across * piece_bytes + first_byte;
      pieces.push_back({min(thread / across, std::min(down, rows) - 1) + first_row, offset,
                        (thread < across * std::min(down, rows - first_row)) & (offset < row_bytes)});
    }
  }
  return pieces;
}

}  // namespace ptxgen::tile
