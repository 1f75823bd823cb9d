// Sorts the members of a config.json into the settings of its towers and those of its quantisation.
#include <algorithm>
#include <sstream>

#include <fmt/format.h>

#include "generator/import/headers.hpp"
#include "generator/import/json_file.hpp"
#include "generator/import/name_text.hpp"
#include "generator/text.hpp"
#include "runtime/model/weight_format.hpp"

namespace ptxgen::generator {
namespace {

using nlohmann::json;

Setting setting_of(const json& value) {
  if (value.is_number()) return {.numbers = {value.get<double>()}};
  if (value.is_string()) return {.text = value.get<std::string>()};
  if (value.is_boolean()) return {.text = value.dump()};
  const bool is_short_list = value.is_array() && value.size() <= Setting::kMaxNumbers;
  if (!is_short_list || !std::ranges::all_of(value, &json::is_number)) return {};
  return {.numbers = value.get<std::vector<double>>()};
}

bool is_size(const json& value) {
  return value.is_number() && value >= 1 && value <= model::kMaxLinearSize && value == value.get<std::int64_t>();
}

class QuantizationReader {
 public:
  QuantizationReader(const std::filesystem::path& file, Quantization& quantization)
      : file_(file), quantization_(quantization) {}

  void read(const json& object) {
    for (const auto& [key, value] : object.items()) {
      if (value.is_null()) continue;
      if (value.is_object()) {
        if (!contains_any(key, {"input", "output", "activation", "kv_cache"})) read(value);
      } else if (key == "weight_block_size" || key == "block_structure") {
        read_block(key, value);
      } else if (contains_any(key, {"swizzl", "shuffl"}) && value == true) {
        quantization_.sign_of_tiles = shown(key);
      } else if (key == "group_size" || key == "q_group_size") {
        if (value == -1 || is_size(value)) add_group(value == -1 ? model::kWholeAxis : value.get<std::int64_t>());
      } else if (is_trait(key) && value.is_primitive()) {
        add_trait(key, value.is_string() ? lower_case(value.get<std::string>()) : value.dump());
      }
    }
    // compressed-tensors' names for blocks of one row.
    if (object.value("strategy", json{}) == "channel") add_group(model::kWholeAxis);
    if (object.value("strategy", json{}) == "group" && is_size(object.value("group_size", json{}))) {
      add_block({1, object["group_size"].get<std::int64_t>()});
    }
  }

  void read_block(const std::string& key, const json& value) {
    const json sides = value.is_string() ? sides_in(value.get_ref<const std::string&>()) : value;
    if (!sides.is_array() || sides.size() != 2 || !std::ranges::all_of(sides, is_size)) {
      fail_in(file_, fmt::format("\"{}\" must be two positive sizes", key));
    }
    add_block(sides.get<ScaleBlock>());
  }

 private:
  static bool is_trait(std::string_view key) {
    return is_among(key, {"quant_method", "quant_algo", "format", "checkpoint_format", "version", "mode", "bits",
                          "w_bit", "num_bits", "strategy", "symmetric", "zero_point", "desc_act", "static_groups",
                          "actorder", "is_marlin_format"});
  }

  /// Older files have "128x128".
  static json sides_in(const std::string& text) {
    ScaleBlock sides{};
    char cross = 0;
    std::istringstream{text} >> sides[0] >> cross >> sides[1];
    return sides;
  }

  void add_trait(const std::string& key, std::string value) {
    constexpr std::size_t kMostValues = 8;  // They are printed with each weight that is left out.
    std::set<std::string>& values = quantization_.traits[key];
    if (values.size() < kMostValues) values.insert(std::move(value));
  }

  void add_block(ScaleBlock block) {
    quantization_.blocks.insert(block);
    if (quantization_.blocks.size() > kMaxBlocks) {
      fail_in(file_, fmt::format("more than the limit of {} sizes of block", kMaxBlocks));
    }
  }

  void add_group(std::int64_t columns) {
    quantization_.groups.insert(columns);
    if (quantization_.groups.size() > kMaxBlocks) {
      fail_in(file_, fmt::format("more than the limit of {} sizes of group", kMaxBlocks));
    }
  }

  static constexpr std::size_t kMaxBlocks = 32;

  const std::filesystem::path& file_;
  Quantization& quantization_;
};

class ConfigReader {
 public:
  ConfigReader(const std::filesystem::path& file, Quantization& quantization) : quantization_(file, quantization) {}

  /// `group` is "moe." for the members of an object of that name, which belong to the tower around it.
  void read(const json& object, const TowerPath& path, const std::string& group) {
    for (const auto& [name, value] : object.items()) {
      if (value.is_object() || value.is_null()) continue;
      if (name == "weight_block_size") quantization_.read_block(name, value);
      if (const std::string key = group + lower_case(name); is_tower_setting(key)) {
        settings_[path][key] = setting_of(value);
      }
    }
    // After those, so that a text_config overrides the settings around it.
    for (const auto& [name, value] : object.items()) {
      if (value.is_object() && name.size() <= kLongestName) read_nested(lower_case(name), value, path);
    }
  }

  const TowerSettings& settings() const { return settings_; }

 private:
  /// A longer key names a tensor or a label, not a config.
  static constexpr std::size_t kLongestName = 48;

  void read_nested(const std::string& name, const json& object, TowerPath path) {
    if (contains_any(name, {"quant", "compression"})) return quantization_.read(object);
    const std::string_view stem = without_ending(name, {"_config", "_cfg", "_args"});
    if (is_among(stem, {"text", "llm", "language", "language_model", "lm", "model"})) return read(object, path, "");
    const std::string_view modality = modality_of(stem);
    if (modality.empty() && contains_any(stem, {"attn", "attention", "ffn", "mlp", "moe", "expert", "router"})) {
      return read(object, path, fmt::format("{}.", stem));
    }
    path.emplace_back(modality.empty() ? stem : modality);
    if (path.size() <= kDeepestTower) read(object, path, "");
  }

  static constexpr std::size_t kDeepestTower = 4;

  QuantizationReader quantization_;
  TowerSettings settings_;
};

}  // namespace

ModelConfig read_config(const std::filesystem::path& path, Quantization& quantization) {
  ConfigReader reader{path, quantization};
  reader.read(read_json_file(path, RepeatedKeys::KeepLast), {}, "");
  return {reader.settings(), path};
}

void read_quantization(const std::filesystem::path& path, Quantization& quantization) {
  QuantizationReader{path, quantization}.read(read_json_file(path, RepeatedKeys::KeepLast));
}

}  // namespace ptxgen::generator
