// Dependencies in the subset of Make's syntax that Ninja and CMake also read.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace ptxgen::generator {

/// One line. Throws InputError if a path has a character that this syntax cannot hold.
std::string depfile_rule(const std::filesystem::path& target, const std::vector<std::filesystem::path>& prerequisites);

/// Whether each line is a rule for a manifest or a tuning file, as in a file that `generate` wrote.
bool holds_only_depfile_rules(const std::string& text);

}  // namespace ptxgen::generator
