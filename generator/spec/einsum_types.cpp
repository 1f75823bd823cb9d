#include "generator/spec/einsum_types.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "generator/spec/layout_keys.hpp"

namespace ptxgen::generator {
namespace {

using emitters::EinsumOperand;
using emitters::EinsumProblem;
using model::Element;
using Type = Key::Type;

Key type_key(std::string_view name = {}, std::string_view meaning = {}) {
  return {
      .name = name,
      .type = Type::Choice,
      .meaning = meaning,
      .choices = {"f16", "bf16", "f32", "f64", "c64", "c128", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64"}};
}

void read_input_types(const JsonNode& node, EinsumProblem& problem) {
  if (node.is_list()) check_one_for_each_input(node, problem, "a type");
  const Key key = type_key();
  for (std::size_t i = 0; i < problem.inputs.size(); ++i)
    problem.inputs[i].element = *model::find_element(read_choice(node.is_list() ? node[i] : node, key));
}

void read_output_type(const Fields& fields, EinsumProblem& problem) {
  const std::optional<std::string_view> given = fields.choice("output");
  const Element output = problem.output.element = given ? *model::find_element(*given) : problem.inputs[0].element;
  for (std::size_t i = 0; i < problem.inputs.size(); ++i) {
    const Element input = problem.inputs[i].element;
    const auto refuse = [&](std::string_view remedy) {
      fields.fail(given ? "output" : "dtype", fmt::format("in{} is {} and {} is {}; {}", i, info(input).name,
                                                          given ? "out" : "in0", info(output).name, remedy));
    };
    if (is_integer(input) != is_integer(output)) refuse("integers do not mix with floats");
    if (!given && input != output) refuse(R"(give the type of out as "output")");
    if (is_complex(input) && !is_complex(output)) refuse("a complex input needs a complex output");
  }
}

/// A real input is its own conjugate.
void read_conjugates(const JsonNode& list, EinsumProblem& problem) {
  check_one_for_each_input(list, problem, "true or false");
  for (std::size_t i = 0; i < list.size(); ++i)
    problem.inputs[i].conjugate = list[i].boolean() && is_complex(problem.inputs[i].element);
}

/// Other types keep their temporaries as they are, so they take whichever value says so.
bool read_round_intermediates(const Fields& fields, const EinsumProblem& problem) {
  const auto choice = fields.choice("intermediates");
  bool has_halves = false;
  for (std::size_t i = 0; i < problem.operands(); ++i) {
    const Element element = problem.operand(i).element;
    has_halves |= i < problem.inputs.size() && (element == Element::F16 || element == Element::BF16);
    if (choice == "f32" && !is_linear_float(real_element(element))) {
      fields.fail("intermediates",
                  fmt::format("an einsum of {} cannot pass through f32; remove the key", info(element).name));
    }
  }
  if (choice != "input" || !has_halves) return false;
  const auto differs = [&](const EinsumOperand& input) { return input.element != problem.inputs[0].element; };
  if (std::ranges::any_of(problem.inputs, differs))
    fields.fail("intermediates", "the inputs have several types, so this names none; remove the key");
  return true;
}

}  // namespace

std::vector<Key> einsum_type_keys() {
  return {nested("dtype", "the type of the inputs, or a list with that of each",
                 {type_key(), for_each_input({type_key()})}, /*required=*/true),
          type_key("output", "the type of out"),
          nested("conjugate", "for each input, whether it is conjugated", {for_each_input({{.type = Type::Boolean}})}),
          {.name = "accumulate", .type = Type::Boolean, .meaning = "out = alpha * einsum + beta * out"},
          {.name = "intermediates",
           .type = Type::Choice,
           .meaning = "the type of temporaries",
           .choices = {"f32", "input"}}};
}

void read_einsum_types(const Fields& fields, EinsumProblem& problem) {
  read_input_types(*fields.find("dtype"), problem);
  read_output_type(fields, problem);
  if (const auto list = fields.find("conjugate")) read_conjugates(*list, problem);
  problem.round_intermediates = read_round_intermediates(fields, problem);
  problem.accumulates = fields.flag("accumulate");
  if (problem.accumulates && is_integer(problem.output.element))
    fields.fail("accumulate", "alpha and beta are floats, so an einsum of integers cannot accumulate; remove the key");
}

}  // namespace ptxgen::generator
