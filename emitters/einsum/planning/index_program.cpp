#include "emitters/einsum/planning/index_program.hpp"

#include <algorithm>
#include <map>

#include "emitters/kit/scalars.hpp"

namespace ptxgen::emitters {
namespace {

/// Whether `outer` goes on where `inner` ends, in every tensor. The typical sizes are compared first, since the exact
/// product could overflow.
bool continues(const IndexAxis& inner, const IndexAxis& outer) {
  return std::ranges::equal(inner.strides, outer.strides, [&](const Size& low, const Size& high) {
    return low.typical() * inner.extent.typical() < 2 * high.typical() + 1 && low * inner.extent == high;
  });
}

bool fuse_one_pair(std::vector<IndexAxis>& axes) {
  for (IndexAxis& inner : axes) {
    const auto outer =
        std::ranges::find_if(axes, [&](const IndexAxis& axis) { return &axis != &inner && continues(inner, axis); });
    if (outer == axes.end()) continue;
    inner.extent = inner.extent * outer->extent;
    axes.erase(outer);
    return true;
  }
  return false;
}

}  // namespace

model::Argument TensorPlace::argument(int part) const {
  const model::Expr bytes = offset.expr() + part_bytes.expr() * part;
  if (operand == kWorkspace) return {model::Argument::Kind::Workspace, 0, bytes};
  return {model::Argument::Kind::Operand, operand, bytes};
}

model::Element IndexProgram::sum_element() const {
  const bool has_complex =
      std::ranges::any_of(tensors.begin(), tensors.begin() + inputs, model::is_complex, &TensorPlace::element);
  return has_complex ? complex_element(arithmetic.sum) : arithmetic.sum;
}

std::string IndexProgram::name_of(int tensor) const {
  if (tensor < inputs) return "in" + std::to_string(tensor);
  return tensor == output() ? "out" : "carry";
}

std::vector<int> axes_of(const IndexProgram& program, int tensor) {
  std::vector<int> axes;
  for (int axis = 0; axis < program.axes(); ++axis) {
    if (program.stride(tensor, axis) != 0) axes.push_back(axis);
  }
  std::ranges::sort(axes, {}, [&](int axis) { return std::pair{program.stride(tensor, axis).typical(), axis}; });
  return axes;
}

bool moves_along_sum(const IndexProgram& program, int input) {
  return std::ranges::any_of(program.summed, [&](const IndexAxis& axis) { return axis.strides[input] != 0; });
}

double typical_elements(const IndexProgram& program, int tensor) {
  double elements = 1;
  for (int axis = 0; axis < program.axes(); ++axis) {
    if (program.stride(tensor, axis) != 0) elements *= program.axis(axis).extent.typical();
  }
  return elements;
}

double typical_bytes(const IndexProgram& program, int tensor) {
  return typical_elements(program, tensor) * program.element_bytes(tensor) * program.tensors[tensor].parts;
}

Size points(const std::vector<IndexAxis>& axes) {
  if (std::ranges::count(axes, Size{0}, &IndexAxis::extent) != 0) return 0;
  Size product = 1;
  for (const IndexAxis& axis : axes) product = product * axis.extent;
  return product;
}

double scatter(const IndexProgram& program, const IndexAxis& axis) {
  constexpr double kTransactionBytes = 64, kStoreWeight = 2;
  // An input is read at every point, and the output written once for each sum.
  const double output_weight = kStoreWeight / std::max(points(program.summed).typical(), 1.0);
  double total = 0;
  for (int tensor = 0; tensor <= program.output(); ++tensor) {
    const double bytes = axis.strides[tensor].typical() * program.element_bytes(tensor);
    // Past a transaction, nearer still means a likelier hit in some cache.
    total +=
        (tensor == program.output() ? output_weight : 1) * (std::min(bytes, kTransactionBytes) + bytes / (bytes + 1e6));
  }
  return total;
}

std::vector<double> traits_of(const IndexProgram& program, const std::vector<int>& settings) {
  std::vector<double> traits(settings.begin(), settings.end());
  constexpr int kAnyAlignment = 1 << 30;
  const auto add = [&](auto... values) { (traits.push_back(static_cast<double>(values)), ...); };
  const auto add_size = [&](const Size& size) {
    add(size.constant().has_value(), size.may_be_negative(), size.max(), size.typical(), size.alignment(kAnyAlignment));
  };
  add(program.tensors.size(), program.inputs, program.kept.size(), program.arithmetic.sum, program.adds_to_earlier());
  for (const TensorPlace& place : program.tensors) add(place.element, place.parts, place.alignment());
  for (int axis = 0; axis < program.axes(); ++axis) {
    add_size(program.axis(axis).extent);
    std::ranges::for_each(program.axis(axis).strides, add_size);
  }
  return traits;
}

IndexProgram simplified(IndexProgram program) {
  for (std::vector<IndexAxis>* axes : {&program.kept, &program.summed}) {
    std::erase_if(*axes, [](const IndexAxis& axis) { return axis.extent == 1; });
    if (points(*axes) == 0) *axes = {{0, std::vector<Size>(program.tensors.size())}};
    while (fuse_one_pair(*axes)) {
    }
  }
  for (std::vector<IndexAxis>* axes : {&program.kept, &program.summed}) {
    std::multimap<double, IndexAxis> by_scatter;
    for (const IndexAxis& axis : *axes) by_scatter.emplace(scatter(program, axis), axis);
    axes->clear();
    for (auto& [key, axis] : by_scatter) axes->push_back(std::move(axis));
  }
  return program;
}

bool only_rearranges(const IndexProgram& program) {
  const TensorPlace &from = program.tensors.front(), &to = program.tensors.back();
  return program.tensors.size() == 2 && program.summed.empty() && !program.adds_to_earlier() &&
         from.element == to.element && from.parts == 1 && to.parts == 1 && !from.conjugate && from.turns == 0;
}

IndexProgram moving_bits_if_it_can(IndexProgram program) {
  if (!only_rearranges(program)) return program;
  for (TensorPlace& place : program.tensors) place.element = bits_element(place.element);
  program.arithmetic = {real_element(program.tensors[0].element)};
  return program;
}

}  // namespace ptxgen::emitters
