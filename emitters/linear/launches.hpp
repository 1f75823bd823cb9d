#pragma once

#include <algorithm>
#include <iterator>
#include <vector>

#include "emitters/kit/entry.hpp"
#include "emitters/kit/job.hpp"
#include "emitters/linear/problem.hpp"

namespace ptxgen::emitters {

/// What a skeleton makes of one bucket: its kernel, and any steps around it. Each skeleton also says,
/// without emitting, whether it `applies_norm` itself and what `workspace_bytes` will be.
struct Launches {
  std::vector<Launchable> before;
  Launchable product;
  std::vector<Launchable> after;
  model::Expr workspace_bytes;

  std::vector<Launchable> in_order() && {
    before.push_back(std::move(product));
    std::ranges::move(after, std::back_inserter(before));
    return std::move(before);
  }
};

}  // namespace ptxgen::emitters
