// Validated, normalised requests. Nothing that takes one checks user input again.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "emitters/attention/problem.hpp"
#include "emitters/einsum/problem.hpp"
#include "emitters/linear/problem.hpp"
#include "emitters/quantize/problem.hpp"
#include "emitters/rows/problem.hpp"

namespace ptxgen::emitters {

/// Every use visits all of them, so a new one does not compile until it has its emitter, spec reader and checker.
using Operation =
    std::variant<LinearProblem, QuantizeProblem, EinsumProblem, ElementwiseProblem, AttentionProblem, RopeProblem,
                 RmsNormProblem, SoftmaxProblem, TopKProblem, GatherProblem, ScatterProblem, LinearSetProblem>;

struct Problem {
  std::string name;
  std::vector<std::string> tensors;
  std::int64_t align = 16;  ///< A power of two. Each operand is also aligned to its own element.
  Operation operation;
};

}  // namespace ptxgen::emitters
