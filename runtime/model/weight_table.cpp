// The rows of weight_format.hpp. docs/formats.md has the layouts.
#include <algorithm>
#include <stdexcept>
#include <utility>

#include "runtime/model/weight_format.hpp"

namespace ptxgen::model {
namespace {

using enum PlaneRole;
using enum ValueRule;
using Kind = WeightKind;

WeightInfo floats(Kind kind, Element element, std::vector<Element> inputs) {
  return {.kind = kind, .name = info(element).name, .planes = {{Codes, element}}, .inputs = std::move(inputs)};
}

/// Integers in groups.
WeightInfo grouped(Kind kind, std::string_view name, std::vector<Plane> planes) {
  using enum Element;
  return {.kind = kind,
          .name = name,
          .planes = std::move(planes),
          .scale_elements = {F16, BF16, F32},
          .scale_key = ScaleKey::Group,
          .inputs = {F32, F16, BF16},
          .is_rounded = true,
          .values = ScaledCodes};
}

WeightInfo nibbles(Kind kind, std::string_view name, std::vector<Plane> planes, int n_multiple, Nibbles words = {}) {
  WeightInfo row = grouped(kind, name, std::move(planes));
  row.k_multiple = 8;
  row.n_multiple = n_multiple;
  row.nibbles = words;
  return row;
}

WeightInfo with_optional(Plane plane, WeightInfo row) {
  row.planes.push_back(plane);
  row.optional_plane = plane.role;
  return row;
}

WeightInfo with_zero_offset(int offset, WeightInfo row) {
  row.zero_offset = offset;
  return row;
}

WeightInfo gguf(Kind kind, std::string_view name, int values, int bytes, std::vector<Factor> factors,
                ValueRule rule = FiniteFactors) {
  using enum Element;
  const auto block = static_cast<Element>(static_cast<int>(FirstBlock) + static_cast<int>(kind));
  const int alignment = info(factors.front().element).alignment;
  return {.kind = kind,
          .name = name,
          .planes = {{Codes, block}},
          .inputs = {F32, F16, BF16, Q8_1, Q8_1Tail},
          .is_rounded = true,
          .k_multiple = values,
          .values = rule,
          .block = {name, values, bytes, alignment},
          .factors = std::move(factors)};
}

std::vector<WeightInfo> rows() {
  using enum Element;
  const std::vector floats_and_e4m3{F32, F16, BF16, E4M3};
  constexpr Plane kTensorScale{TensorScale, F32, kWholeAxis, kWholeAxis};
  constexpr Major kByK = Major::K;
  // clang-format off
  return {
    {.kind = Kind::BlockFp8, .name = "block_fp8", .planes = {{Codes, E4M3}, {Scales, UE8M0, 128, 128}},
     .scale_elements = {UE8M0, F32, BF16, F16}, .scale_key = ScaleKey::Block, .inputs = floats_and_e4m3,
     .values = ScaledFloats},
    {.kind = Kind::Fp4Planar, .name = "fp4_planar", .planes = {{Codes, E2M1}, {Scales, UE8M0, 1, 32}},
     .inputs = floats_and_e4m3, .k_multiple = 32, .values = ScaledFloats},
    {.kind = Kind::Fp8, .name = "fp8", .planes = {{Codes, E4M3}}, .scalar = "alpha", .inputs = floats_and_e4m3},
    {.kind = Kind::Nvfp4Planar, .name = "nvfp4_planar", .planes = {{Codes, E2M1}, {Scales, E4M3, 1, 16}, kTensorScale},
     .inputs = {F32, F16, BF16}, .is_rounded = true, .k_multiple = 16, .may_divide = true, .values = ScaledCodes},

    // Planes, and what n is a multiple of.
    with_optional({Zeros, I32, 8, 128},
                  nibbles(Kind::Int4Planar, "int4_planar", {{Codes, I32, 1, 8}, {Scales, F16, 1, 128}}, 1)),
    grouped(Kind::Int8Planar, "int8_planar", {{Codes, I8}, {Scales, F16, 1, 128}}),
    nibbles(Kind::Awq, "awq", {{Codes, I32, 8, 1, kByK}, {Scales, F16, 1, 128, kByK}, {Zeros, I32, 8, 128, kByK}}, 8,
            {.of_row = {0, 4, 1, 5, 2, 6, 3, 7}}),
    with_zero_offset(1, nibbles(Kind::Gptq, "gptq",
                     {{Codes, I32, 1, 8, kByK}, {Scales, F16, 1, 128, kByK}, {Zeros, I32, 8, 128, kByK}}, 8)),

    floats(Kind::BF16, BF16, {F32, BF16}),
    floats(Kind::F16, F16, {F32, F16}),
    floats(Kind::F32, F32, {F32, F16, BF16}),

    // Weights and bytes in a block, and its factors with their offsets.
    gguf(Kind::Q2_K,    "q2_k",    256,  84, {{"d", 80}, {"dmin", 82}}),
    gguf(Kind::Q3_K,    "q3_k",    256, 110, {{"d", 108}}),
    gguf(Kind::Q4_K,    "q4_k",    256, 144, {{"d", 0}, {"dmin", 2}}),
    gguf(Kind::Q5_K,    "q5_k",    256, 176, {{"d", 0}, {"dmin", 2}}),
    gguf(Kind::Q6_K,    "q6_k",    256, 210, {{"d", 208}}),
    gguf(Kind::Q4_0,    "q4_0",     32,  18, {{"d", 0}}),
    gguf(Kind::Q4_1,    "q4_1",     32,  20, {{"d", 0}, {"m", 2}}),
    gguf(Kind::Q5_0,    "q5_0",     32,  22, {{"d", 0}}),
    gguf(Kind::Q5_1,    "q5_1",     32,  24, {{"d", 0}, {"m", 2}}),
    gguf(Kind::Q8_0,    "q8_0",     32,  34, {{"d", 0}}),
    gguf(Kind::Q1_0,    "q1_0",    128,  18, {{"d", 0}}),
    gguf(Kind::Q2_0,    "q2_0",     64,  18, {{"d", 0}}),
    gguf(Kind::TQ1_0,   "tq1_0",   256,  54, {{"d", 52}}),
    gguf(Kind::TQ2_0,   "tq2_0",   256,  66, {{"d", 64}}),
    gguf(Kind::IQ4_NL,  "iq4_nl",   32,  18, {{"d", 0}}),
    gguf(Kind::IQ4_XS,  "iq4_xs",  256, 136, {{"d", 0}}),
    gguf(Kind::Mxfp4,   "mxfp4",    32,  17, {{"the scale", 0, UE8M0}}, ScaledE2m1),
    with_optional(kTensorScale, gguf(Kind::Nvfp4, "nvfp4", 64, 36,
                  {{"scale 0", 0, E4M3}, {"scale 1", 1, E4M3}, {"scale 2", 2, E4M3}, {"scale 3", 3, E4M3}},
                  ScaledE2m1)),
    gguf(Kind::IQ3_S,   "iq3_s",   256, 110, {{"d", 0}}),
    gguf(Kind::IQ3_XXS, "iq3_xxs", 256,  98, {{"d", 0}}),
    gguf(Kind::IQ2_S,   "iq2_s",   256,  82, {{"d", 0}}),
    gguf(Kind::IQ2_XS,  "iq2_xs",  256,  74, {{"d", 0}}),
    gguf(Kind::IQ2_XXS, "iq2_xxs", 256,  66, {{"d", 0}}),
    gguf(Kind::IQ1_S,   "iq1_s",   256,  50, {{"d", 0}}),
    gguf(Kind::IQ1_M,   "iq1_m",   256,  56, {{"d", 48, F16, true}}),
  };
  // clang-format on
}

/// Admission and seeding know only these elements under each rule.
bool fits_its_rule(const WeightInfo& row) {
  const auto is_among = [](Element one, std::initializer_list<Element> all) {
    return std::ranges::count(all, one) != 0;
  };
  return (row.values != ValueRule::ScaledFloats || is_among(row.codes, {Element::E4M3, Element::E2M1})) &&
         std::ranges::all_of(row.factors, [&](const Factor& factor) {
           return row.values == ValueRule::ScaledE2m1 ? is_among(factor.element, {Element::UE8M0, Element::E4M3})
                                                      : factor.element == Element::F16;
         });
}

}  // namespace

std::span<const WeightInfo> weight_formats() {
  // It is never destroyed, since handles may be closed while the process exits.
  static const auto* const table = [] {
    auto* all = new std::vector{rows()};
    for (WeightInfo& row : *all) {
      if (std::cmp_not_equal(static_cast<int>(row.kind), &row - all->data()))
        throw std::logic_error("the weight formats are not in the order of WeightKind");
      row.codes = row.nibbles ? Element::U4 : row.planes.front().element;
      if (!fits_its_rule(row)) throw std::logic_error("a weight format has elements that its rule cannot check");
    }
    return all;
  }();
  return *table;
}

}  // namespace ptxgen::model
