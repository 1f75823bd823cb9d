// A spec's output: built in memory, compared with a folder, and written to it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "emitters/emit.hpp"
#include "generator/files.hpp"
#include "generator/spec/spec.hpp"

namespace ptxgen::generator {

struct BundleFile {
  std::string path;  ///< Relative to the bundle's folder.
  std::string contents;
};

/// The manifest is last, so that it is replaced last.
using BundleFiles = std::vector<BundleFile>;

/// Adds `emitted` to the kernel's code, and gives the file that this code names.
BundleFile add_code(model::Kernel& kernel, const emitters::Emitted& emitted);

BundleFiles build_bundle(const Spec& spec);

struct Difference {
  enum class Kind : std::uint8_t {
    Missing,
    Changed,
    Orphaned,  ///< The folder's manifest lists it, but the spec no longer gives it.
    Stray,     ///< A .ptx file that nothing lists. It may be the user's, so it is never removed.
  };

  Kind kind;
  std::string path;

  bool operator==(const Difference&) const = default;
};

std::vector<Difference> compare_bundle(const BundleFiles& files, const std::filesystem::path& folder);

/// Adds to `transaction` what makes `folder` hold `files`, and gives the differences that it found.
/// Throws InputError if that would replace a manifest.json that is no bundle's.
std::vector<Difference> stage_bundle(const BundleFiles& files, const std::filesystem::path& folder,
                                     FileTransaction& transaction);

}  // namespace ptxgen::generator
