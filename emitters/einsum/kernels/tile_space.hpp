// An index program as a tiled kernel sees it: the corners of its tiles, and the addresses within them.
#pragma once

#include "emitters/einsum/kernels/box_walk.hpp"
#include "emitters/einsum/kernels/index_space.hpp"
#include "emitters/einsum/kernels/numbers.hpp"

namespace ptxgen::emitters {

class TileSpace {
 public:
  /// Numbers the tiles along some axes, the first fastest.
  class Counter {
   public:
    const dsl::U32& count() const { return count_; }

    /// Sets these axes' coordinates to the corner of tile `index`.
    void place(const dsl::U32& index, Position& corner) const;

   private:
    friend class TileSpace;

    struct Digit {
      Side side;
      dsl::U32 count;
      dsl::U64 reciprocal;
    };

    std::vector<Digit> digits_;
    dsl::U32 count_;
  };

  /// With several `splits` of each sum, the output has a part for each.
  TileSpace(EntryBuilder& k, const IndexProgram& program, int splits = 1);

  const IndexProgram& program() const { return program_; }
  const KernelTensors& tensors() const { return tensors_; }
  Position origin() const { return Position(program_.axes()); }

  /// `name` begins the names of its parameters.
  Counter counter(const std::string& name, const Box& sides);

  dsl::Ptr address(int tensor, const Position& position) const {
    return moved(tensor, tensors_.bases[tensor], position);
  }
  dsl::Ptr output_address(const Position& position, const dsl::U32& split) const {
    return address(program_.output(), position).at(split, split_bytes_);
  }
  dsl::Ptr moved(int tensor, dsl::Ptr from, const Position& by) const;

  /// Whether the point `within` the box at `corner` lies within the axes.
  dsl::Pred is_inside(const Box& box, const Position& corner, const Position& within) const;

  /// How much of the axis there is from `corner` on.
  dsl::U32 rest_of(int axis, const Position& corner) const { return extents_[axis] - corner[axis]; }

 private:
  const IndexProgram& program_;
  KernelTensors tensors_;
  IndexSizes counts_;
  std::vector<dsl::U32> extents_;
  std::vector<std::vector<dsl::U64>> strides_;  ///< In bytes, by tensor and by axis.
  dsl::U64 split_bytes_;
};

}  // namespace ptxgen::emitters
