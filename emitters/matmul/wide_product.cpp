#include "emitters/matmul/wide_product.hpp"

#include <algorithm>

#include "ir/dsl/convert.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;
using tile::FragmentA;
using tile::TileDescriptor;

constexpr int kDepthBytes = tile::WarpgroupMma::kDepthBytes;
constexpr int kGroupsInBox = 2;

std::vector<Var> zeros(Kernel& k, int count) {
  std::vector<Var> sums;
  sums.reserve(count);
  for (int i = 0; i < count; ++i) sums.emplace_back(k, 0.0F);
  return sums;
}

std::vector<F32> values_of(const std::vector<Var>& variables) {
  std::vector<F32> values(variables.size());
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = variables[i].get();
  return values;
}

void assign(const std::vector<Var>& variables, const std::vector<F32>& values) {
  for (std::size_t i = 0; i < values.size(); ++i) variables[i].set(values[i]);
}

/// Adds one fragment times each of `b` to the accumulators that lie one after another in `sums`.
void accumulate(std::vector<F32>& sums, const FragmentA& a, const std::vector<tile::FragmentB>& b) {
  auto sum = sums.begin();
  for (const tile::FragmentB& columns : b) {
    sum = std::ranges::copy(tile::MmaAtom::of(Type::BF16)(a, columns, {sum[0], sum[1], sum[2], sum[3]}), sum).out;
  }
}

/// The two fragments of a group of 32 columns.
std::array<FragmentA, 2> fragments(const std::array<Decoder::GroupPairs, 2>& rows, int group) {
  const Words upper = rows[0](group), lower = rows[1](group);
  return {FragmentA{upper[0], lower[0], upper[1], lower[1]}, FragmentA{upper[2], lower[2], upper[3], lower[3]}};
}

/// The B operands of all of a box's rows, from byte `offset` of each on. One load serves 16 rows.
std::vector<tile::FragmentB> column_fragments(const Ptr& box, const tile::TileShape& shape, int offset,
                                              const U32& lane) {
  std::vector<tile::FragmentB> all;
  for (int row = 0; row < shape.rows; row += 16) {
    const bool both = row + 8 < shape.rows;
    const U32 own_row = lane % 8 + (both ? lane / 16 * 8 : 0);
    const Words pairs =
        tile::load_matrices(box + (shape.offset_of(own_row, (lane & 8) * 2) ^ offset) + row * shape.row_bytes);
    all.push_back({pairs[0], pairs[1]});
    if (both) all.push_back({pairs[2], pairs[3]});
  }
  return all;
}

}  // namespace

U32 first_row_of(const WideSchedule& schedule, const U32& warp, int row_tile) {
  return (warp / tile::kGroupWarps * schedule.row_tiles + row_tile) * tile::kGroupRows +
         warp % tile::kGroupWarps * tile::kMmaRows;
}

WideProduct::WideProduct(Kernel& k, const WidePlan& plan, const WeightTiles& weights, const XTiles& x,
                         const Rings& rings, const U32& warp)
    : k_(k),
      plan_(plan),
      geometry_(plan.geometry),
      weights_(weights),
      x_(x),
      rings_(rings),
      x_reader_(rings.x),
      decoder_(make_decoder(plan.problem.weight)),
      operand_decoder_(
          make_decoder(geometry_.scales_sums ? model::WeightFormat{model::WeightKind::Fp8} : plan.problem.weight)),
      mma_(k),
      warp_(warp),
      lane_(k.lane()) {}

TileSums WideProduct::multiply(const WideTask& task) const {
  const int count = plan_.schedule.x_rows / 2;
  Sums sums;
  while (std::ssize(sums) < plan_.schedule.row_tiles) sums.push_back(zeros(k_, count));
  const std::vector<Var> span_sums = zeros(k_, geometry_.bytes() ? count : 0);

  k_.loop("steps", task.steps, [&](const U32& step) {
    rings_.weights.drain([&](const Ptr& stage) {
      Rows rows;
      for (int row_tile = 0; row_tile < plan_.schedule.row_tiles; ++row_tile) {
        const U32 first = first_row_of(plan_.schedule, warp_, row_tile);
        rows.push_back({weights_.row(stage, task, step, first, lane_.quad),
                        weights_.row(stage, task, step, first, lane_.quad + 8)});
      }
      switch (geometry_.product) {
        case WideRoute::Product::Bytes:
          return as_bytes(sums, span_sums, rows, stage);
        case WideRoute::Product::Warpgroups:
          return by_warpgroups(sums, rows);
        case WideRoute::Product::Warps:
          return by_warps(sums, rows);
      }
    });
  });
  if (geometry_.product == WideRoute::Product::Warpgroups) {
    mma_.wait(0);
    x_reader_.free_newest();
  }

  const F32 unit = power_of_two(decoder_->pair_exponent());
  TileSums totals(sums.size());
  for (std::size_t row_tile = 0; row_tile < sums.size(); ++row_tile) {
    for (const Var& sum : sums[row_tile]) totals[row_tile].emplace_back(sum.get() * unit);
  }
  return totals;
}

WideProduct::Decoding WideProduct::decoding(const Rows& rows) const {
  Decoding all;
  for (const auto& [upper, lower] : rows)
    all.push_back({operand_decoder_->pairs(upper, lane_.member), operand_decoder_->pairs(lower, lane_.member)});
  return all;
}

std::array<F32, 2> WideProduct::row_scales(const std::array<WeightRow, 2>& rows, int span) const {
  const int column = span * geometry_.span_columns;
  return {decoder_->scaling(rows[0], column).scale, decoder_->scaling(rows[1], column).scale};
}

std::vector<F32> WideProduct::add_span(std::vector<F32> totals, const std::vector<F32>& sums,
                                       const std::array<F32, 2>& row_scales, const Ptr& x_stage, int span) const {
  const std::vector<F32> x_scales =
      geometry_.scales_sums ? x_.scales(x_stage, span, lane_.member) : std::vector<F32>(sums.size() / 2, 1.0F);
  for (std::size_t i = 0; i < totals.size(); ++i) {
    totals[i] = fma(sums[i], row_scales[i / 2 % 2] * x_scales[i / 4 * 2 + i % 2], totals[i]);
  }
  return totals;
}

// The tensor cores work on one box and row tile while the next is decoded.
void WideProduct::by_warpgroups(const Sums& sums, const Rows& rows) const {
  const Decoding weights = decoding(rows);
  for (int part = 0, group = 0; part < x_.parts(); ++part) {
    std::optional<TileDescriptor> x;
    for (int box = 0; box < plan_.schedule.x_boxes; ++box, group += kGroupsInBox) {
      for (std::size_t row_tile = 0; row_tile < sums.size(); ++row_tile) {
        const std::array a{fragments(weights[row_tile], group), fragments(weights[row_tile], group + 1)};
        const bool opens_stage = !x;
        if (opens_stage) x.emplace(x_reader_.take());
        mma_.begin();
        for (int i = 0; i < 2 * kGroupsInBox; ++i) {
          mma_.add(sums[row_tile], a[i / 2][i % 2], x->at(box * geometry_.x_box.bytes() + i * kDepthBytes));
        }
        mma_.commit();
        mma_.wait(1);
        if (opens_stage) x_reader_.free_earlier();
      }
    }
  }
}

void WideProduct::by_warps(const Sums& sums, const Rows& rows) const {
  const Decoding weights = decoding(rows);
  TileSums totals, spans(sums.size(), std::vector<F32>(sums[0].size()));
  for (const std::vector<Var>& row_tile : sums) totals.push_back(values_of(row_tile));
  TileSums& running = geometry_.scales_sums ? spans : totals;

  const auto multiply_group = [&](int group, const Ptr& box) {
    std::vector<std::array<FragmentA, 2>> a;
    for (const auto& row_tile : weights) a.push_back(fragments(row_tile, group));
    for (int half = 0; half < 2; ++half) {
      k_.warp_barrier();  // or ptxas loads so far ahead that it spills
      const auto b = column_fragments(box, geometry_.x_box, (group % kGroupsInBox * 2 + half) * kDepthBytes, k_.lane());
      for (std::size_t row_tile = 0; row_tile < a.size(); ++row_tile)
        accumulate(running[row_tile], a[row_tile][half], b);
    }
  };
  const auto end_span = [&](int span, const Ptr& stage) {
    for (std::size_t row_tile = 0; row_tile < sums.size(); ++row_tile) {
      totals[row_tile] = add_span(totals[row_tile], spans[row_tile], row_scales(rows[row_tile], span), stage, span);
      std::ranges::fill(spans[row_tile], 0.0F);
    }
  };
  const int span_groups = geometry_.span_columns / kGroupColumns;
  for (int part = 0, group = 0; part < x_.parts(); ++part) {
    rings_.x.drain([&](const Ptr& stage) {
      for (int i = 0; i < plan_.schedule.x_boxes * kGroupsInBox; ++i, ++group) {
        multiply_group(group, stage + i / kGroupsInBox * geometry_.x_box.bytes());
        if (geometry_.scales_sums && (group + 1) % span_groups == 0) end_span(group / span_groups, stage);
      }
    });
  }
  for (std::size_t row_tile = 0; row_tile < sums.size(); ++row_tile) assign(sums[row_tile], totals[row_tile]);
}

// The MMA's sums are too short for a whole row, so each span's are added to f32 ones, with their scales. Meanwhile
// another group has the tensor cores.
void WideProduct::as_bytes(const Sums& sums, const std::vector<Var>& span_sums, const Rows& rows,
                           const Ptr& stage) const {
  const int span_columns = geometry_.span_columns, tile_bytes = tile::kGroupRows * tile::kSwizzleBytes;
  const TileDescriptor weights{stage.at(warp_ / tile::kGroupWarps, plan_.schedule.row_tiles * tile_bytes)};
  rings_.x.drain([&](const Ptr& x_stage) {
    const TileDescriptor x{x_stage};
    for (int span = 0; span < geometry_.step_columns / span_columns; ++span) {
      for (int row_tile = 0; row_tile < std::ssize(sums); ++row_tile) {
        const std::array<F32, 2> scales = row_scales(rows[row_tile], span);
        mma_.begin();
        for (int depth = 0; depth < span_columns; depth += kDepthBytes) {
          const int column = span * span_columns + depth;
          mma_.add_bytes(span_sums, weights.at(row_tile * tile_bytes + column), x.at(column), depth != 0);
        }
        mma_.commit();
        mma_.wait(0);
        assign(sums[row_tile], add_span(values_of(sums[row_tile]), values_of(span_sums), scales, x_stage, span));
      }
    }
  });
}

}  // namespace ptxgen::emitters
