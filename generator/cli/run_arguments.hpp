// Holds --set, --in and --out against a kernel. These functions throw InputError.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "generator/check/operands.hpp"
#include "generator/cli/commands.hpp"
#include "runtime/model/manifest.hpp"

namespace ptxgen::generator {

/// In the order of the kernel's variables and scalars.
struct LaunchSettings {
  std::vector<std::int64_t> values;
  std::vector<double> scalars;
};

LaunchSettings read_settings(const model::Kernel& kernel, const Options& options);

/// The launch variables that --set gives, which may be any of them. Names that the kernel lacks are passed over.
Sizes given_sizes(const model::Kernel& kernel, const Options& options);

/// Refuses a --set that is for none of the kernels.
void check_sizes_are_known(const std::vector<Spec>& specs, const Options& options);

using Assignments = std::map<std::string, std::string>;

/// By operand's name. One that is read and written has a path in both.
struct OperandPaths {
  Assignments inputs;
  Assignments outputs;
};

/// No output would replace the spec, its tuning file, an input or another output.
OperandPaths operand_files(const model::Kernel& kernel, const Options& options);

}  // namespace ptxgen::generator
