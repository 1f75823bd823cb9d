// The keys of the operations on rows.
#include <fmt/format.h>

#include "generator/spec/operations.hpp"
#include "generator/spec/weight_keys.hpp"
#include "runtime/model/linear_search.hpp"
#include "runtime/model/plan.hpp"
#include "runtime/model/requirements.hpp"

namespace ptxgen::generator {
namespace {

using emitters::FloatRows;
using emitters::Operation;
using emitters::TopKProblem;
using model::Element;
using Type = Key::Type;

Key output_key() { return choice_key("output", "the type of y", names_of(kFloats)); }
Key index_key() { return choice_key("index", "the type of ids", names_of(kIndexTypes)); }

std::vector<Key> with_row_keys(const std::vector<Key>& others) {
  std::vector<Key> keys{size_key("m", "the rows of x"),
                        size_key("k", "the values in a row of x"),
                        required_choice("input", "the type of x", names_of(kFloats)),
                        {.name = "x_stride", .meaning = "the row stride of x", .max = model::kMaxOperandBytes}};
  keys.insert(keys.end(), others.begin(), others.end());
  return keys;
}

/// Any output has at most as many bytes as f32 rows would.
FloatRows read_rows(const Fields& fields) {
  FloatRows x{*fields.extent("m"), *fields.extent("k"), *read_element(fields, "input")};
  x.x_stride = read_stride(fields, "x_stride", x.k, x.input);
  check_operand_bytes(fields, x.x_stride ? "x_stride" : "m", "x", Element::F32, x.m.max, x.k.max, x.x_stride);
  return x;
}

Element read_output(const Fields& fields, Element usual) { return read_element(fields, "output").value_or(usual); }
Element read_index(const Fields& fields) { return read_element(fields, "index").value_or(Element::I32); }

Operation read_rms_norm(const Fields& fields) {
  const FloatRows x = read_rows(fields);
  return emitters::RmsNormProblem{x, read_output(fields, x.input),
                                  fields.positive_float("epsilon").value_or(model::kDefaultEpsilon)};
}

Operation read_softmax(const Fields& fields) {
  const FloatRows x = read_rows(fields);
  return emitters::SoftmaxProblem{x, read_output(fields, x.input)};
}

Operation read_top_k(const Fields& fields) {
  const FloatRows x = read_rows(fields);
  const auto count = static_cast<int>(*fields.integer("top_k"));
  if (count > x.k.max) fields.fail("top_k", fmt::format("found {}; expected at most k, which is {}", count, x.k.max));
  const auto softmax = read_choice<TopKProblem::Softmax>(fields, "softmax", TopKProblem::kSoftmaxNames);
  return TopKProblem{x, count, softmax.value_or(TopKProblem::Softmax::None)};
}

Operation read_gather(const Fields& fields) {
  const model::WeightFormat format = read_weight_format(fields, *fields.extent("k"));
  const model::WeightInfo& weight = info(format.kind);
  const emitters::GatherProblem gather{*fields.extent("m"),
                                       read_multiple(fields, "n", weight.n_multiple, weight.name),
                                       read_multiple(fields, "k", format.k_multiple(), weight.name),
                                       format,
                                       read_index(fields),
                                       read_output(fields, Element::F32)};
  for (const model::Plane& plane : format.planes()) {
    const auto [lines, values] = plane.shape(gather.n.max, gather.k.max);
    check_operand_bytes(fields, "n", plane.name(), plane.element, lines, values);
  }
  check_operand_bytes(fields, "m", "y", gather.output, gather.m.max, gather.k.max);
  return gather;
}

Operation read_scatter(const Fields& fields) {
  const FloatRows x = read_rows(fields);
  const emitters::ScatterProblem scatter{x, *fields.extent("n"), read_index(fields), read_output(fields, x.input)};
  check_operand_bytes(fields, "n", "y", scatter.output, scatter.n.max, x.k.max);
  return scatter;
}

}  // namespace

OperationReader reader_of(std::type_identity<emitters::RmsNormProblem> /*operation*/) {
  return {
      emitters::RmsNormProblem::kName,
      with_row_keys({output_key(),
                     {.name = "epsilon", .type = Type::PositiveFloat, .meaning = "what is added to the mean square"}}),
      read_rms_norm};
}

OperationReader reader_of(std::type_identity<emitters::SoftmaxProblem> /*operation*/) {
  return {emitters::SoftmaxProblem::kName, with_row_keys({output_key()}), read_softmax};
}

OperationReader reader_of(std::type_identity<TopKProblem> /*operation*/) {
  return {TopKProblem::kName,
          with_row_keys(
              {{.name = "top_k", .meaning = "the entries to choose", .required = true, .max = TopKProblem::kMostChosen},
               choice_key("softmax", "the entries over which values are a softmax", TopKProblem::kSoftmaxNames)}),
          read_top_k};
}

OperationReader reader_of(std::type_identity<emitters::GatherProblem> /*operation*/) {
  return {emitters::GatherProblem::kName,
          with_weight_keys({size_key("m", "the rows of y"), size_key("n", "the rows of w"),
                            size_key("k", "the values in a row of w or y"), index_key(), output_key()}),
          read_gather};
}

OperationReader reader_of(std::type_identity<emitters::ScatterProblem> /*operation*/) {
  return {emitters::ScatterProblem::kName, with_row_keys({size_key("n", "the rows of y"), index_key(), output_key()}),
          read_scatter};
}

}  // namespace ptxgen::generator
