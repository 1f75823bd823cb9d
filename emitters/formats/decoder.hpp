// A weight format, as the skeletons see it: where codes and scales lie, and how to decode a run of them.
//
// A row is cut into segments of 32 weights, and a segment into four runs of 8, one for each lane of a quad. A format
// may split its runs, so that each has four columns in either half of the segment:
//
//     whole   00000000 11111111 22222222 33333333
//     split   0000 1111 2222 3333 0000 1111 2222 3333
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <memory>
#include <optional>

#include "emitters/formats/bits.hpp"
#include "ir/ptx/module.hpp"
#include "ptxgen/dsl/memory.hpp"
#include "runtime/model/weight_format.hpp"

namespace ptxgen::emitters {

inline constexpr int kRunColumns = 8;
inline constexpr int kSegmentColumns = 32;
inline constexpr int kHalfColumns = kSegmentColumns / 2;
/// In those of GGUF's blocks that have 256 weights.
inline constexpr int kBlockSegments = 8;

struct Run {
  dsl::U32 segment;
  dsl::U32 index;
  dsl::U32 valid_columns = kRunColumns;  ///< Past these nothing is read. A split run has all or none.
  bool split = false;

  dsl::U32 column(int value) const {
    return segment * kSegmentColumns + (split ? index * 4 + (value / 4 * kHalfColumns + value % 4) : index * 8 + value);
  }
};

using RunValues = std::array<dsl::F32, kRunColumns>;

/// The place in its run of each of eight 16-bit floats.
using RunOrder = std::array<int, kRunColumns>;
inline int position_of(int place, const RunOrder& order) {
  return static_cast<int>(std::ranges::find(order, place) - order.begin());
}

/// The work of decoding, for the cost models.
struct Effort {
  // The time of `Decoder::decode`, as a multiple of Q4_K's.
  double codes = 1.6;  ///< As 16-bit floats.
  double bytes = 1.6;
  // The instructions for each of `Decoder::pairs`, with its share of those for scales.
  double pairs = 5;
  double shuffled = 0;  ///< 0 if the format gains nothing by shuffled x.
};

/// What can be said of every `Scaling` of a format.
enum class Scales : std::uint8_t {
  Any,
  Short,         ///< A bf16 holds `scale` times `block_scale`.
  ShortInBlock,  ///< A bf16 holds `scale`, and their product is below 2^24.
  None,
};

struct DecoderTraits {
  RunOrder order{0, 1, 2, 3, 4, 5, 6, 7};
  int load_bytes = 8;  ///< What the lanes of a quad each read, side by side.
  bool split_runs = false;
  /// How many columns share a scale. Half a segment needs split runs.
  std::int64_t scale_columns = kSegmentColumns;
  Scales scales = Scales::Any;
  bool offsets_vary = false;              ///< It has minima, or zeros that `Decoder::zero` looks up.
  int zero = 0;                           ///< The code that stands for 0.
  int byte_zero = zero;                   ///< The same among U8 codes.
  dsl::Type exact_type = dsl::Type::F16;  ///< One that holds any code in one part.
  Effort effort;
  int whole_registers = 20;  ///< What a lane needs to decode the whole weights of two rows.
  /// Whether a step's segments take fewer registers in the order that ptxas chooses than one after another.
  bool interleaves = false;
  const ptx::Table* codebook = nullptr;

  int codebook_bytes() const { return codebook ? static_cast<int>(4 * codebook->words.size()) : 0; }
  bool scale_per_half() const { return scale_columns == kHalfColumns; }
};

/// How the skinny skeleton multiplies a decoder's codes.
struct CodeUse {
  model::Element input;
  dsl::Type type;
  int column_tiles;
  bool has_tail;  ///< The last step ends before its last segment.
};

/// Where a plane has a row's value for the weight that is `column` columns past the row's first.
using PlaneRow = std::function<dsl::Ptr(const dsl::U32& column)>;

/// One row of weights from `first_column` on, in global or shared memory.
struct WeightRow {
  dsl::Ptr codes;  ///< At `first_column`, where a block begins. Codes whose major axis is k are in `words` instead.
  PlaneRow words, scales, zeros;
  dsl::U32 first_column;
  dsl::U32 place;         ///< Among the rows that share a word: the row's index, modulo 8.
  dsl::Ptr codebook;      ///< The words of `DecoderTraits::codebook`.
  bool swizzled = false;  ///< `codes` is the first piece of a row of a swizzled tile.

  /// The member for a plane that is looked up by column.
  PlaneRow& of(model::PlaneRole role);

  /// `offset` bytes into the codes. What follows is there up to the end of that piece of 16 bytes.
  dsl::Ptr piece(const dsl::U32& offset) const {
    return swizzled ? dsl::Ptr{codes.space(), codes.address() ^ offset} : codes + offset;
  }
};

/// weight = block_scale * scale * (code - zero) - block_minimum * minimum. The block's factors hold for 256 columns.
struct Scaling {
  dsl::F32 scale;
  dsl::F32 block_scale = 1.0F;
  std::optional<dsl::F32> minimum;
  dsl::F32 block_minimum = 1.0F;
  int minimum_parts = 1;  ///< The bf16s that it takes to hold `minimum`.

  /// With `Scales::ShortInBlock`, `scale` times `block_scale` is also a small whole number times one of the block's
  /// factors, and an f16 holds `minimum`.
  struct Multiple {
    dsl::U32 count;  ///< In two's complement.
    dsl::F32 unit;
  };
  std::optional<Multiple> multiple;
};

/// How the wide skeleton multiplies a decoder's codes.
struct PairUse {
  dsl::Type type = dsl::Type::BF16;  ///< Or F16.
  /// A first step has put the columns of x in another order. In each `kShuffledColumns` columns, lane `member` of a
  /// quad then has the 64 from 64 `member` on, and its pairs of segment s are run s of those, in the format's order.
  bool shuffled = false;
  bool converts_fp4 = false;  ///< The target has an instruction that makes F16 of E2M1.
};
inline constexpr int kShuffledColumns = 256;

/// A lane's codes of one row, for an MMA whose other operand fixes the order of columns.
struct CodePairs {
  /// What a segment needs from memory, which can be loaded ahead.
  std::function<dsl::Words(int segment)> fetch;
  /// From that, the four pairs that begin at columns 2 `member`, 8 + 2 `member` and so on, for each part.
  std::function<dsl::Words(int segment, const dsl::Words& fetched)> pairs;
  /// In each half, the bits by which its codes lie too high. Only a format with a zero may have any.
  dsl::U32 raised;
};

/// A format must give its codes and their scaling. All else follows from those, unless it knows a faster way.
class Decoder {
 public:
  explicit Decoder(const DecoderTraits& traits) : traits_(traits) {}
  virtual ~Decoder() = default;

  const DecoderTraits& traits() const { return traits_; }

  /// A run's codes as `type`: four pairs of F16 or BF16 in the format's order, or bytes in the run's. Codes that
  /// `type` cannot hold come as two such parts, which add up to them. GGUF's formats and integers give U8, and the
  /// planar floats their own E4M3 or E2M1, as an MMA takes them. For bytes, any run may be split.
  ///
  /// It takes no arithmetic to drop a code's bits into the low end of a 16-bit float's exponent and mantissa. That
  /// gives the code's value exactly, but divided by a large power of two, and never an infinity or a NaN.
  virtual dsl::Words decode(const WeightRow& row, const Run& run, dsl::Type type) const = 0;

  /// A code's value is what `decode` gives, times 2 to this power.
  virtual int exponent(dsl::Type type) const = 0;

  /// For the weight that is `column` columns past the row's first.
  virtual Scaling scaling(const WeightRow& row, const dsl::U32& column) const = 0;

  /// What its codes take beyond those of the simplest decoders.
  virtual int registers(const CodeUse& /*use*/) const { return 0; }

  /// A run's weights, in the run's order.
  virtual RunValues weights(const WeightRow& row, const Run& run) const;

  /// A code's value is what these give, times `pair_unit`, less `zero`. By default they come from whole runs.
  virtual CodePairs pairs(const WeightRow& row, const dsl::U32& member, const PairUse& use) const;
  virtual double pair_unit(const PairUse& use) const { return std::ldexp(1.0, exponent(use.type)); }
  virtual dsl::U32 zero(const WeightRow& /*row*/, const dsl::U32& /*column*/) const { return traits_.zero; }
  /// How many values of `type` add up to a code.
  virtual int parts(dsl::Type /*type*/) const { return 1; }
  /// Whether they do so without a rest.
  virtual bool has_exact_codes() const { return true; }

 private:
  DecoderTraits traits_;
};

std::unique_ptr<Decoder> make_decoder(const model::WeightFormat& format);

/// Zero, though ptxas cannot tell. It would copy a constant table for `permute_bytes` into a register before every use.
dsl::U32 opaque_zero(const WeightRow& row);

/// `Decoder::exponent` for whole numbers up to 255, which is as far as a bf16's lowest codes are evenly spaced.
int integer_exponent(dsl::Type type);

/// The bytes of a run that lies in one piece, `bytes` long, `offset` bytes into the row.
dsl::Words load_codes(const WeightRow& row, const Run& run, const dsl::U32& offset, int bytes);

/// Those of a split run with `bits` for each column, whose segment begins `offset` bytes in: a word for each half.
dsl::Words load_split_codes(const WeightRow& row, const Run& run, const dsl::U32& offset, int bits);

}  // namespace ptxgen::emitters
