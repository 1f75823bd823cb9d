#pragma once

#include <string>
#include <string_view>

#include "generator/check/matrix_checker.hpp"
#include "generator/error.hpp"
#include "generator/files.hpp"
#include "generator/spec/spec.hpp"
#include "tests/scratch.hpp"

namespace ptxgen::test {

/// A spec with one kernel, named "k", that has these keys besides.
inline std::string spec_with(std::string_view keys) {
  return R"({"kernels": [{"name": "k", )" + std::string{keys} + "}]}";
}

inline emitters::Problem problem_with(std::string_view keys) {
  return generator::parse_spec(spec_with(keys), "test.json").problems.front();
}

/// The message with which `action` refuses its input.
template <class Action>
std::string refusal_of(Action action) {
  try {
    action();
  } catch (const generator::InputError& error) {
    return error.what();
  }
  return "(accepted)";
}

/// Of a linear or a quantize.
inline generator::Layouts layouts_at(const emitters::Problem& problem, const generator::Sizes& sizes) {
  return dynamic_cast<const generator::MatrixChecker&>(*generator::checker_of(problem)).layouts(sizes);
}

inline generator::Reference reference_of(const emitters::Problem& problem, const generator::Operands& operands,
                                         std::int64_t budget = generator::kDefaultBudget) {
  return dynamic_cast<const generator::MatrixChecker&>(*generator::checker_of(problem)).reference({}, operands, budget);
}

}  // namespace ptxgen::test

#define CHECK_MENTIONS(text, part)                            \
  do {                                                        \
    const std::string whole_text{text};                       \
    const std::string wanted_part{part};                      \
    INFO(whole_text, " should mention: ", wanted_part);       \
    CHECK(whole_text.find(wanted_part) != std::string::npos); \
  } while (false)
