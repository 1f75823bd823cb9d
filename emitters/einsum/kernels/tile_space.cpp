#include "emitters/einsum/kernels/tile_space.hpp"

#include <fmt/format.h>

namespace ptxgen::emitters {

using namespace dsl;

void TileSpace::Counter::place(const U32& index, Position& corner) const {
  U32 rest = index;
  for (const auto& [side, count, reciprocal] : digits_) {
    U32 digit = rest;
    if (&side != &digits_.back().side) {
      rest = count.constant() ? rest / count : divide(rest, count, reciprocal);
      digit = digit - rest * count;
    }
    corner[side.axis] = digit.at_most(count.facts().max - 1) * side.length;
  }
}

TileSpace::TileSpace(EntryBuilder& k, const IndexProgram& program, int splits)
    : program_(program), tensors_(k, program), counts_(k, false), strides_(program.tensors.size()) {
  IndexSizes bytes{k, true};
  for (int axis = 0; axis < program.axes(); ++axis) {
    extents_.emplace_back(counts_.count(fmt::format("a{}_extent", axis), program.axis(axis).extent));
    for (int tensor = 0; tensor < std::ssize(program.tensors); ++tensor) {
      strides_[tensor].emplace_back(bytes.wrapped(fmt::format("a{}_{}_bytes", axis, program.name_of(tensor)),
                                                  program.stride(tensor, axis) * program.element_bytes(tensor)));
    }
  }
  if (splits == 1) return;
  const Size part = points(program.kept) * program.element_bytes(program.output());
  split_bytes_ = k.integer("part_bytes", part.expr(), Type::U64).multiple_of(part.alignment(16));
}

TileSpace::Counter TileSpace::counter(const std::string& name, const Box& sides) {
  Counter counter;
  counter.count_ = counts_.count(name, tile_count(program_, sides));
  for (const Side& side : sides) {
    const Size count = tile_count(program_, {side});
    if (count == 1) continue;
    const U32 value = counts_.count(fmt::format("a{}_tiles", side.axis), count);
    counter.digits_.push_back({side, value, counts_.reciprocal(fmt::format("a{}_reciprocal", side.axis), count)});
  }
  return counter;
}

Ptr TileSpace::moved(int tensor, Ptr from, const Position& by) const {
  U64 bytes = 0;
  for (int axis = 0; axis < program_.axes(); ++axis) {
    const U64& stride = strides_[tensor][axis];
    if (!stride.is(0) && !by[axis].is(0)) bytes = bytes + mul_wide(by[axis], stride);
  }
  return from + bytes;
}

Pred TileSpace::is_inside(const Box& box, const Position& corner, const Position& within) const {
  Pred inside = true;
  for (const auto [axis, length] : box) {
    const U32& extent = extents_[axis];
    const std::uint64_t known_factor = extent.constant().value_or(extent.alignment(kMostTileIndex));
    if (known_factor % length != 0) inside = inside & (within[axis] < rest_of(axis, corner));
  }
  return inside;
}

}  // namespace ptxgen::emitters
