// A weight format, as the skeletons see it: where codes and scales lie, and how to decode a run of them.
//
// A row is cut into groups of 32 weights, and a group into four runs of 8, one for each lane of a quad.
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

/// The column in its run of each of eight 16-bit floats.
using RunOrder = std::array<int, kRunColumns>;

/// One row of weights from `first_column` on, in global or shared memory.
struct WeightRow {
  dsl::Ptr codes;   ///< At `first_column`, a multiple of 256.
  dsl::Ptr scales;  ///< Planar formats: where the row's scale for column 0 would be.
  dsl::U32 first_column;
  bool swizzled = false;  ///< `codes` is the first piece of a row of a swizzled tile.

  /// The piece of 16 bytes that is `offset` bytes into the codes.
  dsl::Ptr piece(int offset) const {
    return swizzled ? dsl::Ptr{codes.space(), codes.address() ^ offset} : codes + offset;
  }
};

/// weight = block_scale * scale * code - block_minimum * minimum. The block's two factors hold for 256 columns.
struct Scaling {
  dsl::F32 scale;
  dsl::F32 block_scale = 1.0F;
  std::optional<dsl::F32> minimum;  ///< Exact in bf16.
  dsl::F32 block_minimum = 1.0F;
};

/// Decoding does no arithmetic: a code's bits are dropped into the low end of a 16-bit float's exponent and mantissa.
/// That gives the code's value exactly, but divided by a large power of two, and never an infinity or a NaN.
class Decoder {
 public:
  virtual ~Decoder() = default;

  /// The bytes that a lane reads for one run.
  virtual int run_bytes() const = 0;

  /// Where run `run` of group `group` lies, from the start of the codes.
  virtual dsl::U32 run_offset(const dsl::U32& group, const dsl::U32& run) const = 0;

  /// The codes in a run's bytes as `type`: pairs of F16 or BF16 in `order()`, or, from the formats that take Q8_1
  /// input, U8 in the order of their columns.
  virtual dsl::Words decode(const dsl::Words& bytes, const dsl::U32& group, dsl::Type type) const = 0;
  virtual RunOrder order() const = 0;

  /// A code's value is what `decode` gives, times 2 to this power.
  virtual int exponent(dsl::Type type) const = 0;

  /// For the weight that is `column` columns past the row's first.
  virtual Scaling scaling(const WeightRow& row, const dsl::U32& column) const = 0;

  /// Whole weights, for an MMA whose other operand fixes the order of columns: of a group, the four pairs of bf16s that
  /// begin at columns 2 `member`, 8 + 2 `member` and so on. Each weight is rounded at most once.
  using GroupPairs = std::function<dsl::Words(int group, const dsl::Words& fetched)>;
  virtual GroupPairs pairs(const WeightRow& row, const dsl::U32& member) const = 0;

  /// The codes that those are made of, which can be loaded ahead.
  virtual dsl::Words fetch(const WeightRow& row, int group, const dsl::U32& member) const = 0;

  /// A weight is what `pairs` gives, times this.
  virtual float pair_unit() const { return 1; }
};

std::unique_ptr<Decoder> make_decoder(const model::WeightFormat& format);

// For the decoders.

std::unique_ptr<Decoder> make_fp8_decoder(const std::optional<model::ScalePlane>& scales);
std::unique_ptr<Decoder> make_fp4_decoder(const model::ScalePlane& scales);
std::unique_ptr<Decoder> make_q4_k_decoder();

struct HalfFormat {
  explicit HalfFormat(dsl::Type half)
      : mantissa_bits(half == dsl::Type::F16 ? 10 : 7), bias(half == dsl::Type::F16 ? 15 : 127) {}

  int mantissa_bits;
  int bias;
};

constexpr std::uint32_t in_both_halves(std::uint32_t bits) { return bits * 0x1'0001; }

Scaling planar_scaling(const model::ScalePlane& plane, const WeightRow& row, const dsl::U32& column);

/// For `pairs`: a group's codes, as pairs of bf16s, times their scales.
dsl::Words scale_pairs(dsl::Words codes, const model::ScalePlane& plane, const WeightRow& row, int group,
                       const dsl::U32& member);

}  // namespace ptxgen::emitters
