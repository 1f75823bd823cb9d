// A weight format, as the skeletons see it: where codes and scales lie, and how to decode a run of them.
//
// A row is cut into segments of 32 weights, and a segment into four runs of 8, one for each lane of a quad. A format
// may split its runs, so that each has four columns in either half of the segment:
//
//     whole   00000000 11111111 22222222 33333333
//     split   0000 1111 2222 3333 0000 1111 2222 3333
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>

#include "ir/dsl/memory.hpp"
#include "ir/ptx/module.hpp"
#include "runtime/model/weight_format.hpp"

namespace ptxgen::emitters {

inline constexpr int kRunColumns = 8;
inline constexpr int kSegmentColumns = 32;
inline constexpr int kHalfColumns = kSegmentColumns / 2;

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

/// The time that decoding takes, as a multiple of Q4_K's.
struct Effort {
  double codes = 1.6;  ///< As 16-bit floats.
  double bytes = 1.6;
  double whole = 1.6;
};

struct DecoderTraits {
  RunOrder order{0, 1, 2, 3, 4, 5, 6, 7};
  int load_bytes = 8;  ///< What the lanes of a quad each read, side by side.
  bool split_runs = false;
  /// How many columns share a scale. Half a segment needs split runs.
  std::int64_t scale_columns = kSegmentColumns;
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

  /// The piece of 16 bytes that is `offset` bytes into the codes.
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
};

/// A lane's whole weights of one row, for an MMA whose other operand fixes the order of columns. Each is rounded at
/// most once.
struct WholeWeights {
  /// The codes of a segment, which can be loaded ahead.
  std::function<dsl::Words(int segment)> fetch;
  /// From those, the four pairs that begin at columns 2 `member`, 8 + 2 `member` and so on, perhaps in two parts.
  std::function<dsl::Words(int segment, const dsl::Words& fetched)> pairs;
};

/// A format must give its codes and their scaling. All else follows from those, unless it knows a faster way.
class Decoder {
 public:
  explicit Decoder(const DecoderTraits& traits) : traits_(traits) {}
  virtual ~Decoder() = default;

  const DecoderTraits& traits() const { return traits_; }

  /// A run's codes as `type`: four pairs of F16 or BF16 in the format's order, or, from the formats that take Q8_1
  /// input, U8 in the run's. Codes that `type` cannot hold come as two such parts, which add up to them.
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

  /// As F16 or BF16. A weight is what these give, times `whole_unit`.
  virtual WholeWeights whole(const WeightRow& row, const dsl::U32& member, dsl::Type type) const;
  virtual float whole_unit(dsl::Type /*type*/) const { return 1; }

  /// Null, or a decoder of its bare codes, where the caller can apply their scales to sums.
  virtual std::unique_ptr<Decoder> unscaled() const { return nullptr; }

  /// Null, or a decoder whose whole weights are cheaper but need x *shuffled*. In each `kShuffledColumns` columns, lane
  /// `member` of a quad then has the 64 from 64 `member` on, and its pairs of segment s are run s of those, in the
  /// format's order.
  virtual std::unique_ptr<Decoder> shuffled() const { return nullptr; }

 private:
  DecoderTraits traits_;
};

inline constexpr int kShuffledColumns = 256;

std::unique_ptr<Decoder> make_decoder(const model::WeightFormat& format);

struct HalfFormat {
  explicit HalfFormat(dsl::Type half)
      : mantissa_bits(half == dsl::Type::F16 ? 10 : 7), bias(half == dsl::Type::F16 ? 15 : 127) {}

  int mantissa_bits;
  int bias;
};

constexpr std::uint32_t in_both_halves(std::uint32_t bits) { return bits * 0x1'0001; }
constexpr std::uint32_t in_all_bytes(std::uint32_t bits) { return bits * 0x0101'0101; }

/// 2 to the power `exponent` in both halves. One factor for both this and a scale would overflow under large scales.
inline dsl::Value bf16_power_pair(int exponent) {
  return dsl::Value::from_bits(dsl::Type::BF16x2, in_both_halves((127 + exponent) << 7));
}

/// `word`, shifted so that its bit `from` becomes bit `to`.
dsl::U32 move_bits(const dsl::U32& word, const dsl::U32& from, const dsl::U32& to);

/// The float of `bits`, which are below 2^23, less `offset`. This is quicker than a conversion.
dsl::F32 small_integer(const dsl::U32& bits, int offset = 0);
/// The same for one byte of a word.
dsl::F32 byte_as_float(const dsl::U32& word, const dsl::U32& byte, int offset = 0);

/// Each byte of a word as a 16-bit code.
dsl::Words widen_bytes(const dsl::U32& bytes);

/// A pair of bf16s times two floats, rounded once.
dsl::Value times_floats(const dsl::Value& pair, const dsl::F32& low, const dsl::F32& high);

/// Zero, though ptxas cannot tell. It would copy a constant table for `permute_bytes` into a register before every use.
dsl::U32 opaque_zero(const WeightRow& row);

/// `Decoder::exponent` for whole numbers up to 255, which is as far as a bf16's lowest codes are evenly spaced.
int integer_exponent(dsl::Type type);

/// The bytes of a run that lies in one piece, `bytes` long, `offset` bytes into the row.
dsl::Words load_codes(const WeightRow& row, const Run& run, const dsl::U32& offset, int bytes);

}  // namespace ptxgen::emitters
