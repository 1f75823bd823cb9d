#pragma once

#include "emitters/linear/wide/plan.hpp"

namespace ptxgen::emitters {

/// The wide skeleton's product, for a plan whose route is pipelined.
Launchable emit_pipelined(const WidePlan& plan, const std::string& name);

}  // namespace ptxgen::emitters
