// What a model's headers say: its tensors, where their bytes lie, and the settings that shape its linears.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ptxgen::generator {

/// A type as the file's format names it: "Q4_K", "F8_E4M3".
struct StoredType {
  std::string_view name;
  std::int64_t block_values = 1;
  std::int64_t block_bytes = 1;
};

struct StoredTensor {
  static constexpr int kKeptAxes = 4;  ///< No weight has more.

  std::string name;  ///< UTF-8.
  const StoredType* type = nullptr;
  int file = 0;
  int rank = 0;
  std::array<std::int64_t, kKeptAxes> shape{};  ///< Outermost first.
  std::uint64_t offset = 0;                     ///< In the file, which holds all of the tensor.
  std::uint64_t bytes = 0;

  /// For people: "blk.0.attn_q.weight" (Q4_K [4096, 4096]).
  std::string text() const;
};

/// From config.json or GGUF's metadata. A count is 0 if neither gives it.
struct ModelConfig {
  std::int64_t experts = 0;
  std::int64_t top_k = 0;
  std::int64_t output_groups = 0;
  std::int64_t heads = 0;
  std::int64_t key_value_heads = 0;
  std::array<std::int64_t, 2> weight_block{};
  std::optional<float> swiglu_limit;
  bool may_tie_embedding = true;
};

class Checkpoint {
 public:
  /// From a GGUF file or any part of a split one, a safetensors file or index, or a folder. Throws InputError.
  explicit Checkpoint(std::filesystem::path path);
  Checkpoint(const Checkpoint&) = delete;
  Checkpoint& operator=(const Checkpoint&) = delete;

  const ModelConfig& config() const { return config_; }
  bool is_in_gguf() const { return is_in_gguf_; }

  /// In natural order of their names, which are unique.
  const std::deque<StoredTensor>& tensors() const { return tensors_; }
  const StoredTensor* find(std::string_view name) const;

  /// Every file that was read. A tensor's `file` is an index.
  const std::vector<std::filesystem::path>& files() const { return files_; }

  /// Blames the model as a whole.
  [[noreturn]] void fail(std::string_view message) const;

  /// For what the model lacks, which may only be in a shard that was not read.
  [[noreturn]] void fail_missing(std::string_view message) const;

  /// Words for the user if the path names one of several safetensors shards, which is read alone.
  const std::optional<std::string>& lone_shard() const { return lone_shard_; }

 private:
  void read_folder();
  void read_gguf_parts(const std::filesystem::path& part);
  void read_shards(std::span<const std::filesystem::path> shards);
  void read_index(const std::filesystem::path& index);
  void add(StoredTensor tensor);
  void finish_file(const std::filesystem::path& file, std::uint64_t data_start, std::uint64_t size);
  void sort_by_name();

  std::filesystem::path path_;
  std::vector<std::filesystem::path> files_;
  std::deque<StoredTensor> tensors_;  ///< A vector would need three times the memory as it grows.
  std::size_t finished_tensors_ = 0;
  std::size_t name_bytes_ = 0;
  ModelConfig config_;
  std::optional<std::string> lone_shard_;
  bool is_in_gguf_ = false;
};

}  // namespace ptxgen::generator
