// A weight format, as the skeletons see it: where codes and scales lie, and how to decode a run of them.
//
// A row is cut into groups of 32 weights, and a group into four runs of 8, one for each lane of a quad. A format may
// split its runs, so that each has four columns in either half of the group:
//
//     whole   00000000 11111111 22222222 33333333
//     split   0000 1111 2222 3333 0000 1111 2222 3333
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>

#include "ir/dsl/memory.hpp"
#include "runtime/model/weight_format.hpp"

namespace ptxgen::emitters {

inline constexpr int kRunColumns = 8;
inline constexpr int kGroupColumns = 32;
inline constexpr int kHalfColumns = kGroupColumns / 2;

struct Run {
  dsl::U32 group;
  dsl::U32 index;
  dsl::U32 valid_columns = kRunColumns;  ///< Past these nothing is read. A split run has all or none.
  bool split = false;

  dsl::U32 column(int value) const {
    return group * kGroupColumns + (split ? index * 4 + (value / 4 * kHalfColumns + value % 4) : index * 8 + value);
  }
};

/// The place in its run of each of eight 16-bit floats.
using RunOrder = std::array<int, kRunColumns>;

struct CodeTraits {
  RunOrder order{0, 1, 2, 3, 4, 5, 6, 7};
  int load_bytes = 8;  ///< What the lanes of a quad each read, side by side.
  bool split_runs = false;
  bool scale_per_half = false;  ///< Of a group, with split runs.
  int zero = 0;                 ///< The code that stands for 0.
};

/// One row of weights from `first_column` on, in global or shared memory.
struct WeightRow {
  dsl::Ptr codes;   ///< At `first_column`, where a block begins.
  dsl::Ptr scales;  ///< Planar formats: where the row's scale for column 0 would be.
  dsl::U32 first_column;
  bool swizzled = false;  ///< `codes` is the first piece of a row of a swizzled tile.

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

/// Decoding does no arithmetic: a code's bits are dropped into the low end of a 16-bit float's exponent and mantissa.
/// That gives the code's value exactly, but divided by a large power of two, and never an infinity or a NaN.
class Decoder {
 public:
  virtual ~Decoder() = default;

  virtual CodeTraits traits() const = 0;

  /// A run's codes as `type`: four pairs of F16 or BF16 in the format's order, or, from the formats that take Q8_1
  /// input, U8 in the run's. Codes that `type` cannot hold come as two such parts, which add up to them.
  virtual dsl::Words decode(const WeightRow& row, const Run& run, dsl::Type type) const = 0;

  /// A code's value is what `decode` gives, times 2 to this power.
  virtual int exponent(dsl::Type type) const = 0;

  /// For the weight that is `column` columns past the row's first.
  virtual Scaling scaling(const WeightRow& row, const dsl::U32& column) const = 0;

  /// Whole weights, for an MMA whose other operand fixes the order of columns: of a group, the four pairs that begin at
  /// columns 2 `member`, 8 + 2 `member` and so on, perhaps in two parts. Each weight is rounded at most once. `type` is
  /// BF16, or the weights' own.
  using GroupPairs = std::function<dsl::Words(int group, const dsl::Words& fetched)>;
  virtual GroupPairs pairs(const WeightRow& row, const dsl::U32& member, dsl::Type type) const = 0;

  /// The codes that those are made of, which can be loaded ahead.
  virtual dsl::Words fetch(const WeightRow& row, int group, const dsl::U32& member) const = 0;

  /// A weight is what `pairs` gives, times this.
  virtual float pair_unit() const { return 1; }
};

std::unique_ptr<Decoder> make_decoder(const model::WeightFormat& format);

/// FP4's `pairs` take half the logic if x is *shuffled* to suit them. In each 256 columns, lane `member` of a quad then
/// has the 64 from 64 `member` on, and its pairs of group g are run g of those, in the format's order.
inline constexpr int kShuffledColumns = 256;
inline bool gains_by_shuffling(const model::WeightFormat& format) {
  return format.kind == model::WeightKind::Fp4Planar;
}
std::unique_ptr<Decoder> make_shuffled_decoder(const model::WeightFormat& format);

// For the decoders.

std::unique_ptr<Decoder> make_fp8_decoder(const std::optional<model::ScalePlane>& scales);
std::unique_ptr<Decoder> make_fp4_decoder(const model::ScalePlane& scales);
std::unique_ptr<Decoder> make_float_decoder(dsl::Type stored);
std::unique_ptr<Decoder> make_q4_k_decoder();
std::unique_ptr<Decoder> make_q5_k_decoder();
std::unique_ptr<Decoder> make_q6_k_decoder();
std::unique_ptr<Decoder> make_q8_0_decoder();
std::unique_ptr<Decoder> make_nibble_block_decoder(model::WeightKind kind);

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

/// `Decoder::exponent` for whole numbers up to 255, which is as far as a bf16's lowest codes are evenly spaced.
int integer_exponent(dsl::Type type);

/// The bytes of a run that lies in one piece, `bytes` long, `offset` bytes into the row.
dsl::Words load_codes(const WeightRow& row, const Run& run, const dsl::U32& offset, int bytes);

}  // namespace ptxgen::emitters
