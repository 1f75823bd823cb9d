#pragma once

#include <optional>
#include <string>

#include "emitters/linear/buckets.hpp"
#include "emitters/operations.hpp"
#include "generator/check/operands.hpp"

namespace ptxgen::test {

struct RandomLinear {
  std::string keys;  ///< Of its entry in a spec.
  emitters::Problem problem;
  generator::Sizes sizes;  ///< For those that are ranged.
  const ptx::Target* target = nullptr;
  std::optional<emitters::LinearSchedule> schedule;  ///< Any legal one, or nothing for the cost model's buckets.
};

/// The same for a seed on every host. The target is no newer than `newest_sm`.
RandomLinear random_linear(unsigned seed, int newest_sm);

}  // namespace ptxgen::test
