#include "generator/import/shard_names.hpp"

#include <algorithm>
#include <map>
#include <system_error>

#include <fmt/format.h>

#include "generator/files.hpp"
#include "generator/import/model_file.hpp"
#include "generator/import/name_text.hpp"

namespace ptxgen::generator {

namespace fs = std::filesystem;

std::optional<PartName> part_name(const fs::path& part) {
  constexpr std::string_view kPattern = "-00000-of-00000";
  const std::string stem = part.stem();
  if (stem.size() < kPattern.size()) return std::nullopt;
  const std::string prefix = stem.substr(0, stem.size() - kPattern.size()), tail = stem.substr(prefix.size());
  const auto fits = [](char c, char wanted) { return wanted == '0' ? c >= '0' && c <= '9' : c == wanted; };
  if (!std::ranges::equal(tail, kPattern, fits)) return std::nullopt;
  return PartName{prefix, std::stoi(tail.substr(1)), std::stoi(tail.substr(tail.rfind('-') + 1))};
}

FileList parts_of(const fs::path& part) {
  const std::optional<PartName> named = part_name(part);
  if (!named) return {part};
  const int count = named->count;
  check_shard_count(part, count);
  FileList parts;
  for (int i = 1; i <= count; ++i) {
    const std::string name = fmt::format("{}-{:05}-of-{:05}{}", named->prefix, i, count, part.extension().string());
    if (!is_file(parts.emplace_back(part.parent_path() / name))) {
      fail_in(parts.back(), fmt::format("part {} of {} is missing; put all parts in one folder", i, count));
    }
  }
  return parts.empty() ? std::vector{part} : parts;
}

FileList files_ending_in(const fs::path& folder, std::string_view ending) {
  FileList files;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator{folder, error}) {
    const std::string name = entry.path().filename();
    if (name.ends_with(ending) && !name.starts_with('.')) files.push_back(entry.path());
    check_shard_count(folder, files.size());
  }
  if (error) fail_in(folder, "cannot read: " + error.message());
  std::ranges::sort(files);
  return files;
}

FileList shards_of_one_model(const FileList& files) {
  std::map<std::string, fs::path> first_parts;
  for (const fs::path& file : files) {
    // Transformers loads this file, or else the parts of this name, whatever lies beside them.
    if (file.stem() == "model") return {file};
    if (const auto part = part_name(file)) first_parts.try_emplace(part->prefix, file);
  }
  if (first_parts.contains("model")) return parts_of(first_parts["model"]);
  // With no index, only the names can show that a shard is missing.
  for (const auto& [prefix, part] : first_parts) parts_of(part);
  return files;
}

std::string shown_files(const FileList& files) {
  constexpr std::size_t kShown = 4;
  std::vector<std::string> names;
  for (std::size_t i = 0; i < std::min(files.size(), kShown); ++i) names.push_back(shown(files[i].filename().native()));
  return fmt::format("{}{}", fmt::join(names, ", "), files.size() > kShown ? ", ..." : "");
}

void check_shard_count(const fs::path& model, std::size_t count) {
  constexpr std::size_t kMaxShards = 10'000;
  if (count > kMaxShards) fail_in(model, fmt::format("more than the limit of {} shards", kMaxShards));
}

}  // namespace ptxgen::generator
