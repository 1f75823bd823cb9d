#pragma once

#include <array>
#include <map>

#include "emitters/einsum/planning/contraction_schedule.hpp"

namespace ptxgen::emitters {

inline constexpr std::array kTileRows{32, 64, 128, 192, 256, 384, 512, 768};
inline constexpr std::array kTileColumns{8, 16, 24, 32, 48, 64, 80, 96, 128, 160, 192, 224, 256};
inline constexpr std::array kTileDepths{8, 16, 24, 32, 48, 64, 96, 128, 256};

/// The volumes of a tile's boxes, each from its list above, or 0 for any.
struct TileVolumes {
  int rows = 0, columns = 0, depth = 0;
  bool powers_of_two = false;  ///< Any is then only one of those, which shortens the search.
};

/// It remembers what it found, since a large network has the same product many times.
class ContractionSearch {
 public:
  explicit ContractionSearch(const Card& card) : card_(card) {}

  /// The schedule with exactly these splits and volumes that the cost model likes best, if the program is a contraction
  /// of real tensors and the target can tile it so.
  std::optional<ContractionSchedule> choose(const IndexProgram& program, int splits, const TileVolumes& volumes);

 private:
  const Card& card_;
  std::map<std::vector<double>, std::optional<ContractionSchedule>> found_;
};

}  // namespace ptxgen::emitters
