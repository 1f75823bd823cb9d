// A tile of an index program is a box: a length along some of its axes. It may overhang their ends.
#pragma once

#include <string>
#include <vector>

#include "emitters/einsum/planning/index_program.hpp"

namespace ptxgen::emitters {

/// Coordinates and counts of tiles have 32 bits and stay within this. Addresses have 64.
inline constexpr std::int64_t kMostTileIndex = 1 << 30;

struct Side {
  int axis = 0;
  int length = 1;

  bool operator==(const Side&) const = default;
};

/// Where a box is counted through, its first side changes fastest.
using Box = std::vector<Side>;

int volume(const Box& box);
Box operator+(Box first, const Box& second);

/// 1 along an axis that is no side.
int length_along(const Box& box, int axis);

/// Such as "a0:64*a2:2".
std::string to_string(const Box& box);

/// Without what overhangs in every tile.
Box clipped(const IndexProgram& program, Box box);

/// How many boxes cover their axes.
Size tile_count(const IndexProgram& program, const Box& box);
double typical_tile_count(const IndexProgram& program, const Box& box);

/// The share of those boxes that lies within the axes.
double typical_fill(const IndexProgram& program, const Box& box);

/// How threads go through the part of one tensor that lies in a box.
struct BoxView {
  enum class Use : std::uint8_t {
    /// Into panels. A vector lies along the first side, and the end of that axis may cut it short.
    Staging,
    /// Through registers. A vector is whole, and may span short sides that follow each other in memory.
    Registers,
  };

  BoxView() = default;
  BoxView(const IndexProgram& program, int viewed, const Box& box, Use use);

  int vector_bytes() const { return vector * element_bytes; }
  int vectors() const;

  int tensor = 0;
  int element_bytes = 1;
  /// The sides, with those that continue each other in memory first. All but the first strand have one side each.
  std::vector<Box> strands;
  int vector = 1;
  int run_bytes = 1;           ///< How many follow each other in memory.
  bool whole_sectors = false;  ///< Every run starts and ends on 32 bytes, if the tensor starts so.
};

}  // namespace ptxgen::emitters
