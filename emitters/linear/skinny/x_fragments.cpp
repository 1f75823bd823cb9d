#include "emitters/linear/skinny/x_fragments.hpp"

#include "emitters/formats/activations.hpp"
#include "ptxgen/dsl/convert.hpp"
#include "ptxgen/tile/reduce.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;
using model::Element;
using tile::FragmentC;

F32 with_exponent_field(const U32& field) { return (field << 23).reinterpret(Type::F32); }

}  // namespace

XLoader::XLoader(const LinearProblem& problem, const LinearOperands& operands, int x_rows, const U32& lane)
    : problem_(problem),
      operands_(operands),
      traits_(make_decoder(problem.weight)->traits()),
      encoding_(problem, x_rows),
      lane_(lane) {}

// Each column of MMAs has, for Q8_1, the d of segments `lane_.column(0)` and `lane_.column(1)`, and then its runs. The
// loads of d come first because they touch nearly every sector, and so fetch for the others in few requests.
Words XLoader::load(const Rows& rows, const U32& step) const {
  const auto valid = [&](const U32& segment) {
    return operands_.columns_below_k(segment * kSegmentColumns + lane_.member * kRunColumns, kRunColumns);
  };
  Words stored;
  for (int tile = 0; tile < encoding_.column_tiles; ++tile) {
    const U32 token = tile * tile::kMmaColumns + lane_.quad / encoding_.columns_per_row;
    const Ptr row = rows(token);
    for (int side = 0; side < 2 && is_q8_1(problem_.input); ++side) {
      const U32 segment = step * kStepSegments + lane_.column(side);
      stored.push_back(load_q8_1_d(problem_.input, row, segment, valid(segment) != 0));
    }
    for (int own = 0; own < own_runs(); ++own) {
      const U32 segment = step * kStepSegments + own_segment(own);
      const Words run = load_run(problem_.input, row, {segment, lane_.member, valid(segment), traits_.split_runs});
      stored.insert(stored.end(), run.begin(), run.end());
    }
  }
  return stored;
}

std::vector<XFragments> XLoader::prepare(const Words& stored) const {
  const int words = run_words(problem_.input);
  std::vector<XFragments> tiles;
  for (auto next = stored.begin(); next != stored.end();) {
    const auto d = next;
    if (is_q8_1(problem_.input)) next += 2;
    Runs runs;
    for (int own = 0; own < own_runs(); ++own, next += words) runs.push_back(widened({next, next + words}));
    tiles.push_back(is_q8_1(problem_.input) ? prepare_q8_1(runs, pick_halves(d[0], d[1], 0, 2)) : prepare_floats(runs));
  }
  return tiles;
}

Words XLoader::widened(const Words& run) const {
  if (!encoding_.from_singles || problem_.input == Element::F32) return run;
  Words floats(kRunColumns);
  for (int i = 0; i < kRunColumns; ++i) floats[i] = half_to_float(run[i / 2], i % 2, Type::F16).reinterpret(Type::U32);
  return floats;
}

// With x as the A operand and the code 1 as every weight, an MMA gives each lane of a quad the sum of its segment. It
// is the sum of the very values that the codes meet, so the two cancel to f32's precision where a weight is zero.
XFragments XLoader::prepare_floats(const Runs& runs) const {
  const tile::MmaAtom mma = tile::MmaAtom::of(encoding_.type);
  const U32 excess = excess_exponent(runs);
  std::vector<Runs> own(encoding_.passes);
  std::array<std::vector<Value>, 2> sums;
  for (const Words& run : runs) {
    const std::vector<Words> passes = encode(run, with_exponent_field(127 + encoding_.raise - excess));
    FragmentC halves = mma.zero();
    for (int pass = 0; pass < encoding_.passes; ++pass) {
      const Words& x = own[pass].emplace_back(passes[pass]);
      halves =
          mma(summed_halves() == 2 ? tile::FragmentA{x[0], x[2], x[1], x[3]} : tile::FragmentA{x[0], x[1], x[2], x[3]},
              {in_both_halves(1), in_both_halves(1)}, halves);
    }
    sums[0].push_back(summed_halves() == 2 ? halves[0] : halves[0] + halves[2]);
    sums[1].push_back(halves[2]);
  }
  const F32 shortfall = with_exponent_field(127 + excess);
  XFragments x{.shortfall = {lane_.from_column(shortfall, 0), lane_.from_column(shortfall, 1)}};
  for (int half = 0; half < summed_halves(); ++half)
    x.segment_sums.push_back(split_into_bf16(pick_sum(sums[half], 0), pick_sum(sums[half], 1)));
  for (const Runs& pass : own) x.passes.push_back(spread(pass));
  return x;
}

XFragments XLoader::prepare_q8_1(const Runs& runs, const U32& d_pair) const {
  // The A operand is unsigned, so the sums are taken of codes plus 128.
  const tile::MmaAtom mma = tile::MmaAtom::of(Type::U8);
  const S32 bias = -128 * kSegmentColumns / summed_halves();
  std::array<std::vector<Value>, 2> sums;
  for (const Words& run : runs) {
    const U32 first = run[0] ^ 0x8080'8080, second = run[1] ^ 0x8080'8080;
    const tile::FragmentA a =
        summed_halves() == 2 ? tile::FragmentA{first, second, 0, 0} : tile::FragmentA{first, first, second, second};
    const FragmentC both = mma(a, {0x0101'0101, 0x0101'0101}, {bias, bias, bias, bias});
    sums[0].push_back(both[0]);
    sums[1].push_back(both[2]);
  }
  XFragments x{.passes = {spread(runs)}};
  for (int half = 0; half < summed_halves(); ++half) {
    const auto scaled_sum = [&](int side) {
      return pick_sum(sums[half], side) * half_to_float(d_pair, side, Type::F16);
    };
    x.segment_sums.push_back(split_into_bf16(scaled_sum(0), scaled_sum(1)));
  }

  const int packed = encoding_.packed_segments;
  for (int own = 0; own < own_runs(); ++own) {
    const auto d = [&](int side) {
      const U32 segment = own * packed + lane_.column(side) % packed;
      const U32 pair = shuffle_from(d_pair, lane_.column(side) * tile::kQuadSize + segment / 2);
      return half_to_float(pair, packed == 1 ? own % 2 : side, Type::F16);
    };
    x.d.push_back({d(0), d(1)});
  }
  return x;
}

/// By how many powers of two the quad's values must fall short of the full raise to stay below 2^127.
U32 XLoader::excess_exponent(const Runs& runs) const {
  if (!encoding_.from_singles && encoding_.raise == 0) return 0;
  const Type type = encoding_.from_singles ? Type::F32 : Type::BF16x2;
  std::vector<Value> magnitudes;
  for (const Words& run : runs) {
    for (const U32& word : run) magnitudes.push_back(abs(word.reinterpret(type)));
  }
  U32 largest = tile::reduce(magnitudes, tile::largest).reinterpret(Type::U32);
  if (type == Type::BF16x2) largest = max(largest, largest << 16);
  const U32 field = tile::reduce_lanes(largest >> 23 & 0xFF, tile::kQuadSize, tile::largest);
  return saturating_sub(field, 127 + 126 - encoding_.raise);
}

/// A run as pairs in the decoder's order, for each pass.
std::vector<Words> XLoader::encode(const Words& run, const F32& raise) const {
  std::vector<Words> passes(encoding_.passes);
  for (int i = 0; i < kRunColumns; i += 2) {
    const int low = traits_.order[i], high = traits_.order[i + 1];
    if (encoding_.from_singles) {
      const auto parts =
          split_into_bf16(run[low].reinterpret(Type::F32) * raise, run[high].reinterpret(Type::F32) * raise);
      const Pred has_high_part = lane_.quad % encoding_.columns_per_row < encoding_.packed_segments;
      passes[0].emplace_back(select(has_high_part, parts[0], parts[1]));
      for (int pass = 1; pass < encoding_.passes; ++pass) passes[pass].push_back(parts[pass]);
      continue;
    }
    Value pair = pick_halves(run[low / 2], run[high / 2], low % 2, 2 + high % 2);
    if (encoding_.raise != 0) {
      const U32 bits = raise.reinterpret(Type::U32);
      pair = pair.reinterpret(Type::BF16x2) * pick_halves(bits, bits, 1, 1).reinterpret(Type::BF16x2);
    }
    passes[0].emplace_back(pair.reinterpret(Type::U32));
  }
  return passes;
}

std::array<Words, kStepSegments> XLoader::spread(const Runs& own) const {
  const int packed = encoding_.packed_segments;
  std::array<Words, kStepSegments> segments;
  for (int segment = 0; segment < kStepSegments; ++segment) {
    const Pred mine = lane_.quad % packed == segment % packed;
    for (const U32& word : own[segment / packed]) segments[segment].emplace_back(select(mine, word, 0));
  }
  return segments;
}

F32 XLoader::pick_sum(const std::vector<Value>& sums, int side) const {
  Value sum = Value::from_bits(sums[0].type(), 0);
  for (int own = 0; own < own_runs(); ++own) sum = select(own_segment(own) == lane_.column(side), sums[own], sum);
  return is_float(sum.type()) ? F32{sum} : to_float(sum);
}

}  // namespace ptxgen::emitters
