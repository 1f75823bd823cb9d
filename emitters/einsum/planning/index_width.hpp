// Whether a loop nest's indices need 32 bits or 64.
#pragma once

#include "emitters/einsum/planning/index_program.hpp"

namespace ptxgen::emitters {

/// If all indices and offsets are at most this, 32 bits hold them, with a sign and room for a loop's last step.
inline constexpr std::int64_t kMostNarrowIndex = (std::int64_t{1} << 31) - (1 << 25);
inline constexpr std::int64_t kMostWideIndex = std::int64_t{1} << 61;

bool may_need_wide_indices(const IndexProgram& program);

/// Holds at the sizes where 32 bits are enough for all the programs, in every slice.
model::Expr fits_narrow_indices(const std::vector<IndexProgram>& programs);

}  // namespace ptxgen::emitters
