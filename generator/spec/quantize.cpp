// The keys of a quantize, and the rules that join them.
#include "generator/spec/matrix_keys.hpp"
#include "generator/spec/operations.hpp"

namespace ptxgen::generator {
namespace {

using model::Element;
using Type = Key::Type;

using model::kMaxLinearSize;
constexpr std::array kQuantized{Element::Q8_1, Element::Q8_1Tail, Element::E4M3};

emitters::Operation read_quantize(const Fields& fields) {
  emitters::QuantizeProblem quantize;
  quantize.input = *read_element(fields, "input");
  quantize.output = *read_element(fields, "output");
  quantize.m = *fields.extent("m");
  quantize.k = read_multiple(fields, "k", info(quantize.output).block_values, info(quantize.output).name);
  check_operand_bytes(fields, "m", "x", quantize.input, quantize.m.max, quantize.k.max);
  if (quantize.output != Element::E4M3) {
    for (const char* key : {"block", "scale"})
      refuse_key(fields, key, {&info(Element::E4M3).name, 1}, info(quantize.output).name);
    return quantize;
  }
  if (fields.choice("scale") == "given") {
    if (fields.find("block"))
      fields.fail("block", "a given scale is for all of x, so there are no blocks; remove this key");
    quantize.scale = emitters::E4m3Scale::Given;
    return quantize;
  }
  quantize.block = fields.integer("block").value_or(quantize.block);
  if (fields.choice("scale") == "ue8m0") quantize.scale = emitters::E4m3Scale::PowerOfTwo;
  check_operand_bytes(fields, "m", "y_scales", Element::F32, quantize.m.max, (quantize.k.max - 1) / quantize.block + 1);
  return quantize;
}

}  // namespace

OperationReader reader_of(std::type_identity<emitters::QuantizeProblem> /*operation*/) {
  return {
      emitters::QuantizeProblem::kName,
      {
          size_key("m", "the rows of x"),
          size_key("k", "the values in a row of x"),
          required_choice("input", "the type of x", names_of(kFloats)),
          required_choice("output", "the type of y", names_of(kQuantized)),
          {.name = "block", .type = Type::Integer, .meaning = "the values that share a scale", .max = kMaxLinearSize},
          {.name = "scale",
           .type = Type::Choice,
           .meaning = "how scales round, or that one is given at launch",
           .choices = {"f32", "ue8m0", "given"}},
      },
      read_quantize};
}

}  // namespace ptxgen::generator
