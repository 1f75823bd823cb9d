#include "emitters/linear/skinny/step_product.hpp"

#include "ptxgen/dsl/convert.hpp"
#include "ptxgen/tile/reduce.hpp"

namespace ptxgen::emitters {

using namespace dsl;
using tile::FragmentC;

constexpr int kRunPairs = kRunColumns / 2;

StepProduct::StepProduct(Kernel& k, const LinearProblem& problem, int x_rows)
    : kernel_(k),
      k_(problem.k.max),
      scales_among_codes_(has_blocks(problem.weight.kind)),
      decoder_(make_decoder(problem.weight)),
      traits_(decoder_->traits()),
      encoding_(problem, x_rows),
      mma_(tile::MmaAtom::of(encoding_.type)),
      lane_(k.lane()) {}

F32 StepProduct::unit() const { return power_of_two(decoder_->exponent(encoding_.type) - encoding_.raise); }

Words StepProduct::codes(const WeightRow& row, int segment) const {
  const bool in_every_step = k_ % kStepColumns == 0 || (segment + 1) * kSegmentColumns <= k_ % kStepColumns;
  const U32 column = row.first_column + segment * kSegmentColumns + lane_.member * kRunColumns;
  U32 valid = select(Pred{in_every_step} | (column < k_), kRunColumns, 0);
  // A row of f32 weights may end in the middle of a run.
  if (const std::int64_t tail = k_ % kRunColumns; tail != 0 && !in_every_step)
    valid = select(column == k_ - tail, tail, valid);
  return decoder_->decode(row, {segment, lane_.member, valid, traits_.split_runs}, encoding_.type);
}

Scaling StepProduct::scaling(const WeightRow& row, const U32& segment, int half) const {
  U32 column = segment * kSegmentColumns;
  if (const std::int64_t tail = k_ % kStepColumns; scales_among_codes_ && tail != 0)
    column = select((column < tail) | (row.first_column + column < k_), column, 0);
  return decoder_->scaling(row, column + half * kHalfColumns);
}

// A format's zero must come off its codes. One more MMA, of minus the zero times x, does that in one instruction, where
// subtracting it from a segment's codes takes four. But ptxas may keep its result in registers, and with two columns of
// MMAs there are too few for that. It also costs the sums bits, which an x in three parts needs.
bool StepProduct::subtracts_zero() const {
  return traits_.zero != 0 && (encoding_.column_tiles > 1 || encoding_.parts == 3) && encoding_.type == Type::BF16;
}

StepProduct::Dots StepProduct::zero_dots(const XFragments& x, int first, int end) const {
  const U32 minus_zero = in_both_halves(0x8000 | traits_.zero);
  // An MMA takes several times as long to finish as to start, so long sums run as two chains.
  Dots chains(end - first >= 4 || traits_.scale_per_half() ? 2 : 1, mma_.zero());
  for (int segment = first; segment < end && traits_.zero != 0 && !subtracts_zero(); ++segment) {
    for (const auto& pass : x.passes) {
      for (int i = 0; i < kRunPairs; i += 2) {
        FragmentC& chain = chains[i / 2 % chains.size()];
        chain = mma_({minus_zero, minus_zero, minus_zero, minus_zero}, {pass[segment][i], pass[segment][i + 1]}, chain);
      }
    }
  }
  return chains;
}

// Building these values here takes them out of the loop over bands: the DSL reuses a value that it has already built.
void StepProduct::prepare(const std::vector<XFragments>& x) const {
  if (encoding_.type != Type::U8 && encoding_.packed_segments == kStepSegments) zero_dots(x.front(), 0, kStepSegments);
}

StepProduct::Dots StepProduct::float_dots(const Rows& rows, const XFragments& x, int first, int end) const {
  const U32 minus_zero = in_both_halves(0x8000 | traits_.zero);
  const auto pairs_of = [&](const WeightRow& row, int segment) {
    Words pairs = codes(row, segment);
    for (U32& pair : pairs) {
      if (subtracts_zero()) pair = fma_pairs(pair, power_pair(0, Type::BF16), minus_zero, Type::BF16);
    }
    return pairs;
  };
  Dots chains = zero_dots(x, first, end);
  for (int segment = first; segment < end; ++segment) {
    const Words upper = pairs_of(rows[0], segment), lower = pairs_of(rows[1], segment);
    for (const auto& pass : x.passes) {
      for (std::size_t i = 0; i < upper.size(); i += 2) {
        const tile::FragmentB b{pass[segment][i % kRunPairs], pass[segment][i % kRunPairs + 1]};
        FragmentC& chain = chains[i / 2 % chains.size()];
        chain = mma_({upper[i], lower[i], upper[i + 1], lower[i + 1]}, b, chain);
      }
    }
  }
  if (chains.size() == 1 || traits_.scale_per_half()) return chains;
  for (int i = 0; i < 4; ++i) chains[0][i] = chains[0][i] + chains[1][i];
  return {chains[0]};
}

// Sums start from the bits of the float 1.5 * 2^23. An integer below 2^22 that is added to those bits is added to that
// float's value, so no conversion is needed, and one FMA takes the float off again and applies x's scale d.
//
// Codes are unsigned, so their zero times x must come off. One more MMA adds the zero times ~x, which is -x - 1, and
// the sums' start makes up for the ones.
StepProduct::Dots StepProduct::integer_dots(const Rows& rows, const XFragments& x, int first, int end) const {
  const F32 offset = 0x1.8p23F;
  const U32 zero = in_all_bytes(traits_.byte_zero);
  Dots all(traits_.scale_per_half() ? 2 : 1);
  for (std::size_t half = 0; half < all.size(); ++half) {
    FragmentC& dots = all[half];
    dots.fill(offset.reinterpret(Type::S32) + (end - first) * kSegmentColumns * traits_.byte_zero);
    for (int segment = first; segment < end; ++segment) {
      const Words upper = codes(rows[0], segment), lower = codes(rows[1], segment);
      tile::FragmentB b{x.passes[0][segment][0], x.passes[0][segment][1]};
      if (traits_.scale_per_half()) b[1 - half] = 0;
      const auto add_zero = [&] { dots = mma_({zero, zero, zero, zero}, {b[0] ^ -1, b[1] ^ -1}, dots); };
      if (traits_.byte_zero != 0 && encoding_.column_tiles == 1) add_zero();
      dots = mma_({upper[0], lower[0], upper[1], lower[1]}, b, dots);
      if (traits_.byte_zero != 0 && encoding_.column_tiles > 1) add_zero();
    }
    for (int i = 0; i < 4; ++i) {
      const F32& d = x.d[first / encoding_.packed_segments][i % 2];
      dots[i] = fma(dots[i].reinterpret(Type::F32), d, d * -offset);
    }
  }
  return all;
}

FragmentC StepProduct::offsets(const Rows& rows, const XFragments& x) const {
  const tile::MmaAtom mma = tile::MmaAtom::of(Type::BF16);
  FragmentC sums = mma.zero();
  for (int half = 0; half < std::ssize(x.segment_sums); ++half) {
    const auto minima = [&](int row) {
      return split_into_bf16(*scaling(rows[row], lane_.column(0), half).minimum,
                             *scaling(rows[row], lane_.column(1), half).minimum);
    };
    const auto& [high, middle, low] = x.segment_sums[half];
    for (int part = scaling(rows[0], 0).minimum_parts; part-- > 0;) {
      const tile::FragmentA a{minima(0)[part], minima(1)[part], minima(0)[part], minima(1)[part]};
      sums = mma(a, {high, 0}, mma(a, {middle, low}, sums));
    }
  }
  return sums;
}

F32 StepProduct::scale_of(const Rows& rows, int first, int element, int half) const {
  return scaling(rows[element / 2], first + lane_.column(element % 2) % encoding_.packed_segments, half).scale;
}

int StepProduct::end_of_accumulator(const Rows& rows, int first) const {
  int end = first + encoding_.packed_segments;
  const auto keeps_scale = [&](int side) { return scale_of(rows, end, side).same_as(scale_of(rows, first, side)); };
  while (encoding_.type != Type::U8 && end < kStepSegments && keeps_scale(0) && keeps_scale(1))
    end += encoding_.packed_segments;
  return end;
}

std::vector<FragmentC> StepProduct::totals(const Rows& rows, const std::vector<XFragments>& x) const {
  std::vector<FragmentC> tiles(x.size());
  for (int first = 0, end = 0; first < kStepSegments; first = end) {
    end = end_of_accumulator(rows, first);
    for (std::size_t tile = 0; tile < x.size(); ++tile) {
      const Dots dots =
          encoding_.type == Type::U8 ? integer_dots(rows, x[tile], first, end) : float_dots(rows, x[tile], first, end);
      for (int half = 0; half < std::ssize(dots); ++half) {
        for (int i = 0; i < 4; ++i) {
          const F32 factor = scale_of(rows, first, i, half);
          tiles[tile][i] = first + half == 0 ? dots[half][i] * factor : fma(dots[half][i], factor, tiles[tile][i]);
        }
      }
    }
    // Left alone, ptxas keeps the sums of every segment alive at once.
    if (!traits_.interleaves) kernel_.keep_order();
    if (traits_.scale_per_half() && x.size() > 1) kernel_.warp_barrier();
  }

  const std::array block{scaling(rows[0], 0), scaling(rows[1], 0)};
  for (std::size_t tile = 0; tile < x.size(); ++tile) {
    FragmentC& total = tiles[tile];
    for (int i = 0; i < 4; ++i) total[i] = total[i] * block[i / 2].block_scale;
    if (!block[0].minimum) continue;
    const FragmentC taken_off = offsets(rows, x[tile]);
    for (int i = 0; i < 4; ++i) total[i] = fma(taken_off[i], -block[i / 2].block_minimum, total[i]);
  }
  return tiles;
}

std::vector<RowSums> StepProduct::multiply(const Rows& rows, const std::vector<XFragments>& x) const {
  const int columns = encoding_.columns_per_row;
  const std::vector<FragmentC> tiles = totals(rows, x);
  std::vector<RowSums> sums;
  for (int tile = 0; tile < encoding_.column_tiles; ++tile) {
    const FragmentC& total = tiles[tile];
    const auto& shortfall = x[tile].shortfall;
    if (columns == 1) {
      for (int side = 0; side < 2; ++side) {
        const U32 x_row = tile * tile::kMmaColumns + lane_.column(side);
        sums.push_back({x_row, {total[side], total[2 + side]}, true, shortfall[side]});
      }
    } else {
      const auto across_columns = [&](int first) {
        return tile::reduce_lanes(fma(total[first + 1], shortfall[1], total[first] * shortfall[0]), columns / 2,
                                  tile::sum);
      };
      sums.push_back(
          {lane_.column(0) / columns, {across_columns(0), across_columns(2)}, lane_.column(0) % columns == 0});
    }
  }
  return sums;
}

}  // namespace ptxgen::emitters
