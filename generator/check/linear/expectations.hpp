#pragma once

#include "generator/check/matrix_checker.hpp"

namespace ptxgen::generator {

/// A sample of y that takes about `budget` products.
std::vector<Reference::Expected> expect_linear(const emitters::LinearProblem& linear, const Layouts& layouts,
                                               const Operands& operands, std::int64_t budget);

}  // namespace ptxgen::generator
