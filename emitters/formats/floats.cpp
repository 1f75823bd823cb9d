// bf16, f16 and f32: a weight is its own code.
#include <algorithm>

#include "emitters/formats/decoders.hpp"
#include "emitters/kit/scalars.hpp"
#include "ptxgen/dsl/convert.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;

class FloatDecoder final : public Decoder {
 public:
  explicit FloatDecoder(Type stored)
      : Decoder({.load_bytes = 2 * kRunColumns,
                 .scale_columns = model::kWholeAxis,
                 .scales = Scales::None,
                 .exact_type = stored,
                 .effort = {.codes = 1.43, .pairs = 3},
                 .whole_registers = stored == Type::F16 ? 32 : 20}),
        stored_(stored) {}

  int exponent(Type /*type*/) const override { return 0; }
  int parts(Type type) const override { return type == stored_ ? 1 : 2; }
  Scaling scaling(const WeightRow& /*row*/, const U32& /*column*/) const override { return {1.0F}; }

  Words decode(const WeightRow& row, const Run& run, Type type) const override {
    return as(type, load_words(row.codes.at(run.column(0), 2), 2 * kRunColumns, 2 * run.valid_columns));
  }

  int registers(const CodeUse& use) const override {
    if (use.type == stored_) return use.has_tail ? 32 : 0;  // guarded loads start from zeros
    return use.column_tiles > 1 ? 16 : 64;                  // each weight comes as two bf16s
  }

  CodePairs pairs(const WeightRow& row, const U32& member, const PairUse& use) const override {
    const auto fetch = [=](int segment) {
      Words pairs(kSegmentColumns / kRunColumns);
      for (int run = 0; run < std::ssize(pairs); ++run)
        pairs[run] = load(row.piece(2 * (segment * kSegmentColumns + run * kRunColumns)) + member * 4, 4);
      return pairs;
    };
    return {fetch, [this, use](int /*segment*/, const Words& fetched) { return as(use.type, fetched); }};
  }

 private:
  /// f32 input needs bf16's range, so f16 weights meet it as two bf16s.
  Words as(Type type, const Words& pairs) const {
    if (type == stored_) return pairs;
    Words parts(2 * pairs.size());
    for (std::size_t i = 0; i < pairs.size(); ++i) {
      const auto split = split_into_bf16(half_to_float(pairs[i], 0, stored_), half_to_float(pairs[i], 1, stored_));
      parts[i] = split[0];
      parts[pairs.size() + i] = split[1];
    }
    return parts;
  }

  Type stored_;
};

/// The tensor cores get each weight as two bf16s.
class SingleDecoder final : public Decoder {
 public:
  SingleDecoder()
      : Decoder({.load_bytes = 4 * kRunColumns,
                 .scale_columns = model::kWholeAxis,
                 .scales = Scales::None,
                 .effort = {.codes = 4, .pairs = 12},
                 .whole_registers = 72}) {}

  int exponent(Type /*type*/) const override { return 0; }
  int parts(Type /*type*/) const override { return 2; }
  bool has_exact_codes() const override { return false; }
  int registers(const CodeUse& use) const override { return use.column_tiles > 1 ? 16 : 64; }
  Scaling scaling(const WeightRow& /*row*/, const U32& /*column*/) const override { return {1.0F}; }

  RunValues weights(const WeightRow& row, const Run& run) const override {
    const Words words = stored(row, run);
    RunValues values;
    for (int i = 0; i < kRunColumns; ++i) values[i] = words[i].reinterpret(Type::F32);
    return values;
  }

  Words decode(const WeightRow& row, const Run& run, Type /*type*/) const override {
    return in_parts(stored(row, run));
  }

  CodePairs pairs(const WeightRow& row, const U32& member, const PairUse& /*use*/) const override {
    const auto fetch = [=](int segment) {
      Words all;
      for (int column = 0; column < kSegmentColumns; column += kRunColumns)
        std::ranges::copy(load_words(row.codes.at(segment * kSegmentColumns + column + 2 * member, 4), 8),
                          std::back_inserter(all));
      return all;
    };
    return {fetch, [](int /*segment*/, const Words& fetched) { return in_parts(fetched); }};
  }

 private:
  static Words stored(const WeightRow& row, const Run& run) {
    return load_words(row.codes.at(run.column(0), 4), 4 * kRunColumns, 4 * run.valid_columns);
  }

  /// The first part is cut short, since rounding could make it infinite.
  static Words in_parts(const Words& floats) {
    const auto rest = [&](int i) {
      return floats[i].reinterpret(Type::F32) - (floats[i] & 0xFFFF'0000).reinterpret(Type::F32);
    };
    Words parts(kRunColumns);
    for (int i = 0; i < kRunColumns; i += 2) {
      parts[i / 2] = pick_halves(floats[i], floats[i + 1], 1, 3);
      parts[(kRunColumns + i) / 2] = to_bf16_pair(rest(i), rest(i + 1));
    }
    return parts;
  }
};

}  // namespace

std::unique_ptr<Decoder> make_f32(const model::WeightFormat& /*format*/) { return std::make_unique<SingleDecoder>(); }

std::unique_ptr<Decoder> make_floats(const model::WeightFormat& format) {
  return std::make_unique<FloatDecoder>(half_type(info(format.kind).codes));
}

}  // namespace ptxgen::emitters
