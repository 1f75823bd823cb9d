#pragma once

#include <cstdint>
#include <string_view>

namespace ptxgen::ptx {

// clang-format off
enum class Type : std::uint8_t {
  None, Pred,
  B8, B16, B32, B64,
  U8, U16, U32, U64,
  S8, S16, S32, S64,
  F16, BF16, F16x2, BF16x2, F32, F64,
  E4M3, E2M1,  // only as the source of an MMA or a conversion
};
// clang-format on

/// Registers are declared by width alone, so reinterpreting a value costs no instruction.
enum class RegisterClass : std::uint8_t { Pred, B16, B32, B64, B8 };
inline constexpr int kRegisterClasses = 5;

std::string_view name(Type type);
int bits(Type type);
bool is_float(Type type);
bool is_signed(Type type);
bool is_unsigned(Type type);
inline bool is_integer(Type type) { return is_signed(type) || is_unsigned(type); }

/// All the bits that a value of `type` has.
std::uint64_t mask(Type type);

/// The untyped type of the same width; a predicate stays one.
Type untyped(Type type);

/// The narrowest register that holds `type`.
RegisterClass register_class(Type type);
Type declared_type(RegisterClass register_class);
std::string_view prefix(RegisterClass register_class);

}  // namespace ptxgen::ptx
