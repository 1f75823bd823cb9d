#include "ir/tile/tasks.hpp"

namespace ptxgen::tile {

using namespace dsl;

std::array<U32, 2> in_bands(const U32& index, const U32& rows, const U32& columns, int band) {
  const U32 band_start = rows.facts().max <= static_cast<unsigned>(band) ? U32{0} : U32{index / columns / band * band};
  const U32 height = min(rows - band_start, band), in_band = index - band_start * columns;
  return {(band_start + in_band % height).at_most(rows.facts().max - 1),
          (in_band / height).at_most(columns.facts().max - 1)};
}

Range share_of(const U32& steps, const U32& part, int parts) {
  return {steps * part / parts, steps * (part + 1) / parts};
}

}  // namespace ptxgen::tile
