#include "emitters/einsum/kernels/box_store.hpp"

#include <algorithm>

#include "emitters/kit/scalars.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;
using Places = std::vector<Ptr>;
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
  const auto touch = [](const Ptr& a, const Ptr& b) { return a.address().same_as(b.address()); };
  if (bytes >= 4 && std::ranges::equal(from, in_a_row(from[0], size, count), touch)) {
    return [=, words = load_words_if(exists, from[0], bytes)] { store_words(to[0], words, wanted); };
  }
  return [=, bits = bits_element(element), values = load_scalars(bits_element(element), from, exists)] {
    store_scalars(bits, to, values, wanted);
  };
}

}  // namespace

void store_box(const TileSpace& space, const StagedBox& staged, const BoxView& view, const Position& corner,
               const Ptr& out, const StoreSteps& steps, const U32& thread, int threads) {
  const IndexProgram& program = space.program();
  const int output = program.output(), last = static_cast<int>(program.tensors.size()) - 1;
  const auto prepare = [&](const BoxPiece& piece) -> Store {
    const Pred wanted = piece.exists & space.is_inside(staged.box, corner, piece.elements.front());
    const Places from = places_of(piece, staged.place_of);
    const Places to = in_a_row(space.moved(output, out, piece.flat), view.element_bytes, view.vector);
    if (steps.factors.empty() && !steps.continues) return moving_bits(staged.element, from, to, piece.exists, wanted);

    const auto places_in = [&](int tensor) {
      const Ptr first = space.address(tensor, corner);
      return tensor == output ? to
                              : places_of(piece, [&](const Position& at) { return space.moved(tensor, first, at); });
    };
    std::vector<Value> values = load_scalars(staged.element, from, piece.exists);
    const auto combine = [&](int tensor, const Pred& guard, Value (*operation)(const Value&, const Value&)) {
      const std::vector<Value> others = load_scalars(program.tensors[tensor].element, places_in(tensor), guard);
      std::ranges::transform(values, others, values.begin(), operation);
    };
    for (const int factor : steps.factors) combine(factor, wanted, dsl::operator*);
    if (steps.continues) combine(last, wanted & *steps.continues, dsl::operator+);
    return [=, &program, carry = places_in(last)] {
      store_scalars(program.tensors[output].element, to, values, wanted);
      if (last != output) store_scalars(program.tensors[last].element, carry, values, wanted);
    };
  };

  const std::vector<BoxPiece> pieces = pieces_of(program, view, thread, threads);
  const std::size_t together = kValuesTogether / view.vector;
  for (std::size_t first = 0; first < pieces.size(); first += together) {
    std::vector<Store> stores;
    for (std::size_t i = first; i < std::min(first + together, pieces.size()); ++i)
      stores.push_back(prepare(pieces[i]));
    for (const Store& store : stores) store();
  }
}

}  // namespace ptxgen::emitters
