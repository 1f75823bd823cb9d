#include "emitters/einsum/planning/relayout.hpp"

#include <algorithm>
#include <utility>

#include "emitters/einsum/planning/memory_units.hpp"
#include "emitters/kit/scalars.hpp"

namespace ptxgen::emitters {
namespace {

using model::Element;

constexpr int kCopyAlignment = 256;

bool contains(const std::vector<int>& numbers, int number) { return std::ranges::count(numbers, number) != 0; }
bool holds_complex(const IndexProgram& program, int tensor) { return is_complex(program.tensors[tensor].element); }

bool gains_from_parts(const IndexProgram& program, const Contraction& roles, const ptx::Target& target) {
  const Element a = program.tensors[roles.a].stored(), b = program.tensors[roles.b].stored();
  const bool is_native = a == b && a != Element::F32 && !holds_complex(program, program.output());
  return program.arithmetic.parts > 1 && target.has(ptx::Feature::Bf16) && !is_native;
}

std::vector<Copies> real_copies(const IndexProgram& program, const Contraction& roles, const ptx::Target& target) {
  std::vector<Copies> all{{roles}, {roles, {roles.a}}, {roles, {roles.b}}, {roles, {roles.a, roles.b}}};
  if (!gains_from_parts(program, roles, target)) return all;
  for (const int tensor : {roles.a, roles.b}) {
    if (program.tensors[tensor].stored() == Element::BF16) all.push_back({roles, {roles.a + roles.b - tensor}, true});
  }
  all.push_back({roles, {roles.a, roles.b}, true});
  return all;
}

/// The copies with which the output's real and imaginary halves are columns, and so come from `roles.b`.
std::vector<Copies> complex_copies(const IndexProgram& program, const Contraction& roles, const ptx::Target& target) {
  const bool a_is_complex = holds_complex(program, roles.a), b_is_complex = holds_complex(program, roles.b);
  const bool b_is_larger = typical_elements(program, roles.b) > 2 * typical_elements(program, roles.a);
  if (a_is_complex == b_is_complex ? b_is_larger : a_is_complex) return {};
  if (std::ranges::any_of(roles.factors, [&](int factor) { return holds_complex(program, factor); })) return {};

  std::vector<Copies> all;
  if (!a_is_complex && b_is_complex && !program.tensors[roles.b].conjugate) all.push_back({roles});
  all.insert(all.end(), {{roles, {roles.b}}, {roles, {roles.a, roles.b}}});
  if (gains_from_parts(program, roles, target)) all.push_back({roles, {roles.a, roles.b}, true});
  return all;
}

/// Adds each choice again with a copy of the output, if tiles would write the output badly: because of the role of its
/// first axis, or because its rows are not aligned.
std::vector<Copies> with_output_too(const IndexProgram& program, std::vector<Copies> all) {
  const int output = program.output(), first = axes_of(program, output).front();
  if (program.continues || program.tensors[output].parts > 1) return all;
  const bool is_aligned = (program.axis(first).extent * program.element_bytes(output)).alignment(4) == 4;
  for (std::size_t i = 0, count = all.size(); i < count; ++i) {
    const Contraction& roles = all[i].roles;
    if (is_aligned && !contains(roles.batch, first) && !(holds_complex(program, output) && contains(roles.rows, first)))
      continue;
    Copies more = all[i];
    more.tensors.push_back(output);
    all.push_back(std::move(more));
  }
  return all;
}

/// To whole vectors; or to whole lines, which tensor copies read much faster, if that adds at most an eighth.
Size padded(const Size& row, int element_bytes) {
  const bool is_long = row.typical() * element_bytes >= 8 * kLineBytes;
  return row.rounded_up((is_long ? kLineBytes : kVectorBytes) / element_bytes);
}

class Copier {
 public:
  Copier(const IndexProgram& program, const Copies& copies, const Size& offset)
      : copies_(copies),
        roles_(copies.roles),
        offset_(offset),
        is_complex_(holds_complex(program, program.output())),
        relayout_{.program = program} {
    if (!holds_complex(program, roles_.a)) return;
    halves_of_a_ = program.axes();
    relayout_.program.summed.push_back({2, std::vector<Size>(program.tensors.size())});
    // The conjugate of a is x - iy, so b's copy takes its sign.
    turns_ = std::exchange(relayout_.program.tensors[roles_.a].conjugate, false) ? -1 : 1;
  }

  Relayout finish() && {
    for (const int tensor : copies_.tensors) move(tensor);
    if (is_complex_) take_halves_apart();
    relayout_.program = simplified(std::move(relayout_.program));
    return std::move(relayout_);
  }

 private:
  /// Axes from the shortest stride up. The first `row_axes` make a row, which is padded.
  struct Order {
    std::vector<int> axes;
    std::size_t row_axes = 1;
  };

  /// An operand's sum runs in the order of its partner's, and the rest as it was, with the batch outside. The halves of
  /// a complex b belong to the columns, so those come first there.
  Order order_for(int tensor) const {
    const IndexProgram& program = relayout_.program;
    Order order;
    const auto take = [&](int like, const std::vector<int>& role) {
      for (const int axis : axes_of(program, like)) {
        if (contains(role, axis) && program.stride(tensor, axis) != 0 && !contains(order.axes, axis))
          order.axes.push_back(axis);
      }
    };
    const bool is_output = tensor == program.output();
    if (is_complex_ && tensor == roles_.b) {
      take(program.output(), roles_.columns);
      order.row_axes = order.axes.size();
      if (halves_of_a_) order.axes.push_back(*halves_of_a_);
    }
    if (!is_output) take(tensor == roles_.a ? roles_.b : roles_.a, roles_.depth);
    // Where both operands are copied, a dense sum becomes one axis.
    if ((is_complex_ || copies_.in_parts) && contains(copies_.tensors, roles_.a) &&
        contains(copies_.tensors, roles_.b) && !order.axes.empty() && contains(roles_.depth, order.axes.front()))
      order.row_axes = order.axes.size();
    const bool columns_first =
        is_output && (is_complex_ || contains(roles_.columns, axes_of(program, roles_.b).front()));
    for (const std::vector<int>* role : {&roles_.depth, columns_first ? &roles_.columns : &roles_.rows, &roles_.rows,
                                         &roles_.columns, &roles_.batch}) {
      take(tensor, *role);
    }
    return order;
  }

  TensorPlace format_for(int tensor) const {
    const TensorPlace& source = relayout_.program.tensors[tensor];
    TensorPlace copy{.element = source.element, .offset = offset_ + relayout_.bytes, .parts = source.parts};
    if (is_complex_ && tensor == roles_.b) copy.element = complex_element(sum_element(real_element(source.element)));
    // What alpha has yet to scale may not fit the output's type.
    if (tensor == relayout_.program.output() && relayout_.program.accumulates) {
      const Element sum = relayout_.program.arithmetic.sum;
      copy.element = is_complex_ ? complex_element(sum) : sum;
    }
    if (copies_.in_parts && tensor != relayout_.program.output() && copy.stored() != Element::BF16) {
      copy.element = is_complex(copy.element) ? Element::C64 : Element::F32;
      copy.parts = relayout_.program.arithmetic.parts;
    }
    return copy;
  }

  void move(int tensor) {
    IndexProgram& program = relayout_.program;
    const Order order = order_for(tensor);
    TensorPlace moved = format_for(tensor);
    IndexProgram copy{.inputs = 1, .arithmetic = {sum_element(real_element(moved.element))}};
    Size stride = 1;
    for (std::size_t i = 0; i < order.axes.size(); ++i) {
      IndexAxis& axis = program.axis(order.axes[i]);
      if (order.axes[i] != halves_of_a_) copy.kept.push_back({axis.extent, {axis.strides[tensor], stride}});
      axis.strides[tensor] = stride;
      stride = stride * axis.extent;
      if (i + 1 == order.row_axes) stride = padded(stride, moved.element_bytes());
    }
    const Size bytes = (stride * moved.element_bytes()).rounded_up(kCopyAlignment);
    if (moved.parts > 1) moved.part_bytes = bytes;
    relayout_.bytes = relayout_.bytes + bytes * moved.parts;
    copy.tensors = {std::exchange(program.tensors[tensor], moved), moved};

    if (tensor == program.output()) {
      copy.accumulates = std::exchange(program.accumulates, false);
      std::ranges::reverse(copy.tensors);
      for (IndexAxis& axis : copy.kept) std::ranges::reverse(axis.strides);
      relayout_.after = simplified(moving_bits_if_it_can(std::move(copy)));
      return;
    }
    add_copy(copy);
    if (tensor != roles_.b || !halves_of_a_) return;
    copy.tensors[0].turns = turns_;
    copy.tensors[1].offset = moved.offset + program.stride(tensor, *halves_of_a_) * moved.element_bytes();
    add_copy(copy);
  }

  /// What is in parts already moves one part at a time.
  void add_copy(const IndexProgram& copy) {
    const int parts = copy.tensors[0].parts;
    for (int part = 0; part < parts; ++part) {
      IndexProgram one = copy;
      for (TensorPlace& place : one.tensors) {
        if (parts > 1) place = {place.stored(), place.operand, place.offset + place.part_bytes * part};
      }
      relayout_.before.push_back(simplified(moving_bits_if_it_can(std::move(one))));
    }
  }

  /// The halves of a are summed, and those of b and the output are one more column.
  void take_halves_apart() {
    IndexProgram& program = relayout_.program;
    IndexAxis halves{2, std::vector<Size>(program.tensors.size())};
    for (int tensor = 0; tensor < std::ssize(program.tensors); ++tensor) {
      if (!holds_complex(program, tensor)) continue;
      program.tensors[tensor].element = real_element(program.tensors[tensor].element);
      for (int axis = 0; axis < program.axes(); ++axis)
        program.axis(axis).strides[tensor] = program.stride(tensor, axis) * 2;
      (tensor == roles_.a ? program.summed.back() : halves).strides[tensor] = 1;
    }
    program.kept.push_back(std::move(halves));
  }

  const Copies& copies_;
  const Contraction& roles_;
  const Size& offset_;
  const bool is_complex_;
  Relayout relayout_;
  std::optional<int> halves_of_a_;  ///< The summed axis that counts them, if a is complex.
  int turns_ = 0;
};

}  // namespace

std::vector<Copies> likely_copies(const IndexProgram& program, const Contraction& roles, const ptx::Target& target) {
  if (!holds_complex(program, program.output())) return with_output_too(program, real_copies(program, roles, target));
  std::vector<Copies> all = complex_copies(program, roles, target);
  std::ranges::move(complex_copies(program, roles.mirrored(), target), std::back_inserter(all));
  return with_output_too(program, std::move(all));
}

Relayout lay_out_anew(const IndexProgram& program, const Copies& copies, const Size& offset) {
  return Copier{program, copies, offset}.finish();
}

}  // namespace ptxgen::emitters
