// Stores a tile that lies in shared memory in any order, so that neighbouring threads write neighbouring bytes.
#pragma once

#include <functional>

#include "emitters/einsum/kernels/tile_space.hpp"

namespace ptxgen::emitters {

struct StagedBox {
  Box box;
  model::Element element = model::Element::F32;
  std::function<dsl::Ptr(const Position&)> place_of;
};

/// What happens to the values on their way. With any of it, they are staged as sums; else as the output's own bits.
struct StoreSteps {
  std::vector<int> factors;            ///< Inputs to multiply them by.
  std::optional<dsl::Pred> continues;  ///< As in IndexProgram.
};

/// `view` is the output's, and `out` is the address of `corner` in it.
void store_box(const TileSpace& space, const StagedBox& staged, const BoxView& view, const Position& corner,
               const dsl::Ptr& out, const StoreSteps& steps, const dsl::U32& thread, int threads);

}  // namespace ptxgen::emitters
