#pragma once

#include <array>

#include "emitters/einsum/planning/contraction_schedule.hpp"

namespace ptxgen::emitters {

inline constexpr std::array kTileRows{32, 64, 128, 192, 256, 384, 512, 768};
inline constexpr std::array kTileColumns{8, 16, 24, 32, 48, 64, 80, 96, 128, 160, 192, 224, 256};
inline constexpr std::array kTileDepths{8, 16, 24, 32, 48, 64, 96, 128, 256};

/// The volumes of a tile's boxes, each from its list above, or 0 for any.
struct TileVolumes {
  int rows = 0, columns = 0, depth = 0;
};

/// The schedule with exactly these splits and volumes that the cost model likes best, if the program is a contraction
/// and the target can tile it so.
std::optional<ContractionSchedule> choose_contraction(const IndexProgram& program, int splits,
                                                      const TileVolumes& volumes, const Card& card);

}  // namespace ptxgen::emitters
