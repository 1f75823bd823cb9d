#include "generator/cli/depfile.hpp"

#include <sstream>

#include <fmt/format.h>

#include "generator/error.hpp"
#include "runtime/model/manifest.hpp"

namespace ptxgen::generator {
namespace {

std::string escaped(const std::string& path) {
  if (path.find_first_of("\t\n\r") != std::string::npos || path.ends_with('\\')) {
    throw InputError(fmt::format(
        "{:?}: a depfile cannot name a path that has a tab or a line end, or ends in a backslash; rename it", path));
  }
  std::string text;
  std::size_t backslashes = 0;
  for (const char c : path) {
    // Backslashes stand for themselves, except before a space.
    if (c == ' ') text.append(backslashes, '\\');
    if (c == ' ' || c == '#' || c == ':') text += '\\';
    if (c == '$') text += '$';
    text += c;
    backslashes = c == '\\' ? backslashes + 1 : 0;
  }
  return text;
}

}  // namespace

std::string depfile_rule(const std::filesystem::path& target, const std::vector<std::filesystem::path>& prerequisites) {
  std::string rule = escaped(target.string()) + ':';
  for (const std::filesystem::path& prerequisite : prerequisites) rule += ' ' + escaped(prerequisite.string());
  return rule + '\n';
}

bool holds_only_depfile_rules(const std::string& text) {
  const std::string manifest_rule = fmt::format("/{}: ", model::kManifestFile);
  std::istringstream lines{text};
  for (std::string line; std::getline(lines, line);) {
    const bool is_manifests = line.find(manifest_rule) != std::string::npos;
    if (!is_manifests && !line.ends_with(".tuning.json:")) return false;
  }
  return true;
}

}  // namespace ptxgen::generator
