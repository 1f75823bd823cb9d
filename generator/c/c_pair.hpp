// A bundle as one C99 header and one source file, which need only cuda.h and the driver.
#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>

#include "generator/bundle.hpp"
#include "runtime/model/manifest.hpp"

namespace ptxgen::generator {

/// `<stem>.h` and `<stem>.c`, where `stem` is the spec's name without its extension.
/// Throws InputError if the header would hide one that the pair includes.
std::array<std::string, 2> c_pair_paths(std::string_view stem);

/// In the order of `c_pair_paths`. `modules` holds at least the PTX files that `manifest` lists.
std::array<BundleFile, 2> print_c_pair(std::string_view stem, const model::Manifest& manifest,
                                       const BundleFiles& modules);

/// Throws InputError if two of the specs would give C the same name, since a linker would silently take one of them.
void check_c_names_differ(std::span<const BundleSource> sources);

/// Whether a file that starts so is one of a C pair, from any release, and so may be replaced.
bool is_c_pair_text(std::string_view start);

}  // namespace ptxgen::generator
