// Operands for the kernels of form_kernel.hpp.
#pragma once

#include "device.hpp"
#include "ptxgen/ptx/instructions.hpp"

namespace ptxgen::test {

/// Whether a form's results follow from its register operands alone, and are the same on every card.
bool has_comparable_results(const ptx::Form& form);
bool multiplies_halves(const ptx::Form& form);

Kernel form_kernel(const ptx::Form& form, int variant, unsigned blocks);

/// Every pair of edge values for the first two sources, then edge and random values mixed. An MMA's warps take turns
/// at kinds of matrices.
Words form_inputs(const ptx::Form& form, unsigned threads);

const char* mma_input_kind(unsigned warp);

}  // namespace ptxgen::test
