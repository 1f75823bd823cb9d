// The wide skeleton's products of operands as they are stored: 16-bit floats, or E4M3 by E4M3.
//
// For E4M3 the MMA's sums are too short for a whole row, so those of each span are added to f32 totals, with their
// scales. Meanwhile another group has the tensor cores.
#include "emitters/matmul/wide/product.hpp"
#include "emitters/matmul/wide/row_scales.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;
using tile::TileDescriptor;

constexpr int kRowTileBytes = tile::kGroupRows * tile::kSwizzleBytes;

}  // namespace

TileDescriptor WideProduct::group_rows(const Ptr& tile) const {
  return TileDescriptor{tile.at(warp_ / tile::kGroupWarps, schedule_.row_tiles * kRowTileBytes)};
}

int WideProduct::bytes_before(int sum_tile) const {
  return sum_tile * (geometry_.planes > 1 ? geometry_.w_tile.bytes() : kRowTileBytes);
}

void WideProduct::as_halves(const WideTask& task, const Totals& totals) const {
  const tile::RingReader w_reader{rings_.weights}, x_reader{rings_.x};
  mma_.loop(task.steps, [&](const U32&) {
    const TileDescriptor weights = group_rows(w_reader.take());
    const TileDescriptor x{x_reader.take()};
    fence(geometry_.w_ring.bulk_copies ? geometry_.x_ring : geometry_.w_ring);
    mma_.begin();
    for (int depth = 0; depth < tile::kSwizzleBytes; depth += tile::WarpgroupMma::kDepthBytes) {
      for (int i = 0; i < geometry_.sum_tiles; ++i)
        mma_.add(totals[i].variables(), geometry_.type, weights, bytes_before(i) + depth, x, depth);
    }
    mma_.commit();
    mma_.wait(1);
    x_reader.free_earlier();
    w_reader.free_earlier();
  });
  x_reader.free_newest();
  w_reader.free_newest();
}

void WideProduct::start_span(const RunningSums& sums, const TileDescriptor& a, const TileDescriptor& b, int row_tile,
                             int span) const {
  mma_.begin();
  for (int depth = 0; depth < geometry_.span_columns; depth += tile::WarpgroupMma::kDepthBytes) {
    const int column = span * geometry_.span_columns + depth;
    mma_.add_bytes(sums.variables(), a.at(bytes_before(row_tile) + column), b.at(column), depth != 0);
  }
  mma_.commit();
}

void WideProduct::as_bytes(const WideTask& task, const Totals& totals) const {
  const RunningSums sums(k_, schedule_.columns / 2);
  const auto multiply = [&](const Ptr& weights, const Rows& rows) {
    rings_.x.drain([&](const Ptr& x) {
      fence(geometry_.x_ring);
      for (int span = 0; span < geometry_.step_columns / geometry_.span_columns; ++span) {
        for (int row_tile = 0; row_tile < geometry_.sum_tiles; ++row_tile) {
          start_span(sums, group_rows(weights), TileDescriptor{x}, row_tile, span);
          const ScalePair of_rows = row_scales(rows[row_tile], span);
          mma_.wait(0);
          totals[row_tile].set(
              add_scaled(totals[row_tile].get(), sums.get(), of_rows, x_.scales(x, span, lane_.member)));
        }
      }
    });
  };
  k_.loop("steps", task.steps, [&](const U32& step) { with_weights(task, step, multiply); });
}

// A step's last sums are added in the next, so that the wait for its stages overlaps their MMAs.
void WideProduct::as_swapped_bytes(const WideTask& task, const Totals& totals) const {
  std::vector<U32> rows(2 * schedule_.row_tiles);
  for (int i = 0; i < std::ssize(rows); ++i) {
    rows[i] = x_.row(task, first_row_of(schedule_, warp_, i / 2) + lane_.quad + i % 2 * 8);
  }
  const RowScales x_scales{k_, operands_, geometry_, rows, task.steps.begin};
  const tile::RingReader w_reader{rings_.weights}, x_reader{rings_.x};
  const RunningSums sums(k_, schedule_.columns / 2), scales(k_, 2);
  const auto add_to = [&](const RunningSums& row_tile) {
    const Sums of_rows = scales.get();
    row_tile.set(add_scaled(row_tile.get(), sums.get(), {of_rows[0], of_rows[1]}));
  };

  mma_.loop(task.steps, [&](const U32& step) {
    Ptr weights, x;
    x_scales.begin(step, [&] {
      weights = w_reader.take();
      x = x_reader.take();
    });
    const TileDescriptor a = group_rows(x), b{weights};
    const F32 w_scale = weight_scale(weights_.row(weights, task, step, 0, 0, 0), 0);
    for (int row_tile = 0; row_tile < schedule_.row_tiles; ++row_tile) {
      const Sums of_rows{joint_scale(x_scales.of(step, 2 * row_tile), w_scale),
                         joint_scale(x_scales.of(step, 2 * row_tile + 1), w_scale)};
      mma_.wait(0);
      if (row_tile == 0) {
        x_reader.free_earlier();
        w_reader.free_earlier();
      }
      add_to(row_tile == 0 ? totals.back() : totals[row_tile - 1]);
      start_span(sums, a, b, row_tile, 0);
      scales.set(of_rows);
    }
  });
  x_reader.free_newest();
  w_reader.free_newest();
  add_to(totals.back());
}

}  // namespace ptxgen::emitters
