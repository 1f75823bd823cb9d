// The rows of weight_format.hpp. docs/formats.md has the layouts.
#include <stdexcept>
#include <utility>

#include "runtime/model/weight_format.hpp"

namespace ptxgen::model {
namespace {

using enum PlaneRole;
using Kind = WeightKind;

WeightInfo floats(Kind kind, Element element) {
  return {.kind = kind, .name = info(element).name, .planes = {{Codes, element}}, .inputs = {Element::F32, element}};
}

WeightInfo gguf(Kind kind, std::string_view name, int values, int bytes, std::vector<Factor> factors) {
  using enum Element;
  const auto block = static_cast<Element>(static_cast<int>(FirstBlock) + static_cast<int>(kind));
  const int alignment = info(factors.front().element).alignment;
  return {.kind = kind,
          .name = name,
          .planes = {{Codes, block}},
          .inputs = {F32, F16, BF16, Q8_1, Q8_1Tail},
          .is_rounded = true,
          .k_multiple = values,
          .block = {name, values, bytes, alignment},
          .factors = std::move(factors)};
}

std::vector<WeightInfo> rows() {
  using enum Element;
  const std::vector floats_and_e4m3{F32, F16, BF16, E4M3};
  // clang-format off
  return {
    {.kind = Kind::BlockFp8, .name = "block_fp8", .planes = {{Codes, E4M3}, {Scales, UE8M0, 128, 128}},
     .scale_elements = {UE8M0, F32, BF16, F16}, .scale_key = ScaleKey::Block, .inputs = floats_and_e4m3},
    {.kind = Kind::Fp4Planar, .name = "fp4_planar", .planes = {{Codes, E2M1}, {Scales, UE8M0, 1, 32}},
     .inputs = floats_and_e4m3, .k_multiple = 32},
    {.kind = Kind::Fp8, .name = "fp8", .planes = {{Codes, E4M3}}, .scalar = "alpha", .inputs = floats_and_e4m3},
    floats(Kind::BF16, BF16),
    floats(Kind::F16, F16),

    // Weights and bytes in a block, and its factors with their offsets.
    gguf(Kind::Q4_K,    "q4_k",    256, 144, {{"d", 0}, {"dmin", 2}}),
    gguf(Kind::Q5_K,    "q5_k",    256, 176, {{"d", 0}, {"dmin", 2}}),
    gguf(Kind::Q6_K,    "q6_k",    256, 210, {{"d", 208}}),
    gguf(Kind::Q4_0,    "q4_0",     32,  18, {{"d", 0}}),
    gguf(Kind::Q4_1,    "q4_1",     32,  20, {{"d", 0}, {"m", 2}}),
    gguf(Kind::Q5_0,    "q5_0",     32,  22, {{"d", 0}}),
    gguf(Kind::Q5_1,    "q5_1",     32,  24, {{"d", 0}, {"m", 2}}),
    gguf(Kind::Q8_0,    "q8_0",     32,  34, {{"d", 0}}),
  };
  // clang-format on
}

}  // namespace

std::span<const WeightInfo> weight_formats() {
  // It is never destroyed, since handles may be closed while the process exits.
  static const auto* const table = [] {
    auto* all = new std::vector{rows()};
    for (WeightInfo& row : *all) {
      if (std::cmp_not_equal(static_cast<int>(row.kind), &row - all->data()))
        throw std::logic_error("the weight formats are not in the order of WeightKind");
      row.codes = row.planes.front().element;
    }
    return all;
  }();
  return *table;
}

}  // namespace ptxgen::model
