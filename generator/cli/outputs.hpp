// What `generate` makes of each spec: its bundle, and on request the C pair beside it.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "generator/bundle.hpp"
#include "generator/cli/commands.hpp"
#include "generator/cli/progress.hpp"

namespace ptxgen::generator {

std::filesystem::path bundle_folder(const Options& options, const BundleSource& source);

/// Found without emitting a kernel. The manifest is first, since Ninja wants a depfile's target to be so.
std::vector<std::filesystem::path> output_paths(const Options& options, const BundleSource& source);

/// Throws InputError if an output would replace a .h or .c file that --emit c did not write.
void check_c_pair_is_ours(const Options& options, const BundleSource& source);

struct Outputs {
  BundleFiles files;
  /// Without --emit c: the files that it once wrote to the folder, and that no longer match the bundle.
  std::vector<std::string> stale;
};

/// Advances `progress` once for each kernel and target.
Outputs build_outputs(const Options& options, const BundleSource& source, Progress& progress);

}  // namespace ptxgen::generator
