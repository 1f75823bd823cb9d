// How a product's tiles and steps are dealt out to blocks.
#pragma once

#include <array>

#include "ptxgen/dsl/kernel.hpp"

namespace ptxgen::tile {

/// The row and the column of tile `index`. Tiles go down a band of `band` rows before they go across it, so that blocks
/// which run together share their operands in L2.
std::array<dsl::U32, 2> in_bands(const dsl::U32& index, const dsl::U32& rows, const dsl::U32& columns, int band);

/// Part `part` of `steps`, cut into `parts` nearly equal ones. Their product must fit 32 bits.
dsl::Range share_of(const dsl::U32& steps, const dsl::U32& part, int parts);

}  // namespace ptxgen::tile
