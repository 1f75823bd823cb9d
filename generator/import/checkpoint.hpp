// What a model's headers say: its tensors, where their bytes lie, and the settings that shape its linears.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "generator/import/config.hpp"
#include "generator/import/stored_tensor.hpp"

namespace ptxgen::generator {

class Checkpoint {
 public:
  /// From a GGUF file or any part of a split one, a safetensors file or index, or a folder. Throws InputError.
  explicit Checkpoint(std::filesystem::path path);
  Checkpoint(const Checkpoint&) = delete;
  Checkpoint& operator=(const Checkpoint&) = delete;

  const ModelConfig& config() const { return config_; }
  const Quantization& quantization() const { return quantization_; }
  bool is_in_gguf() const { return is_in_gguf_; }

  /// In natural order of their names, which are unique.
  std::span<const StoredTensor> tensors() const { return tensors_; }
  const StoredTensor* find(std::string_view name) const;

  /// The prefix must not end in a digit.
  std::span<const StoredTensor> starting_with(std::string_view prefix) const;

  /// Every file that was read. A tensor's `file` is an index.
  const std::vector<std::filesystem::path>& files() const { return files_; }

  /// Blames the model as a whole.
  [[noreturn]] void fail(std::string_view message) const;

  /// For what the model lacks, which may only be in a shard that was not read.
  [[noreturn]] void fail_missing(std::string_view message) const;

  /// Words for the user on files that lie beside the model and were not read.
  const std::vector<std::string>& notes() const { return notes_; }

 private:
  void read_folder();
  void check_for_copies(std::span<const std::filesystem::path> shards) const;
  void read_gguf_parts(const std::filesystem::path& part);
  void read_shards(std::span<const std::filesystem::path> shards);
  void read_configs(const std::filesystem::path& folder);
  void read_index(const std::filesystem::path& index);
  void add(StoredTensor tensor);
  void finish_file(const std::filesystem::path& file, std::uint64_t data_start, std::uint64_t size);
  void sort_by_name();

  std::filesystem::path path_;
  std::vector<std::filesystem::path> files_;
  std::vector<StoredTensor> tensors_;
  std::size_t finished_tensors_ = 0;
  std::size_t name_bytes_ = 0;
  ModelConfig config_;
  Quantization quantization_;
  std::vector<std::string> notes_;
  std::optional<std::string> lone_shard_;  ///< Says so if the path names one of several shards, which is read alone.
  bool is_in_gguf_ = false;
};

}  // namespace ptxgen::generator
