#include "emitters/formats/whole_weights.hpp"

#include "ptxgen/dsl/convert.hpp"
#include "ptxgen/dsl/warp.hpp"
#include "ptxgen/tile/mma.hpp"
#include "ptxgen/tile/reduce.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;

constexpr int kMantissaBits = 23;
constexpr std::uint32_t kMantissa = (1 << kMantissaBits) - 1, kOne = 127 << kMantissaBits;
constexpr std::uint32_t kNoAddend = in_both_halves(0x8000);

F32 mantissa_of(const F32& value) { return float_of(select_bits(kMantissa, bits_of(value), kOne)); }
F32 without_mantissa(const F32& value) { return float_of(bits_of(value) & ~kMantissa); }
F32 clamp(const F32& value, float least, float most) { return min(max(value, least), most); }

/// A constant that the type holds exactly, in both halves.
U32 constant_pair(const F32& constant, Type type) {
  const auto bits = static_cast<std::uint32_t>(constant.addend());
  if (type == Type::BF16 || bits << 1 == 0) return in_both_halves(bits >> 16);
  return in_both_halves((bits >> 16 & 0x8000) | ((bits & 0x7FFF'FFFF) - ((127 - 15) << kMantissaBits)) >> 13);
}

/// A guard keeps scales below `limit`. When it acts, it puts the largest at 2 to the power `target`, which for f16
/// leaves room for it to grow, and for scales 2^23 below it.
struct Window {
  explicit Window(Type type) : limit(type == Type::F16 ? 0x1p14F : 0x1p127F), target(type == Type::F16 ? 9 : 126) {}
  float limit;
  int target;
};

}  // namespace

WholeWeights::WholeWeights(Kernel& k, const Decoder& decoder, const WeightRecipe& recipe, int rows, const U32& end)
    : k_(k), decoder_(decoder), recipe_(recipe), end_(end), member_(tile::MmaLane{k.lane()}.member) {
  while ((recipe.guarded || recipe.mantissas_apart) && std::ssize(units_) < rows)
    units_.emplace_back(k, recipe.guarded ? recipe.factor : 1.0F);
}

WholeWeights::Group WholeWeights::group_at(const WeightRow& row, const U32& column) const {
  // Past the end lie the scales of another row, which must not move this one's guard.
  const bool may_be_past = recipe_.guarded && !(end_ % recipe_.step_columns).is(0);
  const Pred exists = Pred{!may_be_past} | (row.first_column + column < end_);
  if (exists.is(0)) return group_at(row, 0);
  Group group{decoder_.scaling(row, column), decoder_.zero(row, column)};
  group.scale = select(exists, group.scale, 0.0F);
  if (group.minimum) group.minimum = select(exists, *group.minimum, 0.0F);
  if (!decoder_.traits().offsets_vary && (group.minimum || !group.zero.constant()))
    throw std::logic_error("a decoder's offsets vary, and its traits do not say so");
  return group;
}

WholeWeights::Groups WholeWeights::own_groups(const WeightRow& row) const {
  const int count = lends() ? groups_in_step() / tile::kQuadSize : groups_in_step();
  const U32 first = lends() ? U32{member_ * count} : U32{0};
  Groups groups;
  for (int i = 0; i < count; ++i) groups.push_back(group_at(row, (first + i) * recipe_.group_columns));
  return groups;
}

// The largest scale may belong to codes that are all zeros, and must then not cost the other weights their bits. So the
// weights themselves are looked at, until one shows that a scale like it is in use. The first nearly always does.
void WholeWeights::guard(const std::vector<WeightRow>& rows, const std::vector<Groups>& groups,
                         const Rescale& rescale) const {
  constexpr float kMostScaleOverWeight = 512;  // E4M3 has the smallest code
  const Window window{recipe_.use.type};
  std::vector<F32> largest;
  for (const Groups& of_row : groups) {
    std::vector<Value> sizes;
    for (const Group& group : of_row) {
      sizes.push_back(abs(group.scale * group.block_scale));
      if (group.minimum) sizes.push_back(abs(minimum_in_units(group, 1.0F)));
    }
    largest.emplace_back(tile::reduce(sizes, tile::largest));
  }
  const auto too_large = [&] {
    Pred any = false;
    for (std::size_t i = 0; i < rows.size(); ++i) any = any | (largest[i] * units_[i].get() >= window.limit);
    return any_lane(any);
  };
  const auto look_at = [&](const U32& segment) {
    for (std::size_t i = 0; i < rows.size(); ++i) {
      std::vector<Value> sizes;
      for (const F32& weight : decoder_.weights(rows[i], {segment, member_, kRunColumns, decoder_.traits().split_runs}))
        sizes.push_back(abs(weight));
      const auto in_quad = [](const Value& own) { return tile::reduce_lanes(own, tile::kQuadSize, tile::largest); };
      const F32 scale = in_quad(largest[i]);
      const F32 in_use = min(scale, in_quad(tile::reduce(sizes, tile::largest)) * kMostScaleOverWeight);
      const U32 fitting = (2 * 127 + window.target - (bits_of(in_use) >> kMantissaBits)) << kMantissaBits;
      units_[i].set(float_of(min(bits_of(units_[i].get()), fitting)));
    }
  };
  k_.when(too_large(), [&] {
    std::vector<F32> factors;
    factors.reserve(units_.size());
    for (const Var& unit : units_) factors.push_back(inverse_of_power(unit.get()));
    const Var segment{k_, 0};
    k_.repeat_until("guard_range", [&] {
      const int segments = recipe_.step_columns / kSegmentColumns;
      const U32 now = segment.get().at_most(segments - 1);
      look_at(now);
      segment.set(now + 1);
      return Pred{(now == segments - 1) | !too_large()};
    });
    for (std::size_t i = 0; i < rows.size(); ++i) factors[i] = factors[i] * units_[i].get();
    rescale(factors);
  });
}

F32 WholeWeights::minimum_in_units(const Group& group, const F32& factor) const {
  return group.minimum.value() * (group.block_minimum * static_cast<float>(-1 / recipe_.unit) * factor);
}

std::vector<F32> WholeWeights::terms(const Group& group, const F32& factor) const {
  const auto over_unit = static_cast<float>(1 / recipe_.unit);
  const bool apart = recipe_.mantissas_apart;
  const F32 own_scale = group.scale * (apart ? without_mantissa(group.block_scale) : group.block_scale);
  F32 scale = own_scale * factor;
  std::vector<F32> all;
  std::optional<F32> rest;
  if (group.minimum) {
    // Adding `rounding` leaves a whole number of codes, and a code less any up to 255 is exact.
    const float rounding = 0x1.8p23F * over_unit, most = 255 * over_unit;
    const F32 minimum = minimum_in_units(group, apart ? reciprocal(mantissa_of(group.block_scale)) : F32{1.0F});
    all.emplace_back(clamp(fma(minimum, reciprocal(own_scale), rounding), rounding - most, rounding + most) - rounding);
    rest = fma(own_scale, -all[0], minimum) * factor;
  } else if (!group.zero.constant() && recipe_.levels) {
    all.emplace_back(small_integer(group.zero) * -over_unit);
  } else if (const auto zero = static_cast<float>(group.zero.addend()); recipe_.levels) {
    all.emplace_back(zero * -over_unit);
  } else if (zero != 0) {
    rest = scale * (zero * -over_unit);
  }
  if (recipe_.guarded) scale = clamp(scale, -Window{recipe_.use.type}.limit, Window{recipe_.use.type}.limit);
  // The high part is cut short, since rounding could make it infinite.
  all.push_back(recipe_.low_part ? float_of(bits_of(scale) & 0xFFFF'0000) : scale);
  if (recipe_.low_part) all.emplace_back(scale - all.back());
  if (rest) all.push_back(*rest);
  return all;
}

U32 WholeWeights::weigh(const U32& codes, const U32& raised, const Words& terms) const {
  const Type type = recipe_.use.type;
  auto next = terms.begin();
  const U32 level = recipe_.levels ? fma_pairs(codes, power_pair(recipe_.raise, type, raised), *next++, type) : codes;
  if (!recipe_.scaled) return level;
  const U32 scale = *next++;
  const std::optional<U32> low = recipe_.low_part ? std::optional{*next++} : std::nullopt;
  const U32 rest = next != terms.end() ? *next : U32{kNoAddend};
  return fma_pairs(level, scale, low ? fma_pairs(level, *low, rest, type) : rest, type);
}

// Terms that are not constants travel two to a word.
WholeWeights::TermSource WholeWeights::shared_terms(const Groups& groups, const F32& factor) const {
  std::vector<F32> pattern, varying;
  for (const Group& group : groups) {
    pattern = terms(group, factor);
    std::ranges::copy_if(pattern, std::back_inserter(varying), [](const F32& term) { return !term.constant(); });
  }
  const std::size_t each = varying.size() / groups.size(), count = groups.size();
  Words words;
  for (std::size_t i = 0; i < varying.size(); i += 2)
    words.push_back(floats_to_pair(varying[i], varying[std::min(i + 1, varying.size() - 1)], recipe_.use.type));

  return [=, this](int segment, int index) {
    const bool shuffled = recipe_.use.shuffled;
    const int group =
        (shuffled ? segment * kRunColumns : segment * kSegmentColumns + index * kRunColumns) / recipe_.group_columns;
    std::size_t half = group % count * each;
    Words pairs;
    for (const F32& term : pattern) {
      if (term.constant()) {
        pairs.push_back(constant_pair(term, recipe_.use.type));
        continue;
      }
      const U32& word = words[half / 2];
      pairs.push_back(repeat_half(lends() && !shuffled ? U32{tile::shuffle_in_quad(word, group / count)} : word,
                                  static_cast<int>(half % 2)));
      ++half;
    }
    return pairs;
  };
}

WholeWeights::TermSource WholeWeights::own_terms(const WeightRow& row) const {
  return [=, this](int segment, int index) {
    const int columns = recipe_.group_columns;
    const U32 column = segment * kSegmentColumns + index * kRunColumns + (columns < kRunColumns ? 2 * member_ : 0);
    const std::vector<F32> low = terms(group_at(row, column), recipe_.factor);
    const std::vector<F32> high = columns > 1 ? low : terms(group_at(row, column + 1), recipe_.factor);
    Words pairs(low.size());
    for (std::size_t i = 0; i < low.size(); ++i)
      pairs[i] = low[i].constant() ? constant_pair(low[i], recipe_.use.type)
                                   : floats_to_pair(low[i], high[i], recipe_.use.type);
    return pairs;
  };
}

std::vector<WholeRow> WholeWeights::begin_step(const std::vector<WeightRow>& rows, const Rescale& rescale) const {
  const bool shares = recipe_.scaled && recipe_.shares_scales();
  std::vector<Groups> groups;
  for (std::size_t i = 0; i < rows.size() && shares; ++i) groups.push_back(own_groups(rows[i]));
  if (recipe_.guarded) guard(rows, groups, rescale);

  std::vector<WholeRow> whole;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const CodePairs codes = decoder_.pairs(rows[i], member_, recipe_.use);
    TermSource source = [](int /*segment*/, int /*index*/) { return Words{kNoAddend}; };
    if (recipe_.scaled)
      source =
          shares ? shared_terms(groups[i], recipe_.guarded ? units_[i].get() : recipe_.factor) : own_terms(rows[i]);
    const auto weights = [=, this](int segment, const Words& fetched) {
      Words pairs = codes.pairs(segment, fetched);
      for (int index = 0; index < std::ssize(pairs); ++index)
        pairs[index] = weigh(pairs[index], codes.raised, source(segment, index));
      return pairs;
    };
    whole.push_back({codes.fetch, weights});
  }

  if (recipe_.mantissas_apart) {
    std::vector<F32> factors;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const F32 mantissa = mantissa_of(groups[i].front().block_scale);
      factors.emplace_back(units_[i].get() * reciprocal(mantissa));
      units_[i].set(mantissa);
    }
    rescale(factors);
  }
  return whole;
}

// Adding zero keeps a negative unit from making zeros negative.
F32 WholeWeights::value_of(const F32& sum, std::size_t row, const F32& x_unit) const {
  if (!recipe_.guarded) {
    const F32 unit =
        static_cast<float>(recipe_.unit / recipe_.factor) * (units_.empty() ? Value{1.0F} : units_[row].get());
    return (unit.same_as(1.0F) ? Value{sum} : fma(sum, unit, 0.0F)) * x_unit;
  }
  // Neither order of the three factors keeps both types' products within range.
  const F32 unit = static_cast<float>(recipe_.unit), inverse = inverse_of_power(units_[row].get());
  return recipe_.use.type == Type::F16 ? fma(sum * unit, finite_product(inverse, x_unit), 0.0F)
                                       : fma(sum, unit * inverse, 0.0F);
}

}  // namespace ptxgen::emitters
