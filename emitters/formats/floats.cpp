// bf16 and f16: a weight is its own code.
#include "emitters/formats/decoders.hpp"
#include "emitters/kit/scalars.hpp"
#include "ir/dsl/convert.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;

class FloatDecoder final : public Decoder {
 public:
  explicit FloatDecoder(Type stored)
      : Decoder({.load_bytes = 2 * kRunColumns,
                 .scale_columns = model::kWholeAxis,
                 .exact_type = stored,
                 .effort = {.codes = 1.43, .whole = 1}}),
        stored_(stored) {}

  int exponent(Type /*type*/) const override { return 0; }
  Scaling scaling(const WeightRow& /*row*/, const U32& /*column*/) const override { return {1.0F}; }

  Words decode(const WeightRow& row, const Run& run, Type type) const override {
    return as(type, load_words(row.codes.at(run.column(0), 2), 2 * kRunColumns, 2 * run.valid_columns));
  }

  int registers(const CodeUse& use) const override {
    if (use.type == stored_) return 0;
    return use.column_tiles > 1 ? 16 : 64;  // each weight comes as two bf16s
  }

  WholeWeights whole(const WeightRow& row, const U32& member, Type type) const override {
    const auto fetch = [=](int segment) {
      Words pairs(kSegmentColumns / kRunColumns);
      for (int run = 0; run < std::ssize(pairs); ++run)
        pairs[run] = load(row.piece(2 * (segment * kSegmentColumns + run * kRunColumns)) + member * 4, 4);
      return pairs;
    };
    return {fetch, [this, type](int /*segment*/, const Words& fetched) { return as(type, fetched); }};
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

}  // namespace

std::unique_ptr<Decoder> make_floats(const model::WeightFormat& format) {
  return std::make_unique<FloatDecoder>(half_type(info(format.kind).codes));
}

}  // namespace ptxgen::emitters
