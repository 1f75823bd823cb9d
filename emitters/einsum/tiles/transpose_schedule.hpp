// A rearrangement in tiles: a block reads a box along the input's axes, and writes it along the output's.
#pragma once

#include <optional>

#include "emitters/einsum/tiles/box.hpp"

namespace ptxgen::emitters {

struct TransposeSchedule {
  static constexpr int kThreads = 256;

  Box box;    ///< In the output's order.
  Box tiles;  ///< Every axis, in the order in which blocks take them.
  double microseconds = 0;
};

std::string to_string(const TransposeSchedule& schedule);

/// Nothing unless the program only moves one input's bits, along several axes.
std::optional<TransposeSchedule> choose_transpose(const IndexProgram& program);

}  // namespace ptxgen::emitters
