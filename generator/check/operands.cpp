#include "generator/check/operands.hpp"

#include <utility>

#include <fmt/format.h>

#include "generator/check/codec.hpp"

namespace ptxgen::generator {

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

std::vector<double> scalars_of(const model::Kernel& kernel, const Operands& operands) {
  std::vector<double> scalars;
  scalars.reserve(kernel.scalars.size());
  for (const std::string& name : kernel.scalars)
    scalars.push_back(decode(kernel.scalar_element, operands.at(name).data(), 0));
  return scalars;
}

}  // namespace ptxgen::generator
