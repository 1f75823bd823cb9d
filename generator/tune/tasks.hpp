// Which parts of a spec's kernels `tune` searches, and in what order.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "generator/spec/spec.hpp"

namespace ptxgen::generator {

struct TuningTask {
  const emitters::Problem* problem;
  emitters::Part part;
  std::vector<emitters::ScheduleText> earlier;  ///< What the tuning file has there.

  /// For people: "up m=9..16", "chain step 1".
  std::string name() const;
};

/// Parts that were never tuned come first, and then the oldest, so that another run goes on where one stopped. Left out
/// are those that a person pinned, and those of a linear that hold none of `rows`, unless that is empty.
std::vector<TuningTask> list_tasks(const Spec& spec, const ptx::Target& target, const std::vector<std::int64_t>& rows);

}  // namespace ptxgen::generator
