#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "generator/error.hpp"

namespace ptxgen::generator {

/// An equation and its shapes make no einsum.
class EinsumError : public InputError {
 public:
  explicit EinsumError(const std::string& message, std::optional<std::size_t> operand = std::nullopt)
      : InputError(message), operand_(operand) {}

  /// The input whose shape is to blame, unless the equation is.
  std::optional<std::size_t> operand() const { return operand_; }

 private:
  std::optional<std::size_t> operand_;
};

}  // namespace ptxgen::generator
