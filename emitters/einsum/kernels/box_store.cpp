#include "emitters/einsum/kernels/box_store.hpp"

#include <algorithm>

#include "emitters/kit/scalars.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;
using Store = std::function<void()>;

/// A load from global memory cannot pass a store, so this many values are loaded before the first is stored.
constexpr int kValuesTogether = 32;

Places places_of(const BoxPiece& piece, const std::function<Ptr(const Position&)>& place_of) {
  Places places(piece.elements.size());
  std::ranges::transform(piece.elements, places.begin(), place_of);
  return places;
}

Places in_a_row(const Ptr& first, int size, int count) {
  Places places(count);
  for (int i = 0; i < count; ++i) places[i] = first + i * size;
  return places;
}

Store moving_bits(model::Element element, const Places& from, const Places& to, const Pred& exists,
                  const Pred& wanted) {
  const int size = info(element).block_bytes, count = static_cast<int>(from.size()), bytes = size * count;
  const auto is_same = [](const Ptr& a, const Ptr& b) { return a.address().same_as(b.address()); };
  if (bytes >= 4 && std::ranges::equal(from, in_a_row(from[0], size, count), is_same)) {
    return [=, words = load_words_if(exists, from[0], bytes)] { store_words(to[0], words, wanted); };
  }
  return [=, bits = bits_element(element), values = load_scalars(bits_element(element), from, exists)] {
    store_scalars(bits, to, values, wanted);
  };
}

}  // namespace

void store_box(const TileSpace& space, const StagedBox& staged, const BoxView& view, const Position& corner,
               const Ptr& out, const Results& results, const U32& thread, int threads) {
  const IndexProgram& program = space.program();
  const int output = program.output();
  const auto prepare = [&](const BoxPiece& piece) -> Store {
    const Pred wanted = piece.exists & space.is_inside(staged.box, corner, piece.elements.front());
    const Places from = places_of(piece, staged.place_of);
    const Places to = in_a_row(space.moved(output, out, piece.flat), view.element_bytes, view.vector);
    if (staged.holds_results) return moving_bits(staged.format.place().element, from, to, piece.exists, wanted);

    const auto places_in = [&, to](int tensor) {
      const Ptr first = space.address(tensor, corner);
      return tensor == output ? to
                              : places_of(piece, [&](const Position& at) { return space.moved(tensor, first, at); });
    };
    Numbers sums = staged.format.load(from, piece.exists);
    for (const int factor : staged.factors) {
      const Numbers others = space.tensors().formats[factor].load(places_in(factor), wanted);
      for (std::size_t i = 0; i < sums.size(); ++i) sums[i] = multiply_add(sums[i], others[i]);
    }
    return [=, &results, finished = results.finished(sums, places_in, wanted)] {
      results.store(finished, places_in, wanted);
    };
  };

  const std::vector<BoxPiece> pieces = pieces_of(program, view, thread, threads);
  const int words = staged.holds_results ? 1 : std::max(info(program.sum_element()).block_bytes / 4, 1);
  const std::size_t together = std::max(kValuesTogether / words / view.vector, 1);
  for (std::size_t first = 0; first < pieces.size(); first += together) {
    std::vector<Store> stores;
    for (std::size_t i = first; i < std::min(first + together, pieces.size()); ++i)
      stores.push_back(prepare(pieces[i]));
    for (const Store& store : stores) store();
  }
}

}  // namespace ptxgen::emitters
