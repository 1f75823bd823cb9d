// A kernel's variants and steps as C: what runtime/model/plan.cpp interprets, printed.
#pragma once

#include <string>

#include "generator/c/interface.hpp"

namespace ptxgen::generator::c {

std::string print_workspace_function(const Interface& interface);
std::string print_launch_function(const Interface& interface);

}  // namespace ptxgen::generator::c
