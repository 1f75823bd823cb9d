// The GGUF formats in which each run of 8 weights, or of 4, is an entry of a codebook. Such a format says only where a
// block of 256 has its entries, signs and scales.
#pragma once

#include "emitters/formats/codebooks.hpp"
#include "emitters/formats/decoder.hpp"

namespace ptxgen::emitters {

/// Four neighbouring columns of a block.
struct Quartet {
  dsl::Ptr block;
  dsl::U32 segment;  ///< In the block.
  dsl::U32 run;      ///< In the segment.
  dsl::U32 upper;    ///< 1 for the run's last four.

  dsl::U32 load(const dsl::U32& offset, int bytes = 1) const { return dsl::load(block + offset, bytes); }
};

/// weight = d * `unit` * (2 * scale + 1) * value.
struct CodebookFormat {
  using Field = dsl::U32 (*)(const Quartet& at);

  const Codebook& codebook;
  int scale_columns;
  float unit;
  Field entry, scale;
  /// A bit for each weight of the run, which negates it. If the codebook has negative levels itself, there is only the
  /// lowest bit: values are then eight times their levels, plus one, or with that bit minus one.
  Field signs;
  Field d = [](const Quartet& at) { return at.load(0, 2); };
};

/// `layout` must outlive the decoder.
std::unique_ptr<Decoder> make_codebook_decoder(const CodebookFormat& layout, const model::WeightInfo& row);

}  // namespace ptxgen::emitters
