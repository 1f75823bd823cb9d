// Stores a tile that lies in shared memory in any order, so that neighbouring threads write neighbouring bytes.
#pragma once

#include <functional>

#include "emitters/einsum/kernels/results.hpp"
#include "emitters/einsum/kernels/tile_space.hpp"

namespace ptxgen::emitters {

struct StagedBox {
  Box box;
  NumberFormat format;
  std::function<dsl::Ptr(const Position&)> place_of;
  /// Whether it holds the output's own bits. Else its numbers are multiplied by the inputs `factors`, and then
  /// finished.
  bool holds_results = false;
  std::vector<int> factors;
};

/// `view` is the output's, and `out` is the address of `corner` in it.
void store_box(const TileSpace& space, const StagedBox& staged, const BoxView& view, const Position& corner,
               const dsl::Ptr& out, const Results& results, const dsl::U32& thread, int threads);

}  // namespace ptxgen::emitters
