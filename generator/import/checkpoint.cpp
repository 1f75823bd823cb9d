#include "generator/import/checkpoint.hpp"

#include <algorithm>
#include <map>
#include <system_error>
#include <utility>

#include <fmt/format.h>

#include "generator/files.hpp"
#include "generator/import/headers.hpp"
#include "generator/import/name_text.hpp"

namespace ptxgen::generator {
namespace {

namespace fs = std::filesystem;

// Together these keep the largest model, and so any refusal, under 256 MB.
constexpr std::size_t kMaxTensors = 400'000;
constexpr std::size_t kMaxBytesOfNames = 32 << 20;
constexpr std::size_t kMaxShards = 10'000;

constexpr std::string_view kConfig = "config.json";

void check_shard_count(const fs::path& model, std::size_t count) {
  if (count > kMaxShards) fail_in(model, fmt::format("more than the limit of {} shards", kMaxShards));
}

/// What a name such as m-00002-of-00003.gguf says.
struct PartName {
  std::string prefix;
  int number = 0;
  int count = 0;
};

std::optional<PartName> part_name(const fs::path& part) {
  constexpr std::string_view kPattern = "-00000-of-00000";
  const std::string stem = part.stem();
  if (stem.size() < kPattern.size()) return std::nullopt;
  const std::string prefix = stem.substr(0, stem.size() - kPattern.size()), tail = stem.substr(prefix.size());
  const auto fits = [](char c, char wanted) { return wanted == '0' ? c >= '0' && c <= '9' : c == wanted; };
  if (!std::ranges::equal(tail, kPattern, fits)) return std::nullopt;
  return PartName{prefix, std::stoi(tail.substr(1)), std::stoi(tail.substr(tail.rfind('-') + 1))};
}

/// All the parts that a part's name tells of, in order. Any other name is its own only part.
std::vector<fs::path> parts_of(const fs::path& part) {
  const std::optional<PartName> named = part_name(part);
  if (!named) return {part};
  const int count = named->count;
  check_shard_count(part, count);
  std::vector<fs::path> parts;
  for (int i = 1; i <= count; ++i) {
    const std::string name = fmt::format("{}-{:05}-of-{:05}{}", named->prefix, i, count, part.extension().string());
    if (!is_file(parts.emplace_back(part.parent_path() / name))) {
      fail_in(parts.back(), fmt::format("part {} of {} is missing; put all parts in one folder", i, count));
    }
  }
  return parts.empty() ? std::vector{part} : parts;
}

std::vector<fs::path> files_ending_in(const fs::path& folder, std::string_view ending) {
  std::vector<fs::path> files;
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

}  // namespace

std::string StoredTensor::text() const {
  return fmt::format("{} ({} [{}{}])", shown(name), type->name,
                     fmt::join(std::span{shape}.first(std::min(rank, kKeptAxes)), ", "),
                     rank > kKeptAxes ? ", ..." : "");
}

StoredTensor make_tensor(const ModelFile& file, std::string_view name, const StoredType& type,
                         std::span<const std::uint64_t> shape, std::uint64_t offset) {
  constexpr std::uint64_t kMaxValues = std::uint64_t{1} << 56;
  StoredTensor tensor{.name = as_utf8(name), .type = &type, .rank = static_cast<int>(shape.size()), .offset = offset};
  // An axis of 0 does not excuse the others.
  std::uint64_t values = 1;
  for (const std::uint64_t size : shape) {
    if (size > kMaxValues / values) {
      file.fail(
          fmt::format("the size of the tensor {} overflows: its shape is [{}]", shown(name), fmt::join(shape, ", ")));
    }
    values *= std::max<std::uint64_t>(size, 1);
  }
  if (std::ranges::count(shape, 0U) != 0) values = 0;
  std::copy_n(shape.begin(), std::min(tensor.rank, StoredTensor::kKeptAxes), tensor.shape.begin());
  if (values % type.block_values != 0) file.fail(fmt::format("the tensor {} fills no whole blocks", tensor.text()));
  tensor.bytes = values / type.block_values * type.block_bytes;
  return tensor;
}

Checkpoint::Checkpoint(fs::path path) : path_(std::move(path)) {
  if (path_.filename() == kConfig && is_file(path_)) path_ = path_.has_parent_path() ? path_.parent_path() : ".";
  if (std::error_code absent; fs::is_directory(path_, absent)) {
    read_folder();
  } else if (path_.extension() == ".json") {
    read_index(path_);
  } else if (path_.extension() == ".gguf" || is_gguf(ModelFile{path_})) {
    read_gguf_parts(path_);
  } else {
    read_shards({&path_, 1});
    if (const auto part = part_name(path_); part && part->count > 1) {
      lone_shard_ = fmt::format("this file is only part {} of {}; name its folder to read the whole model",
                                part->number, part->count);
    }
  }
}

const StoredTensor* Checkpoint::find(std::string_view name) const {
  const auto found = std::ranges::lower_bound(tensors_, name, natural_less, &StoredTensor::name);
  return found != tensors_.end() && found->name == name ? &*found : nullptr;
}

void Checkpoint::fail(std::string_view message) const { fail_in(path_, message); }

void Checkpoint::fail_missing(std::string_view message) const {
  if (lone_shard_) fail(fmt::format("{}. By its name, {}", message, *lone_shard_));
  fail(is_in_gguf_ ? message
                   : fmt::format("{}. If there are other shards, name the folder that has them all", message));
}

void Checkpoint::read_folder() {
  if (const auto indexes = files_ending_in(path_, ".safetensors.index.json"); !indexes.empty()) {
    if (indexes.size() > 1) fail("this folder has several indexes of safetensors files; name one of them");
    return read_index(indexes[0]);
  }
  if (const auto shards = files_ending_in(path_, ".safetensors"); !shards.empty()) {
    parts_of(shards[0]);  // With no index, only the names can show that a shard is missing.
    return read_shards(shards);
  }
  const auto files = files_ending_in(path_, ".gguf");
  if (files.empty()) fail("this folder has no .safetensors or .gguf file");
  if (files != parts_of(files[0])) fail("this folder has several GGUF models; name one of them");
  read_gguf_parts(files[0]);
}

void Checkpoint::read_gguf_parts(const fs::path& part) {
  const std::vector<fs::path> parts = parts_of(part);
  is_in_gguf_ = true;
  std::int64_t promised_tensors = 0;
  for (const fs::path& path : parts) {
    ModelFile file{path};
    const GgufHeader header = read_gguf(file, config_, [&](StoredTensor tensor) { add(std::move(tensor)); });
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
}

void Checkpoint::read_shards(std::span<const fs::path> shards) {
  for (const fs::path& path : shards) {
    ModelFile file{path};
    const std::uint64_t data_start = read_safetensors(file, [&](StoredTensor tensor) { add(std::move(tensor)); });
    finish_file(path, data_start, file.size());
  }
  sort_by_name();
  if (const fs::path config = shards[0].parent_path() / kConfig; is_file(config)) {
    config_ = read_config(files_.emplace_back(config));
  }
}

/// The index is read twice, so that its names need not be kept.
void Checkpoint::read_index(const fs::path& index) {
  std::map<std::string, int> number_of_shard;
  std::vector<fs::path> shards;
  std::size_t entries = 0;
  read_weight_map(index, [&](const std::string&, const std::string& shard) {
    if (++entries > kMaxTensors) fail_in(index, fmt::format("more than the limit of {} tensors", kMaxTensors));
    if (!number_of_shard.try_emplace(shard, shards.size()).second) return;
    check_shard_count(index, number_of_shard.size());
    if (!is_file(shards.emplace_back(index.parent_path() / shard))) {
      fail_in(index, fmt::format("the shard {} is missing; put all shards beside the index", shown(shard)));
    }
  });
  if (shards.empty()) fail_in(index, "no \"weight_map\" names any tensor, so this is no index of safetensors files");
  read_shards(shards);
  read_weight_map(index, [&](const std::string& name, const std::string& shard) {
    const StoredTensor* const tensor = find(name);
    if (tensor && tensor->file == number_of_shard[shard]) return;
    fail_in(index, fmt::format("the tensor {} is missing from its shard, {}", shown(name), shown(shard)));
  });
  files_.push_back(index);
}

void Checkpoint::add(StoredTensor tensor) {
  if (tensors_.size() == kMaxTensors) fail(fmt::format("more than the limit of {} tensors", kMaxTensors));
  name_bytes_ += tensor.name.capacity();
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
    fail(fmt::format("two tensors are named {}", shown(twin->name)));
  }
}

}  // namespace ptxgen::generator
