#include "emitters/einsum/kernels/numbers.hpp"

#include <limits>

#include "emitters/einsum/planning/memory_units.hpp"
#include "emitters/kit/scalars.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;
using Values = std::vector<Value>;

Value add_product(const Value& a, const Value& b, const std::optional<Value>& c) {
  if (!c) return a * b;
  return is_float(a.type()) ? fma(a, b, *c) : *c + a * b;
}

/// Floats that add up to `value`, the largest first. All but the last are bf16s. They are cut off and not rounded, so
/// all have one sign, and a product that overflows does so in one direction.
///
/// An infinity becomes (1, 0, inf). A last part meets only the first part of the other factor, and so no part of 0
/// that would make it a NaN.
Values parts_of(const F32& value, int count) {
  constexpr std::uint32_t kBf16Bits = 0xFFFF0000;
  const Pred is_finite = abs(value) <= std::numeric_limits<float>::max();
  Values parts;
  F32 rest = value;
  while (std::ssize(parts) + 1 < count) {
    const F32 cut = (rest.reinterpret(Type::U32) & kBf16Bits).reinterpret(Type::F32);
    const F32 otherwise = parts.empty() ? min(max(value, -1.0F), 1.0F) : 0.0F;
    rest = rest - parts.emplace_back(select(is_finite, cut, otherwise));
  }
  parts.push_back(rest);
  return parts;
}

/// Applies the `conjugate` and `turns` of its place.
Number turned(Number number, const TensorPlace& place) {
  if (!number.imaginary) return number;
  const Value real = number.real, imaginary = place.conjugate ? -*number.imaginary : *number.imaginary;
  if (place.turns == 0) return {real, imaginary};
  return place.turns > 0 ? Number{-imaginary, real} : Number{imaginary, -real};
}

}  // namespace

Number operator+(const Number& a, const Number& b) {
  if (!a.imaginary || !b.imaginary) return {a.real + b.real, a.imaginary ? a.imaginary : b.imaginary};
  return {a.real + b.real, *a.imaginary + *b.imaginary};
}

Number multiply_add(const Number& a, const Number& b, const std::optional<Number>& c) {
  Number sum{add_product(a.real, b.real, c ? std::optional{c->real} : std::nullopt), c ? c->imaginary : std::nullopt};
  if (a.imaginary && b.imaginary) sum.real = add_product(-*a.imaginary, *b.imaginary, sum.real);
  if (b.imaginary) sum.imaginary = add_product(a.real, *b.imaginary, sum.imaginary);
  if (a.imaginary) sum.imaginary = add_product(*a.imaginary, b.real, sum.imaginary);
  return sum;
}

Values values_of(const Numbers& numbers) {
  Values values;
  for (const auto& [real, imaginary] : numbers) {
    values.push_back(real);
    if (imaginary) values.push_back(*imaginary);
  }
  return values;
}

Numbers numbers_of(const Values& values, bool are_complex) {
  Numbers numbers;
  for (std::size_t i = 0; i < values.size(); i += are_complex ? 2 : 1)
    numbers.push_back({values[i], are_complex ? std::optional{values[i + 1]} : std::nullopt});
  return numbers;
}

Places NumberFormat::scalar_places(const Places& places, int part) const {
  Places all;
  for (const Ptr& place : places) {
    all.push_back(part_at(place, part));
    if (is_complex(place_.element)) all.push_back(all.back() + info(place_.stored()).block_bytes);
  }
  return all;
}

Numbers NumberFormat::load(const Places& places, const Pred& guard) const {
  Values values = load_scalars(place_.stored(), scalar_places(places, 0), guard);
  for (int part = 1; part < place_.parts; ++part) {
    const Values more = load_scalars(place_.stored(), scalar_places(places, part), guard);
    std::ranges::transform(values, more, values.begin(), dsl::operator+);
  }
  for (Value& value : values) value = converted(value, place_.stored(), sum_);
  Numbers numbers = numbers_of(values, is_complex(place_.element));
  for (Number& number : numbers) number = turned(number, place_);
  return numbers;
}

void NumberFormat::store(const Places& places, const Numbers& numbers, const Pred& guard) const {
  Numbers whole = numbers;
  for (Number& number : whole) {
    if (is_complex(place_.element) && !number.imaginary) number.imaginary = Value::from_bits(register_type(sum_), 0);
  }
  std::vector<Values> by_part(place_.parts);
  for (const Value& value : values_of(whole)) {
    const bool is_split = place_.parts > 1 && !value.is(0);
    const Values parts =
        is_split ? parts_of(value, place_.parts) : Values(place_.parts, converted(value, sum_, place_.stored()));
    for (int part = 0; part < place_.parts; ++part) by_part[part].push_back(parts[part]);
  }
  for (int part = 0; part < place_.parts; ++part)
    store_scalars(place_.stored(), scalar_places(places, part), by_part[part], guard);
}

KernelTensors::KernelTensors(EntryBuilder& k, const IndexProgram& program) {
  for (const TensorPlace& place : program.tensors) {
    const std::string name = program.name_of(static_cast<int>(bases.size()));
    bases.push_back(k.pointer(name, place.argument(), place.alignment()));
    formats.emplace_back(place, program.arithmetic.sum,
                         k.integer(name + "_part_bytes", place.part_bytes.expr(), Type::U64).multiple_of(kVectorBytes));
  }
}

}  // namespace ptxgen::emitters
