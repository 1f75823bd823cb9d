#include "emitters/matmul/step_product.hpp"

#include "emitters/formats/activations.hpp"
#include "ir/dsl/convert.hpp"
#include "ir/tile/reduce.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;
using model::Element;
using tile::Accumulator;

/// No decoder's exponent is smaller, so a scaled sum is never larger than the true one, and cannot overflow before it.
constexpr int kFullRaise = 120;
constexpr int kQ8Raise = 96;
static_assert(kQ8Raise + Q8Block::kMagnitudeExponent < 127);

F32 with_exponent_field(const U32& field) { return (field << 23).reinterpret(Type::F32); }

/// Two floats as a pair of bf16s, and what that lost as another.
std::array<U32, 2> split_into_bf16(const F32& low, const F32& high) {
  const U32 rounded = to_bf16_pair(low, high);
  return {rounded,
          to_bf16_pair(low - half_to_float(rounded, 0, Type::BF16), high - half_to_float(rounded, 1, Type::BF16))};
}

}  // namespace

StepProduct::StepProduct(const LinearProblem& problem, const LinearOperands& operands, int x_rows, const U32& lane)
    : problem_(problem),
      operands_(operands),
      decoder_(make_decoder(problem.weight)),
      encoding_(problem, x_rows),
      mma_(tile::MmaAtom::of(encoding_.half)),
      lane_(lane) {}

F32 StepProduct::unit() const {
  return power_of_two(decoder_->exponent(encoding_.half) - (encoding_.half == Type::BF16 ? kFullRaise : 0));
}

Words StepProduct::load_x(const U32& first_row, const U32& step) const {
  const int packed = encoding_.packed_groups;
  Words stored;
  for (int tile = 0; tile < encoding_.column_tiles; ++tile) {
    const Ptr row = operands_.x_row(min(first_row + tile * tile::kMmaColumns + lane_.quad / packed, operands_.m - 1));
    for (int own = 0; own < own_runs(); ++own) {
      const U32 group = step * kStepGroups + own * packed + lane_.quad % packed;
      const U32 valid = operands_.columns_below_k(group * kGroupColumns + lane_.member * kRunColumns, kRunColumns);
      const Words run = load_run(problem_.input, row, group, lane_.member, valid);
      stored.insert(stored.end(), run.begin(), run.end());
    }
  }
  return stored;
}

std::vector<XFragments> StepProduct::prepare_x(const Words& stored) const {
  const auto run_words = std::ssize(stored) / encoding_.column_tiles / own_runs();
  std::vector<XFragments> tiles;
  for (auto next = stored.begin(); next != stored.end();) {
    std::vector<Words> runs;
    for (int own = 0; own < own_runs(); ++own, next += run_words) runs.emplace_back(next, next + run_words);
    tiles.push_back(prepare_tile(runs));
  }
  return tiles;
}

XFragments StepProduct::prepare_tile(const std::vector<Words>& runs) const {
  XFragments x;
  const U32 excess = excess_exponent(runs);
  const F32 shortfall = with_exponent_field(127 + excess);
  x.shortfall = {lane_.from_column(shortfall, 0), lane_.from_column(shortfall, 1)};

  x.parts.resize(encoding_.parts);
  std::vector<Pairs> own;
  for (int group = 0; group < kStepGroups; ++group) {
    const std::vector<Pairs> parts =
        encode(runs[group / encoding_.packed_groups], with_exponent_field(127 + kFullRaise - excess));
    if (group % encoding_.packed_groups == 0) own.push_back(parts[0]);
    const Pred mine = lane_.quad % encoding_.packed_groups == group % encoding_.packed_groups;
    for (int part = 0; part < encoding_.parts; ++part) {
      for (std::size_t i = 0; i < parts[part].size(); ++i) x.parts[part][group][i] = select(mine, parts[part][i], 0);
    }
  }
  x.group_sums = sum_groups(own);
  return x;
}

/// By how many powers of two the quad's values must fall short of the full raise to stay below 2^127.
U32 StepProduct::excess_exponent(const std::vector<Words>& runs) const {
  if (problem_.input == Element::F16) return 0;
  if (is_q8_1(problem_.input)) return kFullRaise - kQ8Raise;
  const Type type = problem_.input == Element::F32 ? Type::F32 : Type::BF16x2;
  std::vector<Value> magnitudes;
  for (const Words& run : runs) {
    for (const U32& word : run) magnitudes.push_back(abs(word.reinterpret(type)));
  }
  U32 largest = tile::reduce(magnitudes, tile::largest).reinterpret(Type::U32);
  if (type == Type::BF16x2) largest = max(largest, largest << 16);
  const U32 field = tile::reduce_lanes(largest >> 23 & 0xFF, tile::kQuadSize, tile::largest);
  return saturating_sub(field, 127 + 126 - kFullRaise);
}

/// A run of x in the decoder's order, in one or two parts.
std::vector<Pairs> StepProduct::encode(const Words& run, const F32& raise) const {
  const RunOrder order = decoder_->order();
  std::vector<Pairs> parts(encoding_.parts);
  for (std::size_t i = 0; i < parts[0].size(); ++i) {
    const int low = order[2 * i], high = order[2 * i + 1];
    if (problem_.input == Element::F16 || problem_.input == Element::BF16) {
      parts[0][i] = pick_halves(run[low / 2], run[high / 2], low % 2, 2 + high % 2);
      if (problem_.input == Element::F16) continue;
      const U32 bits = raise.reinterpret(Type::U32), factor = pick_halves(bits, bits, 1, 1);
      parts[0][i] = (parts[0][i].reinterpret(Type::BF16x2) * factor.reinterpret(Type::BF16x2)).reinterpret(Type::U32);
    } else {
      const RunValues values = run_values(problem_.input, run, raise);
      for (int part = 0; part < encoding_.parts; ++part)
        parts[part][i] = split_into_bf16(values[low], values[high])[part];
    }
  }
  return parts;
}

/// With x as the A operand and the code 1 as every weight, an MMA gives each lane of a quad the sum of its group. It is
/// the sum of the very values that the codes meet, so the two cancel where a weight is zero.
tile::FragmentB StepProduct::sum_groups(const std::vector<Pairs>& runs) const {
  std::array<F32, 2> sums{0.0F, 0.0F};
  for (int own = 0; own < own_runs(); ++own) {
    const Pairs& x = runs[own];
    const Accumulator halves = mma_({x[0], x[1], x[2], x[3]}, {in_both_halves(1), in_both_halves(1)}, mma_.zero());
    const U32 group = own * encoding_.packed_groups + lane_.quad % encoding_.packed_groups;
    for (int side = 0; side < 2; ++side)
      sums[side] = select(group == lane_.column(side), halves[0] + halves[2], sums[side]);
  }
  return split_into_bf16(sums[0], sums[1]);
}

/// The sum over groups of scale times codes times x.
Accumulator StepProduct::scaled_dots(const std::array<WeightRow, 2>& rows, const XFragments& x) const {
  const int packed = encoding_.packed_groups;
  const auto scale = [&](int first_group, int element) {
    const U32 group = first_group + lane_.column(element % 2) % packed;
    return decoder_->scaling(rows[element / 2], group * kGroupColumns).scale;
  };
  const auto codes = [&](int group, int row) {
    const Words bytes = load_words(rows[row].codes + decoder_->run_offset(group, lane_.member), decoder_->run_bytes());
    return decoder_->decode(bytes, group, encoding_.half);
  };

  Accumulator total;
  for (int first = 0, end = 0; first < kStepGroups; first = end) {
    // Groups share an accumulator as long as each of its columns keeps its scale.
    end = first + packed;
    while (end < kStepGroups && scale(end, 0).same_as(scale(first, 0))) end += packed;
    // An MMA takes several times as long to finish as to start, so long sums run as two chains.
    std::vector<Accumulator> chains(end - first >= 4 ? 2 : 1, mma_.zero());
    for (int group = first; group < end; ++group) {
      const Pairs upper = codes(group, 0), lower = codes(group, 1);
      for (const auto& part : x.parts) {
        for (std::size_t i = 0; i < upper.size(); i += 2) {
          Accumulator& chain = chains[i / 2 % chains.size()];
          chain = mma_({upper[i], lower[i], upper[i + 1], lower[i + 1]}, {part[group][i], part[group][i + 1]}, chain);
        }
      }
    }
    for (int i = 0; i < 4; ++i) {
      const F32 dot = chains.size() == 1 ? chains[0][i] : chains[0][i] + chains[1][i];
      total[i] = first == 0 ? dot * scale(first, i) : fma(dot, scale(first, i), total[i]);
    }
  }
  return total;
}

/// The sum of weights times x, in the accumulator's layout.
Accumulator StepProduct::totals(const std::array<WeightRow, 2>& rows, const XFragments& x) const {
  const auto scaling = [&](int row, int side) {
    return decoder_->scaling(rows[row], lane_.column(side) * kGroupColumns);
  };
  Accumulator total = scaled_dots(rows, x);
  for (int i = 0; i < 4; ++i) total[i] = total[i] * scaling(i / 2, 0).block_scale;
  if (!scaling(0, 0).minimum) return total;

  const auto minima = [&](int row) { return to_bf16_pair(*scaling(row, 0).minimum, *scaling(row, 1).minimum); };
  const Accumulator offsets =
      tile::MmaAtom::of(Type::BF16)({minima(0), minima(1), minima(0), minima(1)}, x.group_sums, mma_.zero());
  for (int i = 0; i < 4; ++i) total[i] = fma(offsets[i], -scaling(i / 2, 0).block_minimum, total[i]);
  return total;
}

std::vector<RowSums> StepProduct::multiply(const std::array<WeightRow, 2>& rows,
                                           const std::vector<XFragments>& x) const {
  const int packed = encoding_.packed_groups;
  std::vector<RowSums> sums;
  for (int tile = 0; tile < encoding_.column_tiles; ++tile) {
    const Accumulator total = totals(rows, x[tile]);
    const auto& shortfall = x[tile].shortfall;
    if (packed == 1) {
      for (int side = 0; side < 2; ++side) {
        sums.push_back({tile * tile::kMmaColumns + lane_.column(side),
                        {total[side] * shortfall[side], total[2 + side] * shortfall[side]},
                        true});
      }
    } else {
      const auto across_columns = [&](int first) {
        return tile::reduce_lanes(fma(total[first + 1], shortfall[1], total[first] * shortfall[0]), packed / 2,
                                  tile::sum);
      };
      sums.push_back({lane_.column(0) / packed, {across_columns(0), across_columns(2)}, lane_.column(0) % packed == 0});
    }
  }
  return sums;
}

}  // namespace ptxgen::emitters
