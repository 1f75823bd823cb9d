// Which files make up a model, as far as their names tell. These throw InputError.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ptxgen::generator {

using FileList = std::vector<std::filesystem::path>;

/// What a name such as m-00002-of-00003.gguf says.
struct PartName {
  std::string prefix;
  int number = 0;
  int count = 0;
};

std::optional<PartName> part_name(const std::filesystem::path& part);

/// All the parts that a part's name tells of, in order. Any other name is its own only part.
FileList parts_of(const std::filesystem::path& part);

/// In the order of their names, and without hidden files.
FileList files_ending_in(const std::filesystem::path& folder, std::string_view ending);

/// Of a folder's safetensors files, those that are a whole model by their names; or else all of them.
FileList shards_of_one_model(const FileList& files);

/// For people: "a.gguf", "b.gguf".
std::string shown_files(const FileList& files);

void check_shard_count(const std::filesystem::path& model, std::size_t count);

}  // namespace ptxgen::generator
