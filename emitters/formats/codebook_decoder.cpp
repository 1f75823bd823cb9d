#include "emitters/formats/codebook_decoder.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <mutex>

#include <fmt/format.h>

#include "ptxgen/dsl/convert.hpp"
#include "ptxgen/tile/mma.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;

/// Codes of a codebook with negative levels are unsigned, and this one stands for 0.
constexpr int kShiftedZero = 9;
bool is_shifted(const Codebook& codebook) { return codebook.levels[0] < 0; }

/// A byte for each value.
const ptx::Table& table_of(const Codebook& codebook) {
  static std::mutex mutex;
  static std::map<const Codebook*, ptx::Table> tables;
  const std::scoped_lock lock{mutex};
  ptx::Table& table = tables[&codebook];
  if (!table.words.empty()) return table;
  const int values = codebook.size() * codebook.entry_values;
  table = {fmt::format("$codebook_{}x{}", codebook.size(), codebook.entry_values),
           std::vector<std::uint32_t>(values / 4)};
  for (int i = 0; i < values; ++i) {
    const int value = codebook.value(i / codebook.entry_values, i % codebook.entry_values);
    table.words[i / 4] |= (is_shifted(codebook) ? 8 * value + kShiftedZero - 1 : value) << i % 4 * 8;
  }
  return table;
}

class CodebookDecoder final : public Decoder {
 public:
  CodebookDecoder(const CodebookFormat& layout, int block_bytes)
      : Decoder({.load_bytes = 4,
                 .split_runs = layout.scale_columns == kHalfColumns,
                 .scale_columns = layout.scale_columns,
                 .scales = Scales::ShortInBlock,
                 .zero = is_shifted(layout.codebook) ? kShiftedZero : 0,
                 .byte_zero = is_shifted(layout.codebook) ? kShiftedZero : 128,
                 .effort = {.codes = 2.6, .bytes = 2.8, .pairs = 13, .shuffled = 7},
                 .whole_registers = 28,
                 .codebook = &table_of(layout.codebook)}),
        layout_(layout),
        block_bytes_(block_bytes) {}

  int exponent(Type type) const override { return integer_exponent(type); }
  int registers(const CodeUse& use) const override {
    return 16 + (traits().scale_per_half() ? 16 : 8) * use.column_tiles;
  }

  Words decode(const WeightRow& row, const Run& run, Type type) const override {
    Words codes;
    for (int which = 0; which < 2; ++which) {
      const Quartet at = run.split ? quartet(row, run.segment, 2 * which + run.index / 2, run.index % 2)
                                   : quartet(row, run.segment, run.index, which);
      std::ranges::copy(with_signs(values(row, at), at, type), std::back_inserter(codes));
    }
    return codes;
  }

  Scaling scaling(const WeightRow& row, const U32& column) const override {
    const U32 run = traits().scale_per_half() ? U32{column / kHalfColumns % 2 * 2} : U32{0};
    const Quartet at = quartet(row, column / kSegmentColumns, run, 0);
    const F32 d = half_to_float(layout_.d(at), 0, Type::F16);
    return {.scale = small_integer(layout_.scale(at)) + 0.5F,
            .block_scale = d * (2 * layout_.unit),
            .multiple = {{2 * layout_.scale(at) + 1, d * layout_.unit}}};
  }

 private:
  Quartet quartet(const WeightRow& row, const U32& segment, const U32& run, const U32& upper) const {
    return {row.codes + segment / kBlockSegments * block_bytes_, segment % kBlockSegments, run, upper};
  }

  /// A lane that has both quartets of an entry loads them at once.
  U32 values(const WeightRow& row, const Quartet& at) const {
    const Ptr entry = row.codebook.at(layout_.entry(at), layout_.codebook.entry_values);
    if (layout_.codebook.entry_values == 4) return load(entry, 4);
    return at.upper.constant() ? load_words(entry, 8)[*at.upper.constant()] : load(entry + 4 * at.upper, 4);
  }

  Words with_signs(const U32& values, const Quartet& at, Type type) const {
    if (is_shifted(layout_.codebook)) {
      const U32 codes = values + ((layout_.signs(at) & 1) ^ 1) * in_all_bytes(2);
      return type == Type::U8 ? Words{codes} : widen_bytes(codes);
    }
    // The product has four copies of the quartet's bits, each seven bits above the last.
    const U32 copies = (layout_.signs(at) & (U32{0xF} << 4 * at.upper)) * (U32{0x1020'4080} >> 4 * at.upper);
    if (type == Type::U8) {
      const U32 negative = permute_bytes(copies, 0, 0xBA98);
      return {(values ^ negative ^ in_all_bytes(0x80)) + (negative & in_all_bytes(1))};
    }
    const U32 signs = copies & in_all_bytes(0x80);
    return {permute_bytes(values, signs, 0x5140), permute_bytes(values, signs, 0x7362)};
  }

  const CodebookFormat& layout_;
  int block_bytes_;
};

}  // namespace

std::unique_ptr<Decoder> make_codebook_decoder(const CodebookFormat& layout, const model::WeightInfo& row) {
  return std::make_unique<CodebookDecoder>(layout, row.block.block_bytes);
}

}  // namespace ptxgen::emitters
