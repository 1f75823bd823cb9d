// The launches of one index program, whose sum may be split over blocks.
#pragma once

#include "emitters/einsum/index_schedule.hpp"

namespace ptxgen::emitters {

struct ScheduledProgram {
  IndexProgram program;
  IndexSchedule schedule;
  model::Expr enabled = 1;
};

/// The launches of one program: itself, or its parts and their sum, or both if the sizes at launch decide.
struct ProgramLaunches {
  std::vector<ScheduledProgram> launches;
  model::Expr part_bytes;
};

/// `largest` is the program in the first slice. Parts go to `parts_offset` in the workspace, and may take
/// `spare_bytes`.
ProgramLaunches schedule_program(const IndexProgram& program, const IndexProgram& largest, const Size& parts_offset,
                                 std::int64_t spare_bytes);

}  // namespace ptxgen::emitters
