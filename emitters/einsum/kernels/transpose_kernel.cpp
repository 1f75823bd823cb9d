#include "emitters/einsum/kernels/transpose_kernel.hpp"

#include <algorithm>

#include "emitters/einsum/kernels/box_store.hpp"
#include "ptxgen/tile/shared.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;

/// A tile in shared memory. What the input has in a row stays so. A thread gathers its vector of the output from
/// several such rows, so the rows that neighbouring threads read at once are laid side by side, an odd number of
/// vectors apart:
///
///     row of a 4-element vector's thread     0  4  8  12 ...   1  5  9  13 ...   2  6 ...
class TileLayout {
 public:
  TileLayout(const Box& box, const BoxView& read, const BoxView& written) : bytes_(read.element_bytes) {
    const Box& row = read.strands.front();
    const Side gathered = written.strands.front().front();
    const int vector = written.strands.front().size() == 1 ? written.vector : 1;
    const Side within{gathered.axis, vector}, across{gathered.axis, gathered.length / vector};
    const auto pad = [&](int run) { bytes_ = tile::conflict_free_pitch(bytes_, run); };

    // A row of short sides may end in the gathered one, and is then padded after each vector of that.
    const bool ends_row = row.size() > 1 && row.back() == gathered && volume(row) / across.length % read.vector == 0;
    const bool is_apart = std::ranges::count(row, gathered) == 0;
    for (const Side& side : row) add(ends_row && side == gathered ? within : side, 1, ends_row && side == gathered);
    if (ends_row || is_apart) {
      pad(std::max(read.vector_bytes(), 4));
      add(across, vector, false);
    }
    for (const Side& side : box) {
      if (side != gathered && std::ranges::count(row, side) == 0) add(side, 1, false);
    }
    if (is_apart && vector > 1) {
      pad(std::max(Size{volume(row) * read.element_bytes}.alignment(64), 4));
      add(within, 1, true);
    }
  }

  int bytes() const { return bytes_; }

  U32 offset_of(const Position& position) const {
    U32 offset = 0;
    for (const auto& [side, divisor, wraps, stride] : digits_) {
      const U32 digit = position[side.axis] / divisor;
      offset = offset + (wraps ? U32{digit % side.length} : digit) * stride;
    }
    return offset;
  }

 private:
  struct Digit {
    Side side;
    int divisor;
    bool wraps;
    int stride;
  };

  void add(const Side& side, int divisor, bool wraps) {
    digits_.push_back({side, divisor, wraps, bytes_});
    bytes_ *= side.length;
  }

  std::vector<Digit> digits_;
  int bytes_;
};

}  // namespace

Launchable emit_transpose(const model::Kernel& interface, const std::string& name, const IndexProgram& program,
                          const TransposeSchedule& schedule, const ptx::Target& target) {
  constexpr int kThreads = TransposeSchedule::kThreads;
  EntryBuilder k{interface, name, target, kThreads};
  // Left to itself, ptxas spills to fit more blocks than conversions have registers for.
  if (!only_rearranges(program)) k.set_blocks_per_sm(2);
  TileSpace space{k, program};
  const TileSpace::Counter tiles = space.counter("tiles", schedule.tiles);
  const BoxView read{program, kTransposeInput, schedule.box, BoxView::Use::Registers};
  // After the sides that are contiguous in the output, threads take those of the input, which are rows in shared
  // memory.
  Box by_rows = read.strands.front();
  std::ranges::copy_if(schedule.box, std::back_inserter(by_rows),
                       [&](const Side& side) { return std::ranges::count(read.strands.front(), side) == 0; });
  const BoxView written{program, kTransposeOutput, by_rows, BoxView::Use::Registers};
  const TileLayout layout{schedule.box, read, written};
  const StagedBox staged{schedule.box, space.tensors().formats[kTransposeInput],
                         [&](const Position& position) { return k.shared_memory() + layout.offset_of(position); },
                         only_rearranges(program)};
  const Results results{k, program, space.tensors()};

  Position corner = space.origin();
  tiles.place(k.block().at_most(tiles.count().facts().max - 1), corner);
  k.wait_for_previous_kernel();
  k.let_next_kernel_start();

  k.phase("Read the tile");
  const int bytes = read.vector_bytes();
  const std::vector<BoxPiece> pieces = pieces_of(program, read, k.thread(), kThreads);
  std::vector<Words> loaded(pieces.size());
  std::ranges::transform(pieces, loaded.begin(), [&](const BoxPiece& piece) {
    return load_words_if(piece.exists & space.is_inside(schedule.box, corner, piece.elements.front()),
                         space.moved(kTransposeInput, space.address(kTransposeInput, corner), piece.flat), bytes);
  });
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    const Ptr to = staged.place_of(pieces[i].elements.front()).multiple_of(bytes);
    bytes < 4 ? store(to, loaded[i][0], bytes, pieces[i].exists) : store_words(to, loaded[i], pieces[i].exists);
  }
  k.block_barrier();

  k.phase("Write it");
  store_box(space, staged, written, corner, space.address(kTransposeOutput, corner), results, k.thread(), kThreads);
  return k.finish({tile_count(program, schedule.tiles).expr(), 1, 1}, layout.bytes());
}

}  // namespace ptxgen::emitters
