#include "ptxgen/dsl/value.hpp"

#include <algorithm>
#include <bit>
#include <stdexcept>

#include "ir/dsl/graph.hpp"

namespace ptxgen::dsl {
namespace {

[[noreturn]] void fail_type(Type have, Type want) {
  const std::string given = have == Type::None ? "an integer literal" : "a value of type " + std::string{name(have)};
  throw std::logic_error(given + " where " + std::string{name(want)} + " is needed");
}

bool is_untyped(Type type) { return type == untyped(type); }

}  // namespace

Value::Value(float number) : type_(Type::F32), addend_(std::bit_cast<std::uint32_t>(number)) {}

Value::Value(detail::Graph& graph, int node, int result, Type type, Facts facts)
    : graph_(&graph),
      node_(node),
      result_(result),
      type_(type),
      register_facts_{std::min(facts.max, mask(type)), facts.zero_bits} {}

Value Value::from_bits(Type type, std::uint64_t bits) {
  Value value{bits & mask(type)};
  value.type_ = type;
  return value;
}

std::optional<std::uint64_t> Value::constant() const {
  return graph_ == nullptr ? std::optional{addend_} : std::nullopt;
}

bool Value::same_as(const Value& other) const {
  return node_ == other.node_ && result_ == other.result_ && addend_ == other.addend_ && type_ == other.type_;
}

Facts Value::facts() const {
  const int zero_bits = std::min(register_facts_.zero_bits, std::countr_zero(addend_));
  if (graph_ == nullptr) return {addend_, zero_bits};
  const bool may_wrap = register_facts_.max > mask(type_) - addend_;
  return {may_wrap ? mask(type_) : register_facts_.max + addend_, zero_bits};
}

int Value::alignment(int limit) const { return std::min(limit, 1 << std::min(facts().zero_bits, 30)); }

Value Value::at_most(std::uint64_t max) const { return with_facts({max, 0}); }
Value Value::multiple_of(std::uint64_t factor) const { return with_facts({.zero_bits = std::countr_zero(factor)}); }

Value Value::with_facts(Facts promised) const {
  const Facts known = facts();
  if (graph_ == nullptr || (promised.max >= known.max && promised.zero_bits <= known.zero_bits)) return *this;
  const int zero_bits = std::max(known.zero_bits, promised.zero_bits);
  const std::uint64_t max = zero_bits >= bits(type_) ? 0 : std::min(known.max, promised.max) >> zero_bits << zero_bits;
  if (max == 0) return from_bits(type_, 0);
  Value value = summed();
  value.register_facts_ = {max, zero_bits};
  return value;
}

Value Value::as(Type type) const {
  if (type_ == type) return *this;
  if (type_ != Type::None || !is_integer(type)) fail_type(type_, type);
  const auto literal = static_cast<std::int64_t>(addend_);
  const bool fits = bits(type) == 64 || literal >> bits(type) == 0 || literal >> (bits(type) - 1) == -1;
  if (!fits) throw std::logic_error(std::to_string(literal) + " does not fit " + std::string{name(type)});
  return from_bits(type, addend_);
}

Value Value::reinterpret(Type type) const {
  if (type_ == type) return *this;
  if (type_ != Type::None && bits(type_) != bits(type)) fail_type(type_, type);
  if (graph_ == nullptr) return from_bits(type, addend_);
  const Value sum = summed();
  return {*graph_, sum.node_, sum.result_, type};
}

Value Value::without_addend() const {
  Value value = *this;
  value.addend_ = 0;
  return value;
}

Value Value::plus(std::uint64_t constant) const {
  Value value = *this;
  value.addend_ = (addend_ + constant) & mask(type_);
  return value;
}

Value Value::summed() const {
  if (graph_ == nullptr || addend_ == 0) return *this;
  const Value sum = compute({ptx::Op::Add, type_}, {without_addend(), from_bits(type_, addend_)});
  return {*graph_, sum.node_, sum.result_, type_, facts()};
}

detail::Input Value::input_for(detail::Graph& graph, const ptx::Slot& slot) const {
  const bool fits = type_ == slot.type || (type_ == Type::None && !is_float(slot.type)) ||
                    (is_untyped(slot.type) && untyped(type_) == slot.type);
  if (!fits) fail_type(type_, slot.type);

  if (graph_ == nullptr) {
    const Value typed = from_bits(slot.type, addend_);
    if (slot.role == ptx::Role::Source || slot.role == ptx::Role::Immediate)
      return {.fixed = ptx::Immediate{typed.addend_}};
    return {instruction(&graph, {ptx::Op::Move, untyped(slot.type)}, {typed})[0].node_};
  }
  if (slot.role == ptx::Role::GlobalAddress || slot.role == ptx::Role::SharedAddress) {
    // The machine instructions have 24 bits for an offset.
    if (addend_ < 1 << 23) return {.node = node_, .result = result_, .offset = static_cast<std::int32_t>(addend_)};
  }
  const Value sum = summed();
  return {sum.node_, sum.result_};
}

Type common_type(const Value& a, const Value& b) {
  const Type type = a.type() == Type::None ? b.type() : a.type();
  if (type == Type::None) return Type::U32;
  if (b.type() != type && b.type() != Type::None) fail_type(b.type(), type);
  return type;
}

}  // namespace ptxgen::dsl
