// The wide skeleton's products for which weights are decoded into registers.
#include <algorithm>

#include "emitters/matmul/wide/product.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;
using tile::FragmentA;

constexpr int kDepthBytes = tile::WarpgroupMma::kDepthBytes;
constexpr int kGroupsInBox = 2;

/// Decodes a lane's two rows of one row tile, for one step.
class RowDecoder {
 public:
  /// The codes of a group in each row.
  using Codes = std::array<Words, 2>;

  RowDecoder(const Decoder& decoder, const std::array<WeightRow, 2>& rows, const U32& member, Type type)
      : decoder_(decoder),
        rows_(rows),
        member_(member),
        pairs_{decoder.pairs(rows[0], member, type), decoder.pairs(rows[1], member, type)} {}

  Codes fetch(int group) const {
    return {decoder_.fetch(rows_[0], group, member_), decoder_.fetch(rows_[1], group, member_)};
  }

  /// One for each half of the group, and as many again if weights come in two parts.
  std::vector<FragmentA> fragments(int group, const Codes& codes) const {
    const Words upper = pairs_[0](group, codes[0]), lower = pairs_[1](group, codes[1]);
    std::vector<FragmentA> all;
    for (std::size_t i = 0; i < upper.size(); i += 2) all.push_back({upper[i], lower[i], upper[i + 1], lower[i + 1]});
    return all;
  }

 private:
  const Decoder& decoder_;
  std::array<WeightRow, 2> rows_;
  U32 member_;
  std::array<Decoder::GroupPairs, 2> pairs_;
};

std::vector<RowDecoder> decode_rows(const Decoder& decoder, const std::vector<std::array<WeightRow, 2>>& rows,
                                    const U32& member, Type type) {
  std::vector<RowDecoder> all;
  all.reserve(rows.size());
  for (const auto& row_tile : rows) all.emplace_back(decoder, row_tile, member, type);
  return all;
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

void accumulate(Sums& sums, Type type, const FragmentA& a, const std::vector<tile::FragmentB>& b) {
  auto sum = sums.begin();
  for (const tile::FragmentB& columns : b) {
    sum = std::ranges::copy(tile::MmaAtom::of(type)(a, columns, {sum[0], sum[1], sum[2], sum[3]}), sum).out;
  }
}

}  // namespace

// A *unit* is one row tile times one box of x. The tensor cores work on one while the next is decoded.
void WideProduct::by_warpgroups(const WideTask& task, const Totals& totals) const {
  const int row_tiles = geometry_.sum_tiles, units = geometry_.step_columns / geometry_.box_columns * row_tiles;
  const tile::RingReader x_reader{rings_.x};
  const auto multiply = [&](const Ptr&, const Rows& rows) {
    const std::vector<RowDecoder> weights = decode_rows(*decoder_, rows, lane_.member, geometry_.type);
    const auto fetch = [&](int unit) {
      const int group = unit / row_tiles * kGroupsInBox;
      return std::array{weights[unit % row_tiles].fetch(group), weights[unit % row_tiles].fetch(group + 1)};
    };
    std::array<RowDecoder::Codes, kGroupsInBox> codes;
    Ptr stage;
    for (int unit = 0; unit < units; ++unit) {
      const int row_tile = unit % row_tiles, box = unit / row_tiles, group = box * kGroupsInBox;
      if (unit == 0 || !geometry_.fetches_ahead) codes = fetch(unit);
      const std::array a{weights[row_tile].fragments(group, codes[0]),
                         weights[row_tile].fragments(group + 1, codes[1])};
      if (unit + 1 < units && geometry_.fetches_ahead) codes = fetch(unit + 1);

      const bool opens_stage = unit % (schedule_.x_boxes * row_tiles) == 0;
      if (opens_stage) {
        stage = x_reader.take();
        fence(geometry_.x_ring);
      }
      const int box_offset = box % schedule_.x_boxes * geometry_.x_box.bytes();
      mma_.begin();
      for (int i = 0; i < 2 * kGroupsInBox; ++i) {
        mma_.add(totals[row_tile].variables(), a[i / 2][i % 2],
                 tile::TileDescriptor{stage}.at(box_offset + i * kDepthBytes));
      }
      mma_.commit();
      mma_.wait(1);
      if (opens_stage) x_reader.free_earlier();
    }
  };
  mma_.loop(task.steps, [&](const U32& step) { with_weights(task, step, multiply); });
  x_reader.free_newest();
}

void WideProduct::by_warps(const WideTask& task, const Totals& totals) const {
  const std::unique_ptr<Decoder> unscaled = make_decoder({model::WeightKind::Fp8});
  const int row_tiles = geometry_.sum_tiles, span_groups = geometry_.span_columns / kGroupColumns;
  const auto multiply = [&](const Ptr&, const Rows& rows) {
    const std::vector<RowDecoder> weights =
        decode_rows(geometry_.scales_sums ? *unscaled : *decoder_, rows, lane_.member, geometry_.type);
    TileSums sums, span_sums(row_tiles, Sums(schedule_.columns / 2));
    for (const RunningSums& row_tile : totals) sums.push_back(row_tile.get());

    const auto multiply_group = [&](int group, const Ptr& box) {
      std::vector<std::vector<FragmentA>> a(row_tiles);
      for (int i = 0; i < row_tiles; ++i) a[i] = weights[i].fragments(group, weights[i].fetch(group));
      for (int half = 0; half < 2; ++half) {
        k_.warp_barrier();  // or ptxas loads so far ahead that it spills
        const auto b =
            column_fragments(box, geometry_.x_box, (group % kGroupsInBox * 2 + half) * kDepthBytes, k_.lane());
        for (int i = 0; i < row_tiles; ++i) {
          for (std::size_t part = half; part < a[i].size(); part += 2)
            accumulate(geometry_.scales_sums ? span_sums[i] : sums[i], geometry_.type, a[i][part], b);
        }
      }
    };
    const auto end_span = [&](int span, const Ptr& stage) {
      for (int i = 0; i < row_tiles; ++i) {
        sums[i] = add_scaled(sums[i], span_sums[i], row_scales(rows[i], span), x_.scales(stage, span, lane_.member));
        std::ranges::fill(span_sums[i], 0.0F);
      }
    };
    for (int part = 0, group = 0; part < x_.parts(); ++part) {
      rings_.x.drain([&](const Ptr& stage) {
        for (int i = 0; i < schedule_.x_boxes * kGroupsInBox; ++i, ++group) {
          multiply_group(group, stage + i / kGroupsInBox * geometry_.x_box.bytes());
          if (geometry_.scales_sums && (group + 1) % span_groups == 0) end_span(group / span_groups, stage);
        }
      });
    }
    for (int i = 0; i < row_tiles; ++i) totals[i].set(sums[i]);
  };
  k_.loop("steps", task.steps, [&](const U32& step) { with_weights(task, step, multiply); });
}

}  // namespace ptxgen::emitters
