// The GGUF formats whose codes are first gathered into bytes. Such a format says only how, and where its scales are.
#pragma once

#include "emitters/formats/decoder.hpp"

namespace ptxgen::emitters {

/// Which four of a half segment's 16 columns a lane decodes: neighbours for a run, or two pairs that are 8 apart.
class Share {
 public:
  static Share of_run(const Run& run) { return {run.index, false, run.valid_columns != 0}; }
  static Share of_pairs(const dsl::U32& member) { return {member, true, true}; }

  /// The lane's bytes of a field that has one for each column.
  dsl::U32 bytes(const dsl::Ptr& field) const;

  /// The first or last two of those, at the low end of a word.
  dsl::U32 two_bytes(const dsl::Ptr& field, int which) const;

  /// For other fields: the lane's two pairs, each of which `pair` gives in its low bytes, from its first column.
  dsl::U32 gather(const std::function<dsl::U32(const dsl::U32& column)>& pair) const;

  /// Zeros if the lane's columns are past k.
  dsl::U32 load(const dsl::Ptr& from, int bytes) const { return dsl::load(from, bytes, exists_); }

  /// Of a field that has a bit for each column of a segment, the lane's in either half, each as bit 4 of its byte.
  std::array<dsl::U32, 2> fifth_bits(const dsl::Ptr& field) const;

 private:
  Share(const dsl::U32& member, bool in_pairs, const dsl::Pred& exists)
      : member_(member), in_pairs_(in_pairs), exists_(exists) {}

  dsl::U32 member_;
  bool in_pairs_;
  dsl::Pred exists_;
};

class ByteCodeDecoder : public Decoder {
 public:
  /// Its runs are split, whatever `traits` say.
  explicit ByteCodeDecoder(DecoderTraits traits);

  dsl::Words decode(const WeightRow& row, const Run& run, dsl::Type type) const final;
  int exponent(dsl::Type type) const final { return integer_exponent(type); }
  int registers(const CodeUse& use) const override;
  CodePairs pairs(const WeightRow& row, const dsl::U32& member, const PairUse& use) const final;

 private:
  /// Half of the lane's eight unsigned codes in a segment, in the format's order.
  virtual dsl::U32 codes(const WeightRow& row, const dsl::U32& segment, int half, const Share& share) const = 0;
};

/// Looks up the low four nibbles of a word in a table of 16 bytes, and adds 128. One half of the table is not negative,
/// and the other not positive.
dsl::U32 look_up_nibbles(const dsl::U32& nibbles, const std::array<int, 16>& table, const WeightRow& row);

/// Eight bytes in that order, put into the run's.
dsl::Words in_run_order(const dsl::U32& first, const dsl::U32& second, const RunOrder& order);

/// The f16 at `field`.
dsl::F32 load_half(const dsl::Ptr& field);

}  // namespace ptxgen::emitters
