// Deals the vectors of a box out to threads.
//
// The threads form a smaller box, which steps through the larger one. So the coordinates of each of a thread's vectors
// are those of its first plus constants, and these end up in the addresses. For 6 vectors by 40 rows and 128 threads:
//
//     lanes 6 x 20     thread t takes vector t % 6 of rows t / 6 and t / 6 + 20; threads from 120 on take none
#pragma once

#include "emitters/einsum/planning/box.hpp"
#include "ptxgen/dsl/value.hpp"

namespace ptxgen::emitters {

/// A coordinate for each axis of a program.
using Position = std::vector<dsl::U32>;

/// Sets the coordinates along the box's sides to those of its point `index`.
void place_in(const Box& box, const dsl::U32& index, Position& position);

/// The reverse.
dsl::U32 index_in(const Box& box, const Position& position);

/// One thread's vector.
struct BoxPiece {
  std::vector<Position> elements;  ///< From the box's corner.
  /// The first element, with each strand counted along its first side alone. That gives the same address in the view's
  /// tensor without a division.
  Position flat;
  dsl::Pred exists;
};

std::vector<BoxPiece> pieces_of(const IndexProgram& program, const BoxView& view, const dsl::U32& thread, int threads);

}  // namespace ptxgen::emitters
