// Codes of weights times bytes of x: integers, or small floats. The MMAs know nothing of scales, so their sums are
// scaled and added to f32 totals, as seldom as the scales allow:
//
//     scales of the weights                  the MMAs' sums                                   are scaled after
//     whole numbers within a block           start at 0, and are added times those numbers    the block
//     others                                 grow from one MMA to the next                    each span, or half
//     segment
//
// The second way costs two instructions for each sum and span, and the first one for each sum and segment.
#include "emitters/linear/wide/pipelined/product.hpp"
#include "ptxgen/dsl/convert.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;
using tile::FragmentA;
using tile::FragmentB;
using tile::FragmentC;
using tile::kMmaColumns;

/// One load of x serves so many segments.
constexpr int kLoadedSegments = 2, kLoadedColumns = kLoadedSegments * kSegmentColumns;

/// An integer below 2^22 that is added to this float's bits is added to its value, so it needs no conversion.
constexpr float kIntegerBase = 0x1.8p23F;

/// For one step.
class ByteProduct {
 public:
  ByteProduct(const WarpProduct& product, const U32& step, TileSums totals)
      : product_(product),
        geometry_(product.plan.geometry),
        decoder_(make_decoder(product.plan.problem.weight)),
        lane_(product.k.lane()),
        tiles_(product.plan.schedule.warp_width() / kMmaColumns),
        turn_columns_(product.plan.schedule.x_boxes * geometry_.box_columns),
        pieces_(decoder_->traits().scale_per_half() ? 2 : 1),
        chain_columns_(geometry_.integers() ? geometry_.span_columns
                                            : std::min(geometry_.span_columns, kLoadedColumns)),
        totals_(std::move(totals)),
        partial_(totals_.size(), std::vector<FragmentC>(tiles_)) {
    next_turn();
    rows_ = product.weights.rows(stages_[1], product.task, step, totals_);
  }

  TileSums multiply() && {
    for (int first = 0; first < geometry_.step_columns; first += kLoadedColumns) {
      std::vector<Segment> segments;
      segments.reserve(rows_.size() * kLoadedSegments);
      for (std::size_t i = 0; i < rows_.size() * kLoadedSegments; ++i)
        segments.push_back(decode(i % rows_.size(), first + static_cast<int>(i / rows_.size()) * kSegmentColumns));
      const bool ends_block = geometry_.by_multiples && first + kLoadedColumns == geometry_.step_columns;
      const std::vector<FragmentA> minima = ends_block ? block_minima() : std::vector<FragmentA>{};
      if (first != 0 && first % turn_columns_ == 0) next_turn();

      XColumns x = load_x(first, 0);
      for (int tile = 0; tile < tiles_; ++tile) {
        const XColumns next = tile + 1 < tiles_ ? load_x(first, tile + 1) : XColumns{};
        product_.pipeline.copy_some();
        for (const Segment& segment : segments) add(segment, x, tile);
        for (std::size_t i = 0; ends_block && i < rows_.size(); ++i) end_block(segments[i], minima, x, tile);
        x = next;
      }
    }
    return totals_;
  }

 private:
  /// Of one row tile.
  struct Segment {
    std::size_t row_tile;
    int column;
    Type type;
    FragmentA codes;
    std::array<std::array<Scaling, 2>, 2> scalings;  ///< By piece and row.
  };

  /// Eight rows of x over `kLoadedColumns`. The notes are those of a lane's two columns of sums.
  struct XColumns {
    Words codes;
    std::array<XFeed::NotePair, kLoadedSegments> scales;
    std::array<XFeed::NotePair, 2 * kLoadedSegments> sums;  ///< By half segment.
    Words half_sums;
  };

  void next_turn() { stages_ = product_.pipeline.next_turn(turn_columns_ / kLoadedColumns * tiles_); }

  Segment decode(std::size_t row_tile, int column) const {
    const DecoderTraits& traits = decoder_->traits();
    const bool has_fp4 = info(product_.plan.problem.weight.kind).codes == model::Element::E2M1;
    const Type stored = geometry_.integers() ? Type::U8 : has_fp4 ? Type::E2M1 : Type::E4M3;
    Segment segment{row_tile, column, stored};
    for (const int row : {0, 1}) {
      const WeightRow& own = rows_[row_tile][row];
      Words codes = decoder_->decode(own, {column / kSegmentColumns, lane_.member, kRunColumns, true}, stored);
      const U32 zero = decoder_->zero(own, column) + (traits.byte_zero - traits.zero);
      if (stored == Type::U8 && (!zero.is(0) || pieces_ > 1)) segment.type = Type::S8;
      for (const int half : {0, 1}) {
        if (!zero.is(0)) codes[half] = (codes[half] + (0x80 - zero) * in_all_bytes(1)) ^ in_all_bytes(0x80);
        segment.codes[2 * half + row] = codes[half];
        segment.scalings[half][row] = decoder_->scaling(own, column + half % pieces_ * kHalfColumns);
      }
    }
    return segment;
  }

  /// As an MMA's operand whose depth is the halves of the block's segments.
  std::vector<FragmentA> block_minima() const {
    std::vector<FragmentA> all;
    for (std::size_t i = 0; i < rows_.size() && geometry_.summed_columns != 0; ++i) {
      const auto pair = [&](int row, int first) {
        const auto minimum = [&](int side) {
          return decoder_->scaling(rows_[i][row], (first + lane_.column(side)) * kHalfColumns).minimum.value();
        };
        return floats_to_pair(minimum(0), minimum(1), Type::F16);
      };
      all.push_back({pair(0, 0), pair(1, 0), pair(0, 8), pair(1, 8)});
    }
    return all;
  }

  // It asks for every note; the DSL drops the loads whose values nothing uses.
  XColumns load_x(int first, int tile) const {
    const U32 lane = product_.k.lane(), first_row = totals_[0].first_column() + tile * kMmaColumns;
    const U32 own_rows = first_row + lane_.column(0);
    XColumns x{tile::load_matrices(
        product_.x.staged(stages_[0]).at(first_row + lane % 8, first % turn_columns_ + lane / 8 * kHalfColumns))};
    for (int i = 0; i < kLoadedSegments; ++i)
      x.scales[i] = product_.x.scales(stages_[1], (first + i * kSegmentColumns) / geometry_.span_columns, own_rows);
    if (geometry_.summed_columns == 0) return x;
    if (geometry_.by_multiples) {
      x.half_sums =
          tile::load_matrices(product_.x.half_sums(stages_[1]).square_across(first_row, 0, lane, kMmaColumns));
      return x;
    }
    for (int i = 0; i < 2 * kLoadedSegments; ++i)
      x.sums[i] = product_.x.sums(stages_[1], first + i * kHalfColumns, own_rows);
    return x;
  }

  /// MMAs that apply scales have twice the rate of the others, so they are used even for weights that they cannot
  /// scale.
  FragmentC dot(const Segment& segment, int piece, const FragmentB& b, const FragmentC& c) const {
    if (geometry_.integers() || !geometry_.block_scaling) {
      const tile::MmaAtom mma = tile::MmaAtom::of(segment.type);
      return pieces_ == 1 ? mma(segment.codes, b, c) : mma.half(piece, segment.codes, b, c);
    }
    constexpr int kOne = 127;
    if (segment.type == Type::E4M3) return tile::multiply_scaled(segment.type, segment.codes, b, c, kOne, kOne);
    const F32 scale = select(lane_.member % 2 == 0, segment.scalings[0][0].scale, segment.scalings[0][1].scale);
    return tile::multiply_scaled(segment.type, segment.codes, b, c, U32{scale.reinterpret(Type::U32)} >> 23,
                                 kOne + kSpanHeadroom);
  }

  void add(const Segment& segment, const XColumns& x, int tile) {
    const int index = segment.column % kLoadedColumns / kSegmentColumns;
    const FragmentB b{x.codes[2 * index], x.codes[2 * index + 1]};
    const FragmentC zeros = tile::MmaAtom::of(segment.type).zero();
    FragmentC& partial = partial_[segment.row_tile][tile];
    for (int piece = 0; piece < pieces_; ++piece) {
      if (geometry_.by_multiples) {
        const FragmentC dots = dot(segment, piece, b, zeros);
        for (int i = 0; i < 4; ++i) {
          const Value term = dots[i] * segment.scalings[piece][i / 2].multiple.value().count.reinterpret(Type::S32);
          partial[i] = segment.column + piece == 0 ? term : partial[i] + term;
        }
        continue;
      }
      if (segment.column % chain_columns_ == 0)
        partial.fill(geometry_.integers() ? F32{kIntegerBase}.reinterpret(Type::S32) : zeros[0]);
      partial = dot(segment, piece, b, partial);
      if ((segment.column + kSegmentColumns) % chain_columns_ != 0) continue;
      add_to_totals(segment, tile, x.scales[index], [&](int i) {
        return scaled(segment, segment.scalings[piece][i / 2], partial[i], x.sums[2 * index + piece][i % 2]);
      });
    }
  }

  /// One of the sums that grew in the MMAs, times the weights' scale.
  F32 scaled(const Segment& segment, const Scaling& scaling, const Value& sum, const F32& sum_of_x) const {
    if (segment.type == Type::E2M1) return sum;
    if (segment.type == Type::E4M3) return sum * (scaling.scale * power_of_two(kSpanHeadroom));
    // The FMA below takes off `scale * kIntegerBase`, which must be exact. The base is 3 times a power of two, so the
    // scale's last two bits are cleared.
    const F32 whole =
        scaling.scale * (scaling.block_scale * power_of_two(decoder_->exponent(Type::U8) + kSpanHeadroom));
    const bool is_short = has_blocks(product_.plan.problem.weight.kind);
    const F32 scale = is_short ? whole : F32{(whole.reinterpret(Type::U32) & ~3U).reinterpret(Type::F32)};
    const F32 product = fma(sum.reinterpret(Type::F32), scale, scale * -kIntegerBase);
    if (!scaling.minimum) return product;
    return fma(*scaling.minimum * (scaling.block_minimum * -power_of_two(kSpanHeadroom)), sum_of_x, product);
  }

  void end_block(const Segment& segment, const std::vector<FragmentA>& minima, const XColumns& x, int tile) {
    const tile::MmaAtom mma = tile::MmaAtom::of(Type::F16);
    const FragmentC offsets =
        minima.empty() ? mma.zero() : mma(minima[segment.row_tile], {x.half_sums[0], x.half_sums[1]}, mma.zero());
    add_to_totals(segment, tile, x.scales[0], [&](int i) -> F32 {
      const Scaling& block = segment.scalings[0][i / 2];
      const F32 product =
          to_float(partial_[segment.row_tile][tile][i]) * (block.multiple.value().unit * power_of_two(kSpanHeadroom));
      return minima.empty() ? Value{product}
                            : fma(offsets[i], block.block_minimum * -power_of_two(kSpanHeadroom), product);
    });
  }

  void add_to_totals(const Segment& segment, int tile, const XFeed::NotePair& x_scales,
                     const std::function<F32(int)>& term) {
    totals_[segment.row_tile].update(0, tile, [&](FragmentC totals) {
      for (int i = 0; i < 4; ++i) totals[i] = fma(term(i), x_scales[i % 2], totals[i]);
      return totals;
    });
  }

  const WarpProduct& product_;
  const WideGeometry& geometry_;
  std::unique_ptr<Decoder> decoder_;
  tile::MmaLane lane_;
  int tiles_;  ///< Of eight rows of x.
  int turn_columns_;
  int pieces_;  ///< Of a segment, that have their own scales.
  /// Over which the MMAs' sums grow. Those of small floats may keep only 14 bits.
  int chain_columns_;
  std::vector<Ptr> stages_;
  TileRows rows_;
  TileSums totals_;
  std::vector<std::vector<FragmentC>> partial_;  ///< By row tile and tile of x.
};

}  // namespace

TileSums multiply_bytes(const WarpProduct& product, const Range& steps, const WarpProduct::Totals& totals) {
  product.pipeline.run(steps, [&](const U32& step) {
    WarpProduct::keep(ByteProduct{product, step, product.sums_in(totals)}.multiply(), totals);
  });
  std::vector<Value> sums = values_of(product.sums_in(totals));
  for (Value& sum : sums) sum = sum * power_of_two(-kSpanHeadroom);
  return with_values(product.places(), sums);
}

}  // namespace ptxgen::emitters
