// bf16 and f16: a weight is its own code.
#include "emitters/formats/decoder.hpp"
#include "ir/dsl/convert.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;

class FloatDecoder final : public Decoder {
 public:
  explicit FloatDecoder(Type stored) : stored_(stored) {}

  CodeTraits traits() const override { return {.load_bytes = 2 * kRunColumns}; }
  int exponent(Type /*type*/) const override { return 0; }
  Scaling scaling(const WeightRow& /*row*/, const U32& /*column*/) const override { return {1.0F}; }

  Words decode(const WeightRow& row, const Run& run, Type type) const override {
    return as(type, load_words(row.codes.at(run.column(0), 2), 2 * kRunColumns, 2 * run.valid_columns));
  }

  GroupPairs pairs(const WeightRow& /*row*/, const U32& /*member*/, Type type) const override {
    return [this, type](int /*group*/, const Words& fetched) { return as(type, fetched); };
  }

  Words fetch(const WeightRow& row, int group, const U32& member) const override {
    Words pairs(kGroupColumns / kRunColumns);
    for (int run = 0; run < std::ssize(pairs); ++run)
      pairs[run] = load(row.piece(2 * (group * kGroupColumns + run * kRunColumns)) + member * 4, 4);
    return pairs;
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

std::unique_ptr<Decoder> make_float_decoder(Type stored) { return std::make_unique<FloatDecoder>(stored); }

}  // namespace ptxgen::emitters
