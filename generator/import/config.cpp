// The settings in a checkpoint's config.json that shape its linears.
#include <cmath>
#include <vector>

#include <fmt/format.h>

#include "generator/import/headers.hpp"
#include "generator/import/json_stream.hpp"
#include "runtime/model/weight_format.hpp"

namespace ptxgen::generator {
namespace {

class ConfigReader {
 public:
  ConfigReader(const ModelFile& file, ModelConfig& config) : file_(file), config_(config) {}

  void read_member(JsonStream& json, const std::string& key) {
    if (json.next() == 'n') return json.skip();
    if (key == "text_config" || key == "quantization_config") {
      json.object([&](const std::string& inner) { read_member(json, inner); });
    } else if (key == "weight_block_size") {
      read_block(json, key);
    } else if (key == "swiglu_limit") {
      const double limit = json.number();
      if (std::isnan(limit) || limit < 0 || limit >= 0x1p127)
        file_.fail("\"swiglu_limit\" must be finite, and not negative");
      config_.swiglu_limit = static_cast<float>(limit);
    } else if (key == "tie_word_embeddings") {
      config_.may_tie_embedding = json.boolean();
    } else if (std::int64_t* const setting = count_of(key); setting && json.next() != '[') {
      *setting = read_count(json, key);
    } else {
      json.skip();
    }
  }

 private:
  /// DeepSeek's and OpenAI's own code have other names than Transformers.
  std::int64_t* count_of(std::string_view key) {
    if (key == "n_routed_experts" || key == "num_local_experts" || key == "num_experts") return &config_.experts;
    if (key == "num_experts_per_tok" || key == "experts_per_token" || key == "n_activated_experts")
      return &config_.top_k;
    if (key == "num_attention_heads" || key == "n_heads") return &config_.heads;
    if (key == "num_key_value_heads") return &config_.key_value_heads;
    return key == "o_groups" ? &config_.output_groups : nullptr;
  }

  std::int64_t read_count(JsonStream& json, std::string_view key) const {
    const double count = json.number();
    if (count < 0 || count > model::kMaxLinearSize || count != std::floor(count)) {
      file_.fail(fmt::format("\"{}\" has {}; expected a whole number from 0 to 2^31 - 1", key, count));
    }
    return static_cast<std::int64_t>(count);
  }

  void read_block(JsonStream& json, std::string_view key) {
    std::vector<std::int64_t> sizes;
    const auto fail = [&] { file_.fail(fmt::format("\"{}\" must be two positive sizes", key)); };
    json.list([&] {
      sizes.push_back(read_count(json, key));
      if (sizes.size() > 2 || sizes.back() == 0) fail();
    });
    if (sizes.size() < 2) fail();
    config_.weight_block = {sizes[0], sizes[1]};
  }

  const ModelFile& file_;
  ModelConfig& config_;
};

}  // namespace

ModelConfig read_config(const std::filesystem::path& path) {
  ModelFile file{path};
  file.limit_header(file.size());
  ModelConfig config;
  ConfigReader reader{file, config};
  JsonStream::read(file, [&](JsonStream& json, const std::string& key) { reader.read_member(json, key); });
  return config;
}

}  // namespace ptxgen::generator
