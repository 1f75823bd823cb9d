#include "generator/check/operands.hpp"

#include <utility>

#include <fmt/format.h>

#include "emitters/emit.hpp"
#include "generator/check/einsum_operands.hpp"

namespace ptxgen::generator {
namespace {

using emitters::EinsumProblem;
using emitters::LinearProblem;
using emitters::QuantizeProblem;
using model::Element;

Matrix dense(Element element, std::int64_t rows, std::int64_t columns) { return {element, rows, columns, columns}; }

}  // namespace

Sizes with_defaults(const emitters::Problem& problem, Sizes sizes) {
  if (const auto* einsum = std::get_if<EinsumProblem>(&problem.operation)) {
    return with_defaults(*einsum, std::move(sizes));
  }
  for (const model::Variable& variable : emitters::describe(problem).variables) {
    sizes.emplace(variable.name, variable.max);
  }
  return sizes;
}

std::vector<std::int64_t> values_of(std::span<const model::Variable> variables, const Sizes& sizes) {
  std::vector<std::int64_t> values;
  for (const model::Variable& variable : variables) {
    const auto given = sizes.find(variable.name);
    values.push_back(given == sizes.end() ? variable.max : given->second);
  }
  return values;
}

std::string to_string(const Sizes& sizes) {
  std::string text;
  for (const auto& [name, value] : sizes) text += fmt::format("{}{}={}", text.empty() ? "" : " ", name, value);
  return text;
}

Shape shape_at(const emitters::Problem& problem, const Sizes& sizes) {
  const auto size = [&](std::string_view name, emitters::Extent extent) {
    const auto given = sizes.find(name);
    return extent.ranged && given != sizes.end() ? given->second : extent.max;
  };
  if (const auto* linear = std::get_if<LinearProblem>(&problem.operation)) {
    return {size("m", linear->m), size("n", linear->n), size("k", linear->k)};
  }
  const auto& quantize = std::get<QuantizeProblem>(problem.operation);
  return {size("m", quantize.m), 1, size("k", quantize.k)};
}

Layouts layouts_at(const emitters::Problem& problem, const Sizes& sizes) {
  const auto [m, n, k] = shape_at(problem, sizes);
  if (const auto* quantize = std::get_if<QuantizeProblem>(&problem.operation)) {
    Layouts layouts{{"x", dense(quantize->input, m, k)}, {"y", dense(quantize->output, m, k)}};
    if (quantize->output == Element::E4M3) layouts["y_scales"] = dense(Element::F32, m, (k - 1) / quantize->block + 1);
    return layouts;
  }
  const auto& linear = std::get<LinearProblem>(problem.operation);
  const std::int64_t y_rows = m * linear.slots();
  const std::int64_t x_rows = m * linear.x_slots();
  const std::int64_t matrices = linear.matrices();
  Layouts layouts{{"x", {linear.input, x_rows, k, linear.x_stride.value_or(k)}},
                  {"w", dense(info(linear.weight.kind).codes, matrices * n, k)},
                  {"y", {linear.output, y_rows, n, linear.y_stride.value_or(n)}}};
  if (linear.gate) layouts["w_gate"] = layouts.at("w");
  if (const auto& plane = linear.weight.scales) {
    layouts["scales"] = dense(plane->element, matrices * ((n - 1) / plane->rows + 1), (k - 1) / plane->columns + 1);
    if (linear.gate) layouts["scales_gate"] = layouts.at("scales");
  }
  if (const std::int64_t columns = linear.x_scale_columns()) {
    layouts["x_scales"] = dense(Element::F32, x_rows, (k - 1) / columns + 1);
  }
  if (linear.routed()) layouts["ids"] = dense(Element::I32, m, linear.slots());
  if (linear.bias) layouts["bias"] = dense(linear.output, matrices, n);
  return layouts;
}

std::vector<float> scalars_of(const model::Kernel& kernel, const Operands& operands) {
  std::vector<float> scalars;
  scalars.reserve(kernel.scalars.size());
  for (const std::string& name : kernel.scalars) scalars.push_back(load<float>(operands.at(name).data()));
  return scalars;
}

}  // namespace ptxgen::generator
