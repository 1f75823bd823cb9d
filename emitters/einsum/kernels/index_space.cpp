#include "emitters/einsum/kernels/index_space.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "emitters/einsum/planning/index_width.hpp"
#include "ptxgen/dsl/convert.hpp"

namespace ptxgen::emitters {

using namespace dsl;
using model::Expr;

namespace {

constexpr std::int64_t kNarrowRange = std::int64_t{1} << 32;
constexpr int kUsefulAlignment = 256;

}  // namespace

Value IndexSizes::parameter(const std::string& name, const Expr& value, bool wide) {
  const auto [known, is_new] = parameters_.try_emplace({value.text(), wide});
  if (is_new) known->second = k_.integer(name, value, wide ? Type::U64 : Type::U32);
  return known->second;
}

Value IndexSizes::count(const std::string& name, const Size& size) {
  const double most = std::min(size.max(), static_cast<double>(wide_ ? kMostWideIndex : kMostNarrowIndex));
  // Above 2^53 a bound may have been rounded down.
  const auto bound = static_cast<std::uint64_t>(most < 0x1p53 ? most : 0x1p61);
  return parameter(name, size.expr(), wide_).at_most(bound).multiple_of(size.alignment(kUsefulAlignment));
}

Value IndexSizes::wrapped(const std::string& name, const Size& size) {
  Expr value = size.expr();
  const bool in_range = !size.may_be_negative() && size.max() < static_cast<double>(kNarrowRange);
  if (!wide_ && !in_range)
    value = size.may_be_negative() ? (value % kNarrowRange + kNarrowRange) % kNarrowRange : value % kNarrowRange;
  const Value wrapped = parameter(name, value, wide_).multiple_of(size.alignment(kUsefulAlignment));
  return in_range ? wrapped.at_most(static_cast<std::uint64_t>(size.max())) : wrapped;
}

U64 IndexSizes::reciprocal(const std::string& name, const Size& divisor) {
  if (divisor.constant()) return 0;
  const Expr positive = max(divisor.expr(), 1);
  return parameter(name, wide_ ? kReciprocalScale / positive : ceil_div(kReciprocalScale, positive), true);
}

IndexSpace::IndexSpace(IndexSizes& sizes, const std::string& name, const IndexProgram& program,
                       const std::vector<IndexAxis>& axes, int vector)
    : vector_(vector), vectors_(sizes.count(name + "_vectors", points(axes).divided_by(vector))) {
  for (const IndexAxis& axis : axes) {
    const std::string prefix = fmt::format("{}{}", name, axes_.size());
    Axis& mine = axes_.emplace_back();
    // What is left of an index after the other axes needs no division.
    if (&axis != &axes.back()) {
      const Size extent = axis.extent.divided_by(&axis == axes.data() ? vector : 1);
      mine.extent = sizes.wrapped(prefix + "_extent", extent);
      mine.reciprocal = sizes.reciprocal(prefix + "_reciprocal", extent);
    }
    for (const Size& stride : axis.strides) {
      mine.strides.push_back(sizes.wrapped(fmt::format("{}_stride{}", prefix, mine.strides.size()), stride));
    }
  }
  for (const TensorPlace& place : program.tensors) {
    const auto goes_down = [&](const IndexAxis& axis) { return axis.strides[tensors_.size()].may_be_negative(); };
    tensors_.push_back({place.element_bytes(), std::ranges::any_of(axes, goes_down)});
  }
}

U64 IndexSpace::bytes(int tensor, const Value& elements) const {
  const auto [size, may_go_down] = tensors_[tensor];
  if (elements.type() == Type::U64) return elements * size;
  return may_go_down ? U64{sign_extend(elements) * size} : mul_wide(elements, size);
}

IndexSpace::Offsets IndexSpace::offsets(const Value& index) const {
  std::vector<Value> coordinates;
  Value rest = index;
  for (const Axis& axis : axes_) {
    if (&axis == &axes_.back()) {
      coordinates.push_back(rest);
    } else if (axis.extent.constant()) {
      coordinates.push_back(rest % axis.extent);
      rest = rest / axis.extent;
    } else {
      const Value quotient = divide(rest, axis.extent, axis.reciprocal);
      coordinates.push_back(rest - quotient * axis.extent);
      rest = quotient;
    }
  }

  Offsets offsets(tensors_.size());
  for (int tensor = 0; tensor < std::ssize(tensors_); ++tensor) {
    Value elements = Value::from_bits(index.type(), 0);
    for (std::size_t i = 0; i < axes_.size(); ++i)
      elements = elements + coordinates[i] * (axes_[i].strides[tensor] * (i == 0 ? vector_ : 1));
    offsets[tensor].push_back(bytes(tensor, elements));
    for (int i = 1; i < vector_; ++i)
      offsets[tensor].emplace_back(offsets[tensor][0] + bytes(tensor, axes_[0].strides[tensor] * i));
  }
  return offsets;
}

}  // namespace ptxgen::emitters
