// The weight formats. Each is one row of a table, over which the spec reader, admission, banks and the checks loop.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/model/element.hpp"

namespace ptxgen::model {

// clang-format off
enum class WeightKind : std::uint8_t {
  BlockFp8, Fp4Planar, Fp8, Nvfp4Planar, Int4Planar, Int8Planar, Awq, Gptq, BF16, F16, F32,
  Q2_K, Q3_K, Q4_K, Q5_K, Q6_K, Q4_0, Q4_1, Q5_0, Q5_1, Q8_0, Q1_0, Q2_0, TQ1_0, TQ2_0,
  IQ4_NL, IQ4_XS, Mxfp4, Nvfp4, IQ3_S, IQ3_XXS, IQ2_S, IQ2_XS, IQ2_XXS, IQ1_S, IQ1_M,
};
// clang-format on

/// The most that a linear's m, n or k can be.
inline constexpr std::int64_t kMaxLinearSize = (std::int64_t{1} << 31) - 1;
/// The side of a block that spans its whole axis.
inline constexpr std::int64_t kWholeAxis = kMaxLinearSize + 1;

/// weight = (code - zero) * scale * tensor_scale, as far as a format has those planes.
enum class PlaneRole : std::uint8_t { Codes, Scales, Zeros, TensorScale };

/// The axis of the weights whose index changes most slowly in memory.
enum class Major : std::uint8_t { N, K };

/// One operand of weights. It has a value for each block of `rows` x `columns` weights, with ragged edges.
struct Plane {
  PlaneRole role = PlaneRole::Codes;
  Element element = Element::F32;
  std::int64_t rows = 1;
  std::int64_t columns = 1;
  Major major = Major::N;

  /// Of its operand.
  std::string_view name() const;

  /// The operand's two extents, in values, for [n, k] weights. `Count` is an integer or an Expr.
  template <class Count>
  std::array<Count, 2> shape(const Count& n, const Count& k) const {
    const Count down = blocks(n, rows), across = blocks(k, columns);
    return major == Major::N ? std::array{down, across} : std::array{across, down};
  }

 private:
  static std::int64_t blocks(std::int64_t size, std::int64_t side) { return (size + side - 1) / side; }
  static auto blocks(const auto& size, std::int64_t side) { return ceil_div(size, side); }
};

/// How a spec may size the blocks of a format's scales: by `block`, or their columns by `group`.
enum class ScaleKey : std::uint8_t { None, Block, Group };

/// A group spans a whole row, or a multiple of this.
inline constexpr int kGroupMultiple = 32;

/// A float within a block of codes, by which the block's weights are scaled or shifted.
struct Factor {
  std::string_view name;
  int offset = 0;
  Element element = Element::F16;  ///< F16, UE8M0, or E4M3 with no sign.
  bool in_top_nibbles = false;     ///< Of the four 16-bit words from `offset` on, lowest first.

  std::uint16_t read(const std::uint8_t* block) const;
  void write(std::uint8_t* block, std::uint16_t bits) const;
};

/// What admission must do, besides refusing scales that are not finite.
enum class ValueRule : std::uint8_t {
  FiniteCodes,    ///< The codes are the weights.
  ScaledFloats,   ///< E4M3 or E2M1 codes may be reserved, or overflow under their plane of scales.
  ScaledCodes,    ///< Every code is valid, but may overflow.
  FiniteFactors,  ///< A block's f16 factors keep any code far from overflow.
  ScaledE2m1,     ///< A block's first bytes are scales, each over an equal share of the E2M1 codes after them.
};

/// How a plane of I32 holds 4-bit codes or zeros: for eight columns in order, or for eight rows.
struct Nibbles {
  std::array<int, 8> of_row{0, 1, 2, 3, 4, 5, 6, 7};
  int usual_zero = 8;  ///< Where there is no plane of zeros.
};

struct WeightInfo {
  WeightKind kind;
  std::string_view name;  ///< As in specs and manifests: "block_fp8".
  /// With their usual elements and blocks, in the order of their operands. The first holds the codes.
  std::vector<Plane> planes;
  std::optional<PlaneRole> optional_plane;  ///< It is there only if the spec asks for it by its name.
  std::vector<Element> scale_elements;      ///< What the key `scale` may name. With none, it is no key of this format.
  ScaleKey scale_key = ScaleKey::None;
  std::string_view scalar;  ///< An f32, given at launch, that multiplies all weights; or nothing.
  std::vector<Element> inputs;
  /// Its error class. Weights that are short codes times powers of two are multiplied exactly, and others may be
  /// rounded.
  bool is_rounded = false;
  int k_multiple = 1, n_multiple = 1;
  std::optional<int> zero_offset;  ///< What is added to a stored zero by default, if a spec may choose 0 or 1.
  bool may_divide = false;         ///< Whether a spec may say that the tensor scale divides.

  ValueRule values = ValueRule::FiniteCodes;
  std::optional<Nibbles> nibbles;

  // Where a row is a run of blocks that hold their own scales, as in GGUF:
  ElementInfo block;
  std::vector<Factor> factors;

  Element codes = Element::F32;  ///< That of the first plane; or U4, if it has `nibbles`.
};

std::span<const WeightInfo> weight_formats();
inline const WeightInfo& info(WeightKind kind) { return weight_formats()[static_cast<std::size_t>(kind)]; }
std::optional<WeightKind> find_weight_kind(std::string_view name);

/// Whether a row is a run of blocks that hold their own scales. Such rows need not start on 16 bytes.
inline bool has_blocks(WeightKind kind) { return !info(kind).block.name.empty(); }

/// The format whose block the element is, if it is one.
inline std::optional<WeightKind> format_of_block(Element element) {
  const int index = static_cast<int>(element) - static_cast<int>(Element::FirstBlock);
  return index < 0 ? std::nullopt : std::optional{static_cast<WeightKind>(index)};
}

/// Whether a linear with such weights can have such an x.
bool takes_input(WeightKind kind, Element input);

/// What a spec chose for a plane of scales.
struct ScalePlane {
  Element element = Element::UE8M0;
  std::int64_t rows = 1;
  std::int64_t columns = 1;

  bool operator==(const ScalePlane&) const = default;
};

/// A row of the table, with the choices that it leaves.
struct WeightFormat {
  WeightKind kind = WeightKind::Q4_K;
  std::optional<ScalePlane> scales;
  bool has_optional_plane = false;
  int zero_offset = 0;
  bool tensor_scale_divides = false;

  /// What k is a multiple of.
  std::int64_t k_multiple() const;

  /// In the order of their operands.
  std::vector<Plane> planes() const;
  std::optional<Plane> plane(PlaneRole role) const;

  /// The row's error class, unless float scales make it a rounded one.
  bool is_rounded() const { return info(kind).is_rounded || (scales && scales->element != Element::UE8M0); }

  /// The columns of such an x that share a value of `x_scales`; 0 if there is no such operand.
  std::int64_t x_scale_columns(Element input) const;

  /// For people: those besides its scales, each after a comma.
  std::string choices_text() const;

  bool operator==(const WeightFormat&) const = default;
};

/// With what a spec gets unless it says otherwise.
WeightFormat default_format(WeightKind kind);

/// Whether its row leaves those choices.
bool is_valid(const WeightFormat& format);

/// A gate has a second set of planes, whose operands' names end in this.
inline constexpr std::string_view kGateSuffix = "_gate";

/// The weights of one linear. Kernels with equal geometries read the same bytes in the same way.
struct WeightGeometry {
  WeightFormat format;
  std::int64_t n = 0;
  std::int64_t k = 0;
  std::int64_t matrices = 1;  ///< Of [n, k], one after the other: a linear's experts or groups.
  bool gated = false;

  /// For each weight operand, in their order.
  std::vector<std::int64_t> operand_bytes() const;

  /// For people: "block_fp8 [512, 4096] with ue8m0 scales per 128 x 128".
  std::string text() const;

  bool operator==(const WeightGeometry&) const = default;
};

/// All of a kernel's weights.
struct BankGeometry {
  std::vector<WeightGeometry> parts;  ///< If there are several, each is one matrix.

  std::int64_t matrices() const { return parts.front().matrices; }
  std::vector<std::int64_t> operand_bytes() const;
  std::string text() const;

  bool operator==(const BankGeometry&) const = default;
};

}  // namespace ptxgen::model
