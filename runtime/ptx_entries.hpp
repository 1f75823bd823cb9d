// The entries in a PTX file's text, as the generator prints them: from a line with the directive to a line with only a
// closing brace.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ptxgen::runtime {

/// Both point into the file's text.
struct PtxEntry {
  std::string_view name, text;
};

/// In the file's order.
std::vector<PtxEntry> entries_of(std::string_view ptx);

/// The file with only the `kept` ones, which are neighbours among `all`. Their lines keep their numbers.
std::string with_only(std::string_view ptx, std::span<const PtxEntry> all, std::span<const PtxEntry> kept);

}  // namespace ptxgen::runtime
