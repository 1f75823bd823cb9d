// A rearrangement in tiles: a block reads a box along the input's axes, and writes it along the output's.
#pragma once

#include <optional>

#include "emitters/einsum/planning/box.hpp"
#include "emitters/kit/card.hpp"

namespace ptxgen::emitters {

/// The places of the two operands among the strides of an axis.
constexpr int kTransposeInput = 0, kTransposeOutput = 1;

struct TransposeSchedule {
  static constexpr int kThreads = 256;

  Box box;    ///< In the output's order.
  Box tiles;  ///< Every axis, in the order in which blocks take them.
  double microseconds = 0;
};

std::string to_string(const TransposeSchedule& schedule);

/// About how many neighbouring bytes a block reads and writes: each a power of two within these bounds, or 0 for any.
struct TileRuns {
  static constexpr int kLeastBytes = 32, kMostBytes = 32 << 10;

  int read_bytes = 0, written_bytes = 0;
};

/// Nothing unless the program has one input and several axes, and sums nothing.
std::optional<TransposeSchedule> choose_transpose(const Card& card, const IndexProgram& program,
                                                  const TileRuns& runs = {});

}  // namespace ptxgen::emitters
