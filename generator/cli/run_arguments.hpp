// Holds the --set, --in and --out of `run` against its kernel. Both functions throw InputError.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "generator/cli/commands.hpp"
#include "runtime/model/manifest.hpp"

namespace ptxgen::generator {

/// In the order of the kernel's variables and scalars.
struct LaunchSettings {
  std::vector<std::int64_t> values;
  std::vector<float> scalars;
};

LaunchSettings read_settings(const model::Kernel& kernel, const Options& options);

using Assignments = std::map<std::string, std::string>;

/// By operand's name. One that is read and written has a path in both.
struct OperandPaths {
  Assignments inputs;
  Assignments outputs;
};

/// No output would replace the spec, its tuning file, an input or another output.
OperandPaths operand_files(const model::Kernel& kernel, const Options& options);

}  // namespace ptxgen::generator
