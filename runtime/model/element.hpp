#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace ptxgen::model {

/// How an operand's values are stored. Packed types store a run of values in one block.
// clang-format off
enum class Element : std::uint8_t {
  F32, F16, BF16, F64, E4M3, E2M1, UE8M0, Q8_1, Q8_1Tail, I8, I16, I32, I64, U8, U16, U32, U64, U4, C64, C128,
  /// From here on, the block of each weight format that has one, in the order of WeightKind.
  FirstBlock,
};
// clang-format on

struct ElementInfo {
  std::string_view name;  ///< As in specs and manifests: "bf16", "q8_1_tail".
  int block_values = 1;   ///< E2M1: 2; Q8_1: 32; Q4_K: 256.
  int block_bytes = 1;    ///< E2M1: 1; Q8_1: 36; Q4_K: 144.
  int alignment = 1;      ///< The least that a pointer needs: the widest field, so 2 for Q8_1 and Q4_K.
};

const ElementInfo& info(Element element);
std::optional<Element> find_element(std::string_view name);

/// The types that a linear can both read and write.
constexpr bool is_linear_float(Element element) {
  return element == Element::F32 || element == Element::F16 || element == Element::BF16;
}

/// A real part, and then an imaginary one.
constexpr bool is_complex(Element element) { return element == Element::C64 || element == Element::C128; }

/// The type of either half of a complex element, and any other element itself.
constexpr Element real_element(Element element) {
  if (!is_complex(element)) return element;
  return element == Element::C64 ? Element::F32 : Element::F64;
}

/// For F32 or F64.
constexpr Element complex_element(Element real) { return real == Element::F64 ? Element::C128 : Element::C64; }

constexpr bool is_integer(Element element) { return element >= Element::I8 && element <= Element::U64; }
constexpr bool is_signed_integer(Element element) { return element >= Element::I8 && element <= Element::I64; }

/// The bytes of `values` values, which must fill whole blocks. `Count` is an integer or an Expr.
template <class Count>
Count bytes_of(Element element, const Count& values) {
  return values / info(element).block_values * info(element).block_bytes;
}

}  // namespace ptxgen::model
