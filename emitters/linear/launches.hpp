#pragma once

#include <vector>

#include "emitters/kit/entry.hpp"
#include "emitters/kit/job.hpp"
#include "emitters/linear/problem.hpp"

namespace ptxgen::emitters {

/// What a skeleton makes of one bucket: its kernel, and any steps around it.
struct Launches {
  std::vector<Launchable> before;
  Launchable product;
  std::vector<Launchable> after;
  model::Expr workspace_bytes;
};

/// Whether the skeleton applies the problem's norm itself. One that can has its own.
bool applies_norm(const Job& /*job*/, const LinearProblem& /*problem*/, const auto& /*schedule*/) { return false; }

/// A skeleton with steps around it has its own.
model::Expr workspace_bytes(const Job& /*job*/, const LinearProblem& /*problem*/, const auto& /*schedule*/) {
  return 0;
}

}  // namespace ptxgen::emitters
