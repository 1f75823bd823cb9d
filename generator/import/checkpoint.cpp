#include "generator/import/checkpoint.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <system_error>
#include <utility>

#include <fmt/format.h>

#include "generator/files.hpp"
#include "generator/import/headers.hpp"
#include "generator/import/name_text.hpp"
#include "generator/import/shard_names.hpp"

namespace ptxgen::generator {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMaxBytesOfNames = 32 << 20;

constexpr std::string_view kConfig = "config.json";

/// Its name without the numbers of layers and experts.
std::string pattern_of(const StoredTensor& tensor) {
  std::string pattern = tensor.name;
  std::erase_if(pattern, [](char c) { return c >= '0' && c <= '9'; });
  return pattern;
}

}  // namespace

Checkpoint::Checkpoint(fs::path path) : path_(std::move(path)) {
  if (path_.filename() == kConfig && is_file(path_)) path_ = path_.has_parent_path() ? path_.parent_path() : ".";
  if (std::error_code absent; fs::is_directory(path_, absent)) {
    read_folder();
  } else if (path_.extension() == ".json") {
    read_index(path_);
  } else if (path_.extension() == ".onnx") {
    fail("an ONNX model is read by ptxgen's Python package; run python3 -m ptxgen.onnx MODEL -o SPEC");
  } else if (path_.extension() == ".gguf" || is_gguf(ModelFile{path_})) {
    read_gguf_parts(path_);
  } else {
    read_shards({&path_, 1});
    if (const auto part = part_name(path_); part && part->count > 1) {
      lone_shard_ = fmt::format("this file is only part {} of {}; name its folder to read the whole model",
                                part->number, part->count);
      notes_.push_back(*lone_shard_);
    }
  }
}

const StoredTensor* Checkpoint::find(std::string_view name) const {
  const auto found = std::ranges::lower_bound(tensors_, name, natural_less, &StoredTensor::name);
  return found != tensors_.end() && found->name == name ? &*found : nullptr;
}

std::span<const StoredTensor> Checkpoint::starting_with(std::string_view prefix) const {
  const auto first = std::ranges::lower_bound(tensors_, prefix, natural_less, &StoredTensor::name);
  const auto has_prefix = [&](const StoredTensor& tensor) { return tensor.name.starts_with(prefix); };
  return {first, std::partition_point(first, tensors_.end(), has_prefix)};
}

void Checkpoint::fail(std::string_view message) const { fail_in(path_, message); }

void Checkpoint::fail_missing(std::string_view message) const {
  if (lone_shard_) fail(fmt::format("{}. By its name, {}", message, *lone_shard_));
  fail(is_in_gguf_ ? message
                   : fmt::format("{}. If there are other shards, name the folder that has them all", message));
}

void Checkpoint::read_folder() {
  if (const auto indexes = files_ending_in(path_, ".safetensors.index.json"); !indexes.empty()) {
    if (indexes.size() > 1) {
      fail(fmt::format("this folder has several indexes of safetensors files; name one of {}", shown_files(indexes)));
    }
    return read_index(indexes[0]);
  }
  if (FileList others = files_ending_in(path_, ".safetensors"); !others.empty()) {
    const FileList shards = shards_of_one_model(others);
    std::erase_if(others, [&](const fs::path& file) { return std::ranges::binary_search(shards, file); });
    if (!others.empty()) {
      notes_.push_back(fmt::format("{} is a whole model by its name, so {} was not read; name a file to import that",
                                   shown_files(shards), shown_files(others)));
    }
    read_shards(shards);
    return check_for_copies(shards);
  }
  const auto files = files_ending_in(path_, ".gguf");
  if (files.empty()) fail("this folder has no .safetensors or .gguf file");
  if (files != parts_of(files[0])) fail("this folder has several GGUF models; name one of them");
  read_gguf_parts(files[0]);
}

/// Makers ship one model under two schemes of names. Such copies have as many bytes, and their linears no name in
/// common.
void Checkpoint::check_for_copies(std::span<const fs::path> shards) const {
  struct Contents {
    fs::path file;
    std::uint64_t bytes = 0;
    std::set<std::string> patterns;
  };
  std::map<std::string, Contents> models;
  for (const StoredTensor& tensor : tensors_) {
    const auto part = part_name(shards[tensor.file]);
    Contents& model = models[part ? part->prefix : shards[tensor.file].stem().string()];
    if (model.file.empty()) model.file = shards[tensor.file];
    model.bytes += tensor.bytes;
    model.patterns.insert(pattern_of(tensor));
  }
  std::map<std::uint64_t, const Contents*> model_of_size;
  for (const auto& [name, model] : models) {
    const Contents& other = *model_of_size.try_emplace(model.bytes, &model).first->second;
    const auto is_shared = [&](const std::string& pattern) { return other.patterns.contains(pattern); };
    if (std::ranges::any_of(model.patterns, is_shared)) continue;
    fail(fmt::format("{} look like copies of one model; name one of them, or add an index that lists both",
                     shown_files({other.file, model.file})));
  }
}

void Checkpoint::read_gguf_parts(const fs::path& part) {
  const std::vector<fs::path> parts = parts_of(part);
  is_in_gguf_ = true;
  std::int64_t promised_tensors = 0;
  GgufMetadata metadata;
  for (const fs::path& path : parts) {
    ModelFile file{path};
    const GgufHeader header = read_gguf(file, metadata, [&](StoredTensor tensor) { add(std::move(tensor)); });
    if (header.part != std::ssize(files_) || std::max<std::int64_t>(header.parts, 1) != std::ssize(parts)) {
      file.fail(
          fmt::format("its header makes it part {} of {}, but its name part {} of {}; parts are named as in "
                      "model-00001-of-00003.gguf",
                      header.part + 1, std::max<std::int64_t>(header.parts, 1), files_.size() + 1, parts.size()));
    }
    promised_tensors = std::max(promised_tensors, header.tensors_in_all_parts);
    finish_file(path, header.data_start, file.size());
  }
  if (promised_tensors != 0 && promised_tensors != std::ssize(tensors_)) {
    fail(fmt::format("split.tensors.count is {}, but the parts hold {} tensors", promised_tensors, tensors_.size()));
  }
  sort_by_name();
  config_ = {metadata.settings, parts[0]};
}

void Checkpoint::read_shards(std::span<const fs::path> shards) {
  for (const fs::path& path : shards) {
    ModelFile file{path};
    const std::uint64_t data_start =
        read_safetensors(file, quantization_, [&](StoredTensor tensor) { add(std::move(tensor)); });
    finish_file(path, data_start, file.size());
  }
  sort_by_name();
  read_configs(shards[0].parent_path());
}

void Checkpoint::read_configs(const fs::path& folder) {
  // Mistral's and Meta's own releases have the second.
  for (const std::string_view name : {kConfig, std::string_view{"params.json"}}) {
    if (!is_file(folder / name)) continue;
    config_ = read_config(files_.emplace_back(folder / name), quantization_);
    break;
  }
  for (const char* name : {"quantize_config.json", "quant_config.json", "hf_quant_config.json"}) {
    if (is_file(folder / name)) read_quantization(files_.emplace_back(folder / name), quantization_);
  }
}

void Checkpoint::read_index(const fs::path& index) {
  const WeightMap tensors_of_shard = read_weight_map(index);
  check_shard_count(index, tensors_of_shard.size());
  FileList shards;
  for (const auto& [shard, names] : tensors_of_shard) {
    if (is_file(shards.emplace_back(index.parent_path() / shard))) continue;
    fail_in(index, fmt::format("the shard {} is missing; put all shards beside the index", shown(shard)));
  }
  read_shards(shards);
  for (const auto& [shard, names] : tensors_of_shard) {
    for (const std::string& name : names) {
      const StoredTensor* const tensor = find(name);
      if (tensor && files_[tensor->file].filename() == shard) continue;
      fail_in(index, fmt::format("the tensor {} is missing from its shard, {}", shown(name), shown(shard)));
    }
  }
  files_.push_back(index);
}

void Checkpoint::add(StoredTensor tensor) {
  if (tensors_.size() == kMaxTensors) fail(fmt::format("more than the limit of {} tensors", kMaxTensors));
  name_bytes_ += tensor.name.size();
  if (name_bytes_ > kMaxBytesOfNames)
    fail(fmt::format("more than the limit of {} MiB of names", kMaxBytesOfNames >> 20));
  tensor.file = static_cast<int>(files_.size());
  tensors_.push_back(std::move(tensor));
}

/// Holds the tensors that were added since the last file against its size and one another.
void Checkpoint::finish_file(const fs::path& file, std::uint64_t data_start, std::uint64_t size) {
  std::vector<const StoredTensor*> by_offset;
  const std::uint64_t room = size - std::min(size, data_start);
  for (; finished_tensors_ < tensors_.size(); ++finished_tensors_) {
    StoredTensor& tensor = tensors_[finished_tensors_];
    if (tensor.offset > room || tensor.bytes > room - tensor.offset) {
      fail_in(file, fmt::format("the tensor {} takes {} bytes at offset {}, past the end of the {} bytes of data; the "
                                "file is truncated or damaged, so get it again",
                                tensor.text(), tensor.bytes, tensor.offset, room));
    }
    tensor.offset += data_start;
    if (tensor.bytes > 0) by_offset.push_back(&tensor);
  }
  std::ranges::sort(by_offset, {}, &StoredTensor::offset);
  const auto overlap =
      std::ranges::adjacent_find(by_offset, [](auto* a, auto* b) { return a->offset + a->bytes > b->offset; });
  if (overlap != by_offset.end()) {
    fail_in(file,
            fmt::format("the tensors {} and {} overlap; the file is damaged", overlap[0]->text(), overlap[1]->text()));
  }
  files_.push_back(file);
}

void Checkpoint::sort_by_name() {
  std::ranges::sort(tensors_, natural_less, &StoredTensor::name);
  if (const auto twin = std::ranges::adjacent_find(tensors_, {}, &StoredTensor::name); twin != tensors_.end()) {
    const std::string twins = fmt::format("two tensors are named {}", shown(twin->name));
    if (twin[0].file == twin[1].file) fail(twins);
    fail(fmt::format("{}, in {}; if those are copies of one model, name one of them", twins,
                     shown_files({files_[twin[0].file], files_[twin[1].file]})));
  }
}

}  // namespace ptxgen::generator
