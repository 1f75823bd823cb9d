// Immutable, typed values of one thread, and their operators.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <vector>

#include "ptxgen/ptx/instructions.hpp"

namespace ptxgen::dsl {

namespace detail {
class Graph;
struct Input;
}  // namespace detail

using ptx::Type;

/// What is known of an unsigned value when the kernel is written. Comparisons and divisions fold by it, and
/// loads and stores take their width from it.
struct Facts {
  std::uint64_t max = ~std::uint64_t{0};
  int zero_bits = 0;  ///< The value is a multiple of 2 to this power.
};

/// A register's content plus a constant, either of which may be missing. The two are added as late as possible, so
/// that `(base + 16 * (i + 2)) + 4` costs nothing over `base + 16 * i` in an address.
///
/// Types are checked while the kernel is built; a mismatch throws std::logic_error. An integer literal takes the type
/// of whatever it meets.
class Value {
 public:
  Value() = default;
  template <std::integral Integer>
  Value(Integer literal)
      : type_(std::same_as<Integer, bool> ? Type::Pred : Type::None), addend_(static_cast<std::uint64_t>(literal)) {}
  Value(float number);
  Value(detail::Graph& graph, int node, int result, Type type, Facts facts = {});

  static Value from_bits(Type type, std::uint64_t bits);

  Type type() const { return type_; }

  /// A constant's bits.
  std::optional<std::uint64_t> constant() const;
  bool is(std::uint64_t bits) const { return constant() == bits; }

  /// Whether the two were computed in the same way, and so are equal whenever the kernel runs.
  bool same_as(const Value& other) const;

  Facts facts() const;

  /// The largest power of two, up to `limit`, that is known to divide the value.
  int alignment(int limit) const;

  /// The same value, with a promise about it.
  Value at_most(std::uint64_t max) const;
  Value multiple_of(std::uint64_t factor) const;

  /// Checks the type, or gives it to a literal.
  Value as(Type type) const;

  /// The same bits as another type of that width.
  Value reinterpret(Type type) const;

  // For the operators and the other builders in this folder.
  detail::Graph* graph() const { return graph_; }
  std::uint64_t addend() const { return addend_; }
  Value without_addend() const;
  Value plus(std::uint64_t constant) const;
  Value with_facts(Facts promised) const;
  detail::Input input_for(detail::Graph& graph, const ptx::Slot& slot) const;

 private:
  Value summed() const;

  detail::Graph* graph_ = nullptr;
  int node_ = -1;
  int result_ = 0;
  Type type_ = Type::None;
  std::uint64_t addend_ = 0;
  Facts register_facts_{0, 64};
};

/// A value whose type shows in signatures.
template <Type kType>
class Typed : public Value {
 public:
  Typed() : Value(from_bits(kType, 0)) {}
  template <std::convertible_to<Value> Source>
  Typed(const Source& source) : Value(Value(source).as(kType)) {}
};

using Pred = Typed<Type::Pred>;
using U32 = Typed<Type::U32>;
using S32 = Typed<Type::S32>;
using U64 = Typed<Type::U64>;
using F32 = Typed<Type::F32>;

/// Builds one instruction and gives its results. `inputs` fill the form's other slots in order. `graph` may be null
/// if an input is no constant. Where `guard` is false, results are zero.
std::vector<Value> instruction(detail::Graph* graph, const ptx::Opcode& opcode, const std::vector<Value>& inputs,
                               const Pred& guard = true);

/// Whether the table has such an instruction for the target of `inputs`. It has if they are all constants.
bool can_take(const ptx::Opcode& opcode, const std::vector<Value>& inputs);

/// An instruction with one result, of the opcode's type.
Value compute(const ptx::Opcode& opcode, const std::vector<Value>& inputs);

/// The type that two operands share.
Type common_type(const Value& a, const Value& b);

// Integers wrap; division is unsigned. Floats round to nearest, and are never contracted.
Value operator+(const Value& left, const Value& right);
Value operator-(const Value& left, const Value& right);
Value operator*(const Value& left, const Value& right);
Value operator/(const Value& left, const Value& right);
Value operator%(const Value& left, const Value& right);
Value fma(const Value& a, const Value& b, const Value& c);
Value min(const Value& left, const Value& right);
Value max(const Value& left, const Value& right);
Value abs(const Value& a);
Value operator-(const Value& a);  ///< Of a float.

/// a / b with no division. For U32, both are below 2^31 and `reciprocal` is `kReciprocalScale` / b rounded up. For U64,
/// a is below `kReciprocalScale` and the reciprocal is rounded down.
Value divide(const Value& a, const Value& b, const U64& reciprocal);
inline constexpr std::int64_t kReciprocalScale = std::int64_t{1} << 62;

/// For an `a` that can take `divisor` - 1 more without wrapping.
inline U32 ceil_div(const U32& a, std::int64_t divisor) { return (a + (divisor - 1)) / divisor; }

/// a - b, or 0 if that would be negative.
Value saturating_sub(const Value& a, const Value& b);

U64 widen(const Value& a);
U32 narrow(const Value& a);

/// The whole product of a U32 and a U32 or U64.
U64 mul_wide(const U32& a, const Value& b);

Pred operator==(const Value& left, const Value& right);
Pred operator!=(const Value& left, const Value& right);
Pred operator<(const Value& left, const Value& right);
Pred operator<=(const Value& left, const Value& right);
inline Pred operator>(const Value& a, const Value& b) { return b < a; }
inline Pred operator>=(const Value& a, const Value& b) { return b <= a; }
Value select(const Pred& condition, const Value& if_true, const Value& if_false);

// These also combine predicates.
Value operator&(const Value& left, const Value& right);
Value operator|(const Value& left, const Value& right);
Value operator^(const Value& left, const Value& right);
Pred operator!(const Pred& a);
Value operator<<(const Value& left, const U32& bits);
Value operator>>(const Value& left, const U32& bits);

/// The bits of `if_set` where `mask` has ones, and of `if_clear` elsewhere.
U32 select_bits(const U32& mask, const U32& if_set, const U32& if_clear);

U32 count_ones(const U32& bits);

/// Nibble i of `selector` picks byte i of the result from `low` (0 to 3) or `high` (4 to 7). With 8 added, it picks
/// that byte's sign bit, repeated.
U32 permute_bytes(const U32& low, const U32& high, const U32& selector);

}  // namespace ptxgen::dsl
