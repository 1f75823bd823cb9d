#include "ptxgen/ptx/type.hpp"

#include <array>

namespace ptxgen::ptx {
namespace {

enum class Kind { Untyped, Unsigned, Signed, Float };

struct TypeRow {
  std::string_view name;
  int bits;
  Kind kind;
};

const TypeRow& row(Type type) {
  using enum Kind;
  static constexpr auto kRows = std::to_array<TypeRow>({
      {"none", 0, Untyped}, {"pred", 1, Untyped}, {"b8", 8, Untyped},    {"b16", 16, Untyped},  {"b32", 32, Untyped},
      {"b64", 64, Untyped}, {"u8", 8, Unsigned},  {"u16", 16, Unsigned}, {"u32", 32, Unsigned}, {"u64", 64, Unsigned},
      {"s8", 8, Signed},    {"s16", 16, Signed},  {"s32", 32, Signed},   {"s64", 64, Signed},   {"f16", 16, Float},
      {"bf16", 16, Float},  {"f16x2", 32, Float}, {"bf16x2", 32, Float}, {"f32", 32, Float},    {"f64", 64, Float},
      {"e4m3", 8, Float},   {"e2m1", 4, Float},
  });
  return kRows[static_cast<std::size_t>(type)];
}

}  // namespace

std::string_view name(Type type) { return row(type).name; }
int bits(Type type) { return row(type).bits; }
bool is_float(Type type) { return row(type).kind == Kind::Float; }
bool is_signed(Type type) { return row(type).kind == Kind::Signed; }
bool is_unsigned(Type type) { return row(type).kind == Kind::Unsigned; }

std::uint64_t mask(Type type) { return bits(type) == 64 ? ~std::uint64_t{0} : (std::uint64_t{1} << bits(type)) - 1; }

Type untyped(Type type) { return declared_type(register_class(type)); }

RegisterClass register_class(Type type) {
  if (type == Type::Pred) return RegisterClass::Pred;
  if (type == Type::B8) return RegisterClass::B8;
  if (bits(type) <= 16) return RegisterClass::B16;
  return bits(type) == 32 ? RegisterClass::B32 : RegisterClass::B64;
}

Type declared_type(RegisterClass register_class) {
  static constexpr std::array kTypes{Type::Pred, Type::B16, Type::B32, Type::B64, Type::B8};
  return kTypes[static_cast<std::size_t>(register_class)];
}

std::string_view prefix(RegisterClass register_class) {
  static constexpr std::array<std::string_view, kRegisterClasses> kPrefixes{"%p", "%h", "%r", "%rd", "%b"};
  return kPrefixes[static_cast<std::size_t>(register_class)];
}

}  // namespace ptxgen::ptx
