// The readers of each kind of file. They throw InputError.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "generator/import/config.hpp"
#include "generator/import/model_file.hpp"
#include "generator/import/stored_tensor.hpp"

namespace ptxgen::generator {

inline constexpr std::size_t kMaxTensors = 400'000;
inline constexpr std::size_t kMaxAxes = 64;

/// Its `offset` counts from the start of the file's data, and is not yet checked against the file's size.
using TakeTensor = std::function<void(StoredTensor)>;

struct GgufHeader {
  std::uint64_t data_start = 0;
  std::int64_t part = 0;   ///< From 0.
  std::int64_t parts = 0;  ///< At most 1 unless the model is split.
  std::int64_t tensors_in_all_parts = 0;
};

/// What is kept of the metadata of all parts.
struct GgufMetadata {
  TowerSettings settings;
  /// By tensor. A converter may store a weight in another shape, so that its rows fill whole blocks.
  std::map<std::string, std::vector<std::uint64_t>> true_shapes;
  std::size_t kept_bytes = 0;
};

bool is_gguf(const ModelFile& file);
GgufHeader read_gguf(ModelFile& file, GgufMetadata& metadata, const TakeTensor& take);

/// Gives the start of the data.
std::uint64_t read_safetensors(ModelFile& file, Quantization& quantization, const TakeTensor& take);

/// From each shard, which is the name of a file in the index's own folder, to its tensors.
using WeightMap = std::map<std::string, std::vector<std::string>>;
WeightMap read_weight_map(const std::filesystem::path& index);

ModelConfig read_config(const std::filesystem::path& path, Quantization& quantization);

/// A quantiser's own file beside the config.
void read_quantization(const std::filesystem::path& path, Quantization& quantization);

}  // namespace ptxgen::generator
