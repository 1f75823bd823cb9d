// Applies --kernel and --target to specs.
#pragma once

#include <cstddef>
#include <vector>

#include "generator/cli/commands.hpp"
#include "generator/spec/spec.hpp"

namespace ptxgen::generator {

/// Reads every spec and its tuning file. --target replaces their targets, and --kernel keeps only the kernels that it
/// names.
std::vector<Spec> read_selected(const Options& options);

/// Throws InputError if --m has a count below 1.
void check_rows(const Options& options);

std::size_t count_kernels(const std::vector<Spec>& specs);

/// The spec's targets that the device runs, worst first. Throws SystemError if there is none, or if it cannot run one
/// that --target named.
Targets runnable_targets(const Spec& spec, const Options& options, const Device& device);

}  // namespace ptxgen::generator
