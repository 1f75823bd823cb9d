#include "emitters/einsum/kernels/box_copies.hpp"

#include <algorithm>

#include "ir/tile/tile_loader.hpp"
#include "ir/tile/tile_store.hpp"

namespace ptxgen::emitters {

using namespace dsl;

BoxCopies::BoxCopies(EntryBuilder& k, const TileSpace& space, const PanelBox& box) : k_(k), space_(space), box_(box) {
  if (!box.by_tensor_map) return;
  const IndexProgram& program = space.program();
  const int tensor = box.view.tensor, size = box.view.element_bytes;
  // A copy fills one panel's rows, and then the next panel.
  Box sides = Box{{box.along.front().axis, box.panels.width / size}} + box.across;
  for (auto side = box.along.begin() + 1; side != box.along.end(); ++side)
    sides.push_back({side->axis, box.copies() == 1 ? side->length : 1});
  for (const int axis : axes_of(program, tensor)) {
    if (std::ranges::count(sides, axis, &Side::axis) == 0) sides.push_back({axis, 1});
  }

  model::TensorMap map{.element_bytes = size, .swizzle = box.panels.width};
  for (const auto [axis, length] : sides) {
    if (!map.shape.empty()) map.strides.push_back((program.stride(tensor, axis) * size).expr());
    map.shape.push_back(program.axis(axis).extent.expr());
    map.box.push_back(length);
    mapped_axes_.push_back(axis);
  }
  for (int part = 0; part < box.parts; ++part) {
    const std::string name = program.name_of(tensor) + (part == 0 ? "" : "_part" + std::to_string(part)) + "_map";
    maps_.push_back(k.tensor_map(name, program.tensors[tensor].argument(part), map));
  }
}

tile::SharedTile BoxCopies::matrix(const Ptr& memory, int part) const {
  return {box_.region.in(memory) + part * box_.part_pitch(), box_.panels, info(box_.element).block_bytes,
          box_.transposed};
}

Ptr BoxCopies::place_of(const Ptr& memory, const Position& position, int part) const {
  const U32 along = index_in(box_.along, position), across = index_in(box_.across, position);
  return box_.transposed ? matrix(memory, part).at(along, across) : matrix(memory, part).at(across, along);
}

void BoxCopies::for_each_copy(const Ptr& memory, const Position& corner, const Copy& copy) const {
  if (maps_.empty()) return;
  for (int panel = 0; panel < box_.copies(); ++panel) {
    Position within = space_.origin();
    place_in(box_.along, panel * box_.panels.width / box_.view.element_bytes, within);
    std::vector<U32> coordinates(mapped_axes_.size());
    std::ranges::transform(mapped_axes_, coordinates.begin(), [&](int axis) { return corner[axis] + within[axis]; });
    for (int part = 0; part < box_.parts; ++part)
      copy(matrix(memory, part).memory + panel * box_.panels.pitch(), maps_[part], coordinates);
  }
}

void BoxCopies::load_by_map(const tile::Stage& stage, const Position& corner) const {
  for_each_copy(stage.memory(), corner, [&](const Ptr& panel, const U64& map, const std::vector<U32>& coordinates) {
    stage.copy_tensor(panel, map, coordinates, tile::Reuse::Likely);
  });
}

void BoxCopies::store_by_map(const Ptr& memory, const Position& corner) const {
  for_each_copy(memory, corner, [&](const Ptr& panel, const U64& map, const std::vector<U32>& coordinates) {
    tile::store_tensor(k_, map, coordinates, panel);
  });
}

tile::LaneCopies BoxCopies::lane_copies(const Ptr& stage, const Position& corner, const U32& thread,
                                        int threads) const {
  if (!maps_.empty()) return {};
  const BoxView& view = box_.view;
  const Box sides = box_.along + box_.across;
  const int first_axis = sides.front().axis;
  const bool may_be_cut = space_.program().axis(first_axis).extent.alignment(view.vector) != view.vector;
  const Ptr first = space_.address(view.tensor, corner);

  const auto copy_of = [=, this, &view](const BoxPiece& piece, int part) {
    const U32 elements =
        may_be_cut ? min(space_.rest_of(first_axis, corner) - piece.flat[first_axis], view.vector) : Value{view.vector};
    const Ptr from = space_.tensors().formats[view.tensor].part_at(space_.moved(view.tensor, first, piece.flat), part);
    return tile::LaneCopy{place_of(stage, piece.flat, part),
                          from.multiple_of(view.vector_bytes()),
                          view.vector_bytes(),
                          select(space_.is_inside(sides, corner, piece.flat), elements * view.element_bytes, 0),
                          piece.exists,
                          box_.stays_in_l1};
  };
  tile::LaneCopies all;
  for (const BoxPiece& piece : pieces_of(space_.program(), view, thread, threads)) {
    for (int part = 0; part < box_.parts; ++part) all.emplace_back([=] { return copy_of(piece, part); });
  }
  return all;
}

}  // namespace ptxgen::emitters
