#pragma once

#include "emitters/einsum/tiles/contraction_schedule.hpp"

namespace ptxgen::emitters {

/// The schedule with exactly these splits that the cost model likes best, if the program is a contraction and the
/// target can tile it.
std::optional<ContractionSchedule> choose_contraction(const IndexProgram& program, int splits,
                                                      const ptx::Target& target);

}  // namespace ptxgen::emitters
