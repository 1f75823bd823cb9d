// Builds the files of a bundle in memory.
#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "emitters/operations.hpp"
#include "generator/spec/spec.hpp"

namespace ptxgen::generator {

struct BundleFile {
  std::string path;  ///< Relative to the bundle's folder.
  std::string contents;
  bool needs_previous = false;  ///< Its old version would be wrong beside a new version of the file before it.
};

/// The manifest is last, so that it is replaced last.
using BundleFiles = std::vector<BundleFile>;

std::string module_path(std::string_view kernel, const ptx::Target& target);

/// Beside that module.
std::string cubin_path(const std::string& module_path);

/// Adds `emitted` to the kernel's code, and gives the file that this code names.
BundleFile add_code(model::Kernel& kernel, const emitters::Emitted& emitted);

/// What a bundle is made from: a spec, or a program that uses the DSL.
struct BundleSource {
  std::string name;
  std::filesystem::path file;  ///< The spec or the program.
  std::optional<std::filesystem::path> tuning_file;
  Targets targets;
  std::vector<std::string> kernel_names;
  std::function<model::Kernel(std::size_t kernel)> describe;
  /// Several threads may call it at once.
  std::function<emitters::Emitted(std::size_t kernel, const ptx::Target&)> emit;
};

/// It refers to `spec`.
BundleSource source_of(const Spec& spec);

struct BuiltBundle {
  model::Manifest manifest;
  BundleFiles files;  ///< They begin with the modules, in the manifest's order.
};

/// Neither the bytes nor the error depend on `jobs`. Each thread calls `on_module` whenever it has made one.
BuiltBundle build_bundle(const BundleSource& source, int jobs, const std::function<void()>& on_module);

/// On all the cores that the process may use.
BundleFiles build_bundle(const Spec& spec);

}  // namespace ptxgen::generator
