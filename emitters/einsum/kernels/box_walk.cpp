#include "emitters/einsum/kernels/box_walk.hpp"

#include <algorithm>

#include "emitters/einsum/planning/memory_units.hpp"
#include "ptxgen/tile/shared.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;
using tile::ceil_div;

struct Lanes {
  std::vector<int> along;  ///< By strand.
  int rounds = 1;
};

/// The lanes for the strands from `first` on that take the fewest rounds, and of those the ones that favour early
/// strands.
Lanes spread(const std::vector<int>& counts, std::size_t first, int threads, int lanes_for_line) {
  if (first == counts.size()) return {};
  const int count = counts[first], most = std::min(count, threads);
  Lanes best{.rounds = INT32_MAX};
  for (int lanes = most; lanes >= std::min(most, lanes_for_line); --lanes) {
    // One lane fewer would do in as many rounds, and leave more for the next strands.
    if (lanes > lanes_for_line && ceil_div(count, lanes - 1) == ceil_div(count, lanes)) continue;
    Lanes rest = spread(counts, first + 1, threads / lanes, ceil_div(lanes_for_line, lanes));
    rest.rounds *= ceil_div(count, lanes);
    rest.along.insert(rest.along.begin(), lanes);
    if (rest.rounds < best.rounds) best = std::move(rest);
  }
  return best;
}

}  // namespace

void place_in(const Box& box, const U32& index, Position& position) {
  U32 rest = index;
  for (const Side& side : box) {
    position[side.axis] = &side == &box.back() ? rest : U32{rest % side.length};
    rest = rest / side.length;
  }
}

U32 index_in(const Box& box, const Position& position) {
  U32 index = 0;
  for (int stride = 1; const auto [axis, length] : box) {
    index = index + position[axis] * stride;
    stride *= length;
  }
  return index;
}

std::vector<BoxPiece> pieces_of(const IndexProgram& program, const BoxView& view, const U32& thread, int threads) {
  std::vector<int> counts(view.strands.size());
  std::ranges::transform(view.strands, counts.begin(), [](const Box& strand) { return volume(strand); });
  counts.front() /= view.vector;
  // Neighbouring threads cover a cache line before they spread out, if the box has one to give.
  const Lanes lanes = spread(counts, 0, threads, ceil_div(std::min(view.run_bytes, kLineBytes), view.vector_bytes()));

  std::vector<U32> own;
  U32 rest = thread;
  int busy = 1;
  for (const int along : lanes.along) {
    own.emplace_back(rest % along);
    rest = rest / along;
    busy *= along;
  }

  std::vector<BoxPiece> pieces;
  for (int round = 0; round < lanes.rounds; ++round) {
    BoxPiece piece{.flat = Position(program.axes()), .exists = thread < busy};
    for (int i = 0, turns = round; i < std::ssize(counts); ++i) {
      const int rounds = ceil_div(counts[i], lanes.along[i]);
      const U32 index = own[i] + turns % rounds * lanes.along[i];
      piece.flat[view.strands[i].front().axis] = index * (i == 0 ? view.vector : 1);
      piece.exists = piece.exists & (index < counts[i]);
      turns /= rounds;
    }
    const Box& strand = view.strands.front();
    for (int i = 0; i < view.vector; ++i) {
      place_in(strand, piece.flat[strand.front().axis] + i, piece.elements.emplace_back(piece.flat));
    }
    pieces.push_back(std::move(piece));
  }
  return pieces;
}

}  // namespace ptxgen::emitters
