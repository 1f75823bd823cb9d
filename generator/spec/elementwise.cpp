#include <fmt/format.h>

#include "generator/einsum/error.hpp"
#include "generator/spec/layout_keys.hpp"
#include "generator/spec/matrix_keys.hpp"
#include "generator/spec/operations.hpp"

namespace ptxgen::generator {
namespace {

using emitters::Activation;
using emitters::ElementwiseProblem;

/// An ellipsis broadcasts as NumPy does.
emitters::EinsumProblem read_layout(const Fields& fields) {
  Shapes shapes = read_shapes(fields);
  const std::size_t inputs = shapes.inputs.size();
  if (inputs != 1 && inputs != 2) fields.fail("shapes", fmt::format("found {} inputs; expected one or two", inputs));
  try {
    emitters::EinsumProblem layout = resolve_axes(parse_equation(inputs == 1 ? "...->..." : "...,...->..."),
                                                  shapes.inputs, std::move(shapes.names), Reading::Lenient);
    const model::Element input = *read_element(fields, "input");
    layout.inputs.back().element = read_element(fields, "second_input").value_or(input);
    layout.inputs.front().element = input;
    layout.output.element = read_element(fields, "output").value_or(input);
    read_layouts(fields, layout);
    return layout;
  } catch (const EinsumError& error) {
    fields.fail("shapes", error.what());
  }
}

emitters::Operation read_elementwise(const Fields& fields) {
  ElementwiseProblem problem{
      read_layout(fields),
      read_choice<Activation::Function>(fields, "activation", Activation::kNames),
      read_choice<ElementwiseProblem::Operator>(fields, "operator", ElementwiseProblem::kOperatorNames),
      fields.finite_float("min"),
      fields.finite_float("max"),
      fields.finite_float("factor"),
      fields.finite_float("offset")};
  if (problem.min && problem.max && *problem.min > *problem.max) fields.fail("min", "this is above max; swap them");
  if (problem.joined_by.has_value() != (problem.layout.inputs.size() == 2))
    fields.fail("shapes", "give two shapes and an \"operator\", or one shape and none");
  refuse_without(fields, "second_input", "operator");
  return problem;
}

void finish_elementwise(const JsonNode& node, emitters::Operation& operation) {
  settle_layouts(node, std::get<ElementwiseProblem>(operation).layout);
}

}  // namespace

OperationReader reader_of(std::type_identity<ElementwiseProblem> /*operation*/) {
  return {ElementwiseProblem::kName,
          with_layout_keys({required_choice("input", "the type of in0", names_of(kFloats)),
                            choice_key("second_input", "the type of in1", names_of(kFloats)),
                            choice_key("output", "the type of out", names_of(kFloats)),
                            {.name = "min", .type = Key::Type::Float, .meaning = "what a smaller in0 becomes"},
                            {.name = "max", .type = Key::Type::Float, .meaning = "what a larger in0 becomes"},
                            {.name = "factor", .type = Key::Type::Float, .meaning = "what then multiplies it"},
                            {.name = "offset", .type = Key::Type::Float, .meaning = "what is then added"},
                            choice_key("activation", "what that passes through", Activation::kNames),
                            choice_key("operator", "what joins that with in1", ElementwiseProblem::kOperatorNames)},
                           0),
          read_elementwise, finish_elementwise};
}

}  // namespace ptxgen::generator
