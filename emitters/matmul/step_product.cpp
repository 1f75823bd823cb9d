#include "emitters/matmul/step_product.hpp"

#include "ir/dsl/convert.hpp"
#include "ir/tile/reduce.hpp"

namespace ptxgen::emitters {

using namespace dsl;
using tile::Accumulator;

StepProduct::StepProduct(const LinearProblem& problem, int x_rows, const U32& lane)
    : k_(problem.k.max),
      decoder_(make_decoder(problem.weight)),
      encoding_(problem, x_rows),
      mma_(tile::MmaAtom::of(encoding_.type)),
      lane_(lane) {}

F32 StepProduct::unit() const {
  return power_of_two(decoder_->exponent(encoding_.type) - (encoding_.type == Type::BF16 ? kFullRaise : 0));
}

Words StepProduct::codes(const WeightRow& row, int group) const {
  const bool in_every_step = k_ % kStepColumns == 0 || (group + 1) * kGroupColumns <= k_ % kStepColumns;
  const Pred exists =
      Pred{in_every_step} | (row.first_column + group * kGroupColumns + lane_.member * kRunColumns < k_);
  const int size = decoder_->run_bytes();
  const Words bytes = load_words(row.codes + decoder_->run_offset(group, lane_.member), size, select(exists, size, 0));
  return decoder_->decode(bytes, group, encoding_.type);
}

Accumulator StepProduct::float_dots(const Rows& rows, const XFragments& x, int first, int end) const {
  // An MMA takes several times as long to finish as to start, so long sums run as two chains.
  std::vector<Accumulator> chains(end - first >= 4 ? 2 : 1, mma_.zero());
  for (int group = first; group < end; ++group) {
    const Words upper = codes(rows[0], group), lower = codes(rows[1], group);
    for (const auto& pass : x.passes) {
      for (std::size_t i = 0; i < upper.size(); i += 2) {
        Accumulator& chain = chains[i / 2 % chains.size()];
        chain = mma_({upper[i], lower[i], upper[i + 1], lower[i + 1]}, {pass[group][i], pass[group][i + 1]}, chain);
      }
    }
  }
  for (int i = 0; i < 4 && chains.size() == 2; ++i) chains[0][i] = chains[0][i] + chains[1][i];
  return chains[0];
}

// A sum below 2^22 that is added to the bits of 1.5 * 2^23 is added to its value, which spares the conversion. That
// offset times d is exact, so one FMA takes it off and applies d.
Accumulator StepProduct::integer_dots(const Rows& rows, const XFragments& x, int first, int end) const {
  const F32 offset = 0x1.8p23F;
  Accumulator dots;
  dots.fill(offset.reinterpret(Type::S32));
  for (int group = first; group < end; ++group) {
    const Words upper = codes(rows[0], group), lower = codes(rows[1], group);
    dots = mma_({upper[0], lower[0], upper[1], lower[1]}, {x.passes[0][group][0], x.passes[0][group][1]}, dots);
  }
  for (int i = 0; i < 4; ++i) {
    const F32& d = x.d[first / encoding_.packed_groups][i % 2];
    dots[i] = fma(dots[i].reinterpret(Type::F32), d, d * -offset);
  }
  return dots;
}

Accumulator StepProduct::totals(const Rows& rows, const XFragments& x) const {
  const int packed = encoding_.packed_groups;
  const bool integers = encoding_.type == Type::U8;
  const auto scaling = [&](int row, const U32& group) { return decoder_->scaling(rows[row], group * kGroupColumns); };
  const auto scale = [&](int first, int element) {
    return scaling(element / 2, first + lane_.column(element % 2) % packed).scale;
  };

  Accumulator total;
  for (int first = 0, end = 0; first < kStepGroups; first = end) {
    // Groups share an accumulator as long as each of its columns keeps its scale.
    end = first + packed;
    const auto keeps_scale = [&](int side) { return scale(end, side).same_as(scale(first, side)); };
    while (!integers && end < kStepGroups && keeps_scale(0) && keeps_scale(1)) end += packed;
    const Accumulator dots = integers ? integer_dots(rows, x, first, end) : float_dots(rows, x, first, end);
    for (int i = 0; i < 4; ++i)
      total[i] = first == 0 ? dots[i] * scale(first, i) : fma(dots[i], scale(first, i), total[i]);
  }
  const std::array block{scaling(0, 0), scaling(1, 0)};
  for (int i = 0; i < 4; ++i) total[i] = total[i] * block[i / 2].block_scale;
  if (!block[0].minimum) return total;

  const auto minima = [&](int row) {
    return to_bf16_pair(*scaling(row, lane_.column(0)).minimum, *scaling(row, lane_.column(1)).minimum);
  };
  const tile::MmaAtom mma = tile::MmaAtom::of(Type::BF16);
  const auto& [high, middle, low] = x.group_sums;
  const Accumulator small_parts = mma({minima(0), minima(1), minima(0), minima(1)}, {middle, low}, mma.zero());
  const Accumulator offsets = mma({minima(0), minima(1), minima(0), minima(1)}, {high, 0}, small_parts);
  for (int i = 0; i < 4; ++i) total[i] = fma(offsets[i], -block[i / 2].block_minimum, total[i]);
  return total;
}

std::vector<RowSums> StepProduct::multiply(const Rows& rows, const std::vector<XFragments>& x) const {
  const int columns = encoding_.columns_per_row;
  std::vector<RowSums> sums;
  for (int tile = 0; tile < encoding_.column_tiles; ++tile) {
    const Accumulator total = totals(rows, x[tile]);
    const auto& shortfall = x[tile].shortfall;
    if (columns == 1) {
      for (int side = 0; side < 2; ++side) {
        const U32 x_row = tile * tile::kMmaColumns + lane_.column(side);
        sums.push_back({x_row, {total[side] * shortfall[side], total[2 + side] * shortfall[side]}, true});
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
