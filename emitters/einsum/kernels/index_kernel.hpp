#pragma once

#include <functional>

#include "emitters/einsum/planning/index_schedule.hpp"
#include "emitters/kit/entry.hpp"

namespace ptxgen::emitters {

/// Takes the place of the inputs' product, in a program that sums nothing.
using IndexFormula = std::function<dsl::Value(const std::vector<dsl::Value>& inputs)>;

/// The kernel of a simplified program. Its grid is empty where `enabled`, a truth value, is 0.
Launchable emit_index_program(const model::Kernel& interface, const std::string& name, const IndexProgram& program,
                              const IndexSchedule& schedule, const model::Expr& enabled, const ptx::Target& target,
                              const IndexFormula& formula = {});

}  // namespace ptxgen::emitters
