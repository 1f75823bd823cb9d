// The readers of each kind of file. They throw InputError.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>

#include "generator/import/checkpoint.hpp"
#include "generator/import/model_file.hpp"

namespace ptxgen::generator {

/// Its `offset` counts from the start of the file's data, and may still lie.
using TakeTensor = std::function<void(StoredTensor)>;

/// Refuses a shape, given outermost first, whose bytes overflow or fill no whole blocks.
StoredTensor make_tensor(const ModelFile& file, std::string_view name, const StoredType& type,
                         std::span<const std::uint64_t> shape, std::uint64_t offset);

struct GgufHeader {
  std::uint64_t data_start = 0;
  std::int64_t part = 0;   ///< From 0.
  std::int64_t parts = 0;  ///< At most 1 unless the model is split.
  std::int64_t tensors_in_all_parts = 0;
};

bool is_gguf(const ModelFile& file);
GgufHeader read_gguf(ModelFile& file, ModelConfig& config, const TakeTensor& take);

/// Gives the start of the data.
std::uint64_t read_safetensors(ModelFile& file, const TakeTensor& take);

/// Each shard is the name of a file in the index's own folder.
void read_weight_map(const std::filesystem::path& index,
                     const std::function<void(const std::string& tensor, const std::string& shard)>& take);

ModelConfig read_config(const std::filesystem::path& path);

}  // namespace ptxgen::generator
