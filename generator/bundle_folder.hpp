// Compares a bundle with a folder, and writes it there without losing a file of the user's.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "generator/bundle.hpp"
#include "generator/files.hpp"

namespace ptxgen::generator {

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
