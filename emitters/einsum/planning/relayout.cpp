#include "emitters/einsum/planning/relayout.hpp"

#include <algorithm>
#include <cmath>

#include "emitters/kit/scalars.hpp"

namespace ptxgen::emitters {
namespace {

constexpr int kRowAlignment = 16, kCopyAlignment = 256;

Size rounded_up(const Size& size, int multiple) {
  if (size.alignment(multiple) == multiple) return size;
  const auto round = [&](double value) { return std::ceil(value / multiple) * multiple; };
  return {ceil_div(size.expr(), multiple) * multiple, {round(size.max()), round(size.typical()), multiple}};
}

bool contains(const std::vector<int>& axes, int axis) { return std::ranges::count(axes, axis) != 0; }

/// An operand's sum runs in the order of its partner's, and the rest as it was, with the batch outside.
std::vector<int> new_order(const IndexProgram& program, const Contraction& roles, int tensor) {
  std::vector<int> order;
  const auto take = [&](int like, const std::vector<int>& role) {
    for (const int axis : axes_of(program, like)) {
      if (contains(role, axis) && program.stride(tensor, axis) != 0 && !contains(order, axis)) order.push_back(axis);
    }
  };
  if (tensor != program.output()) take(tensor == roles.a ? roles.b : roles.a, roles.depth);
  const bool columns_first = tensor == program.output() && contains(roles.columns, axes_of(program, roles.b).front());
  for (const std::vector<int>* role :
       {&roles.depth, columns_first ? &roles.columns : &roles.rows, &roles.rows, &roles.columns, &roles.batch}) {
    take(tensor, *role);
  }
  return order;
}

/// Moves the tensor into the workspace, and gives the copy between its two places.
IndexProgram move(Relayout& relayout, const std::vector<int>& order, int tensor, const Size& offset) {
  IndexProgram& program = relayout.program;
  const TensorPlace moved{program.tensors[tensor].element, TensorPlace::kWorkspace, offset + relayout.bytes};
  IndexProgram copy{.tensors = {program.tensors[tensor], moved}, .inputs = 1};
  program.tensors[tensor] = moved;
  Size stride = 1;
  for (const int number : order) {
    IndexAxis& axis = program.axis(number);
    copy.kept.push_back({axis.extent, {axis.strides[tensor], stride}});
    axis.strides[tensor] = stride;
    stride = rounded_up(stride * axis.extent, kRowAlignment / program.element_bytes(tensor));
  }
  relayout.bytes = relayout.bytes + rounded_up(stride * program.element_bytes(tensor), kCopyAlignment);

  for (TensorPlace& place : copy.tensors) place.element = bits_element(place.element);
  if (tensor == program.output()) {
    std::ranges::reverse(copy.tensors);
    for (IndexAxis& axis : copy.kept) std::ranges::reverse(axis.strides);
  }
  return simplified(std::move(copy));
}

}  // namespace

std::vector<std::vector<int>> relayout_candidates(const IndexProgram& program, const Contraction& roles) {
  std::vector<std::vector<int>> sets{{roles.a}, {roles.b}, {roles.a, roles.b}};
  const std::vector<int> of_output = axes_of(program, program.output());
  if (!contains(roles.batch, of_output.front())) return sets;
  sets.emplace_back();
  for (std::size_t i = 0, count = sets.size(); i < count; ++i) {
    std::vector<int> with_output = sets[i];
    with_output.push_back(program.output());
    sets.push_back(std::move(with_output));
  }
  std::erase(sets, std::vector<int>{});
  return sets;
}

Relayout lay_out_anew(const IndexProgram& program, const Contraction& roles, const std::vector<int>& tensors,
                      const Size& offset) {
  Relayout relayout{.program = program};
  for (const int tensor : tensors) {
    IndexProgram copy = move(relayout, new_order(relayout.program, roles, tensor), tensor, offset);
    if (tensor == program.output()) {
      relayout.after = std::move(copy);
    } else {
      relayout.before.push_back(std::move(copy));
    }
  }
  relayout.program = simplified(std::move(relayout.program));
  return relayout;
}

}  // namespace ptxgen::emitters
