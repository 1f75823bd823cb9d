// Dependencies in the subset of Make's syntax that Ninja and CMake also read.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace ptxgen::generator {

/// One line. Throws InputError if a path has a character that this syntax cannot hold.
std::string depfile_rule(const std::filesystem::path& target, const std::vector<std::filesystem::path>& prerequisites);

}  // namespace ptxgen::generator
