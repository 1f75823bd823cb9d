// A spec's output: built in memory, compared with a folder, and written to it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "emitters/operations.hpp"
#include "generator/files.hpp"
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

struct BuiltBundle {
  model::Manifest manifest;
  BundleFiles files;  ///< They begin with the modules, in the manifest's order.
};

/// Neither the bytes nor the error depend on `jobs`. Each thread calls `on_module` whenever it has made one.
BuiltBundle build_bundle(const Spec& spec, int jobs, const std::function<void()>& on_module);

/// On the caller's thread alone.
BundleFiles build_bundle(const Spec& spec);

struct Difference {
  enum class Kind : std::uint8_t {
    Missing,
    Changed,
    Orphaned,  ///< The folder's manifest lists it, but the spec no longer gives it.
    Stray,     ///< Any other .ptx or .cubin file. It may be the user's, so it is never removed.
  };

  Kind kind;
  std::string path;

  bool operator==(const Difference&) const = default;
};

std::vector<Difference> compare_bundle(const BundleFiles& files, const std::filesystem::path& folder);

/// Throws InputError about a file of the user's that stands where an output goes.
[[noreturn]] void refuse_to_replace(const std::filesystem::path& path);

/// Adds to `transaction` what makes `folder` hold `files`, and gives the differences that it found.
/// Throws InputError if that would replace a manifest.json, a .ptx or a .cubin file that is no bundle's.
std::vector<Difference> stage_bundle(const BundleFiles& files, const std::filesystem::path& folder,
                                     FileTransaction& transaction);

}  // namespace ptxgen::generator
