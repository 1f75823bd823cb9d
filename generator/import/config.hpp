// What a model's config.json, or its GGUF metadata, says of its linears. Keys are known by their words, since every
// maker spells them in another way.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace ptxgen::generator {

/// A value as its file has it.
struct Setting {
  static constexpr std::size_t kMaxNumbers = 4096;  ///< A longer list is not one of layers.

  std::vector<double> numbers;  ///< One, or a list with one for each layer.
  std::string text;             ///< A string, "true" or "false".
};

/// Leads to a nested config: {"thinker", "vision"}.
using TowerPath = std::vector<std::string>;
using TowerSettings = std::map<TowerPath, std::map<std::string, Setting>>;

/// Whether a key, in lower case, says anything of a tower's linears.
bool is_tower_setting(std::string_view key);

/// "vision" or "audio" if this word of a config or of a tensor's name stands for such a tower, or else nothing.
std::string_view modality_of(std::string_view word);

/// The positive numbers that all keys of one meaning give.
struct Counts {
  std::set<std::vector<std::int64_t>> lists;

  /// Those that may hold in the layer of this number.
  std::set<std::int64_t> in(std::optional<std::int64_t> layer = std::nullopt) const;

  /// The only one there, or else 0.
  std::int64_t settled(std::optional<std::int64_t> layer = std::nullopt) const;
};

/// A part of a model with sizes of its own, such as the text decoder or a vision encoder.
struct Tower {
  Counts hidden_sizes;
  Counts mlp_widths;
  Counts experts;
  Counts top_k;
  Counts output_groups;
  Counts heads;
  Counts key_heads;
  Counts head_sizes;
  Counts unrotated_sizes;         ///< In latent attention, the part of a head that RoPE leaves alone.
  bool states_head_size = false;  ///< If not, the usual heads share out the hidden size.
  bool may_tie_embedding = true;
  std::optional<float> swiglu_limit;  ///< If all gates have the same. 0 stands for none.
  std::string other_gate;             ///< The setting that shows its gates not to be SwiGLU, if any.
  /// What its settings make of a gate: a spec's word for each activation, or "" for anything that those do not cover.
  std::set<std::string_view> gates;

  /// Empty unless the settings name one formula, and change nothing in it.
  std::string_view plain_gate() const { return gates.size() == 1 ? *gates.begin() : ""; }
};

using ScaleBlock = std::array<std::int64_t, 2>;

struct Quantization {
  std::map<std::string, std::set<std::string>> traits;  ///< Those that tell formats apart, such as quant_method.
  std::set<ScaleBlock> blocks;
  std::set<std::int64_t> groups;  ///< The columns that share a scale of integer weights, or kWholeAxis.
  std::string sign_of_tiles;      ///< The setting that shows that scales may not lie in rows, if any.

  bool has(const std::string& key, const std::string& value) const;

  /// Whether that is its quant_method. The first releases of two quantisers stated none, and are known by their keys.
  bool is_by(std::string_view method) const;

  /// For people: bits "4", quant_method "awq".
  std::string text() const;
};

class ModelConfig {
 public:
  ModelConfig() = default;

  /// Throws InputError, which blames `file`, for a setting that cannot be right.
  ModelConfig(const TowerSettings& settings, const std::filesystem::path& file);

  /// One that states nothing if the config has none for this tensor.
  const Tower& tower_of(std::string_view tensor) const;

  /// In any tower.
  bool is_hidden_size(std::int64_t size) const { return hidden_sizes_.contains(size); }

 private:
  std::map<TowerPath, Tower> towers_;
  std::set<std::int64_t> hidden_sizes_;
};

}  // namespace ptxgen::generator
