// The header of a safetensors file, and the index of several.
#include <algorithm>
#include <array>
#include <vector>

#include <fmt/format.h>

#include "generator/import/headers.hpp"
#include "generator/import/json_file.hpp"
#include "generator/import/name_text.hpp"

namespace ptxgen::generator {
namespace {

using nlohmann::json;

const auto kDtypes = std::to_array<StoredType>({
    {"BOOL", 1, 1},    {"U8", 1, 1},          {"I8", 1, 1},          {"U16", 1, 2},     {"I16", 1, 2},
    {"U32", 1, 4},     {"I32", 1, 4},         {"U64", 1, 8},         {"I64", 1, 8},     {"F16", 1, 2},
    {"BF16", 1, 2},    {"F32", 1, 4},         {"F64", 1, 8},         {"C64", 1, 8},     {"F8_E4M3", 1, 1},
    {"F8_E5M2", 1, 1}, {"F8_E4M3FNUZ", 1, 1}, {"F8_E5M2FNUZ", 1, 1}, {"F8_E8M0", 1, 1}, {"F6_E2M3", 4, 3},
    {"F6_E3M2", 4, 3}, {"F4", 2, 1},
});

StoredTensor read_entry(const ModelFile& file, const std::string& name, const json& entry) {
  const auto fail = [&](const std::string& message) {
    file.fail(fmt::format("the tensor {} {}", shown(name), message));
  };
  const auto has = [&](const char* key, json::value_t type) {
    return entry.contains(key) && entry[key].type() == type;
  };
  if (!has("dtype", json::value_t::string) || !has("shape", json::value_t::array) ||
      !has("data_offsets", json::value_t::array) || entry["data_offsets"].size() != 2) {
    fail(R"(needs a "dtype", a "shape" and two "data_offsets")");
  }
  const auto numbers_in = [&](const char* key) {
    const json& list = entry[key];
    if (list.size() > kMaxAxes) fail(fmt::format("has more than {} numbers in \"{}\"", kMaxAxes, key));
    if (const auto odd = std::ranges::find_if_not(list, &json::is_number_unsigned); odd != list.end()) {
      fail(fmt::format("has {} in \"{}\"; expected a whole number below 2^64", shown(odd->dump()), key));
    }
    return list.get<std::vector<std::uint64_t>>();
  };
  const std::vector<std::uint64_t> shape = numbers_in("shape"), offsets = numbers_in("data_offsets");
  const std::uint64_t begin = offsets[0], end = offsets[1];

  const auto& dtype = entry["dtype"].get_ref<const std::string&>();
  const auto known = std::ranges::find(kDtypes, dtype, &StoredType::name);
  StoredTensor tensor =
      make_tensor(file, name, known == kDtypes.end() ? StoredType{shown(dtype)} : *known, shape, begin);
  if (!tensor.type.is_known() && end >= begin) tensor.bytes = end - begin;
  if (end < begin || end - begin != tensor.bytes) {
    file.fail(fmt::format("the tensor {} takes {} bytes, but its data_offsets are {} and {}", tensor.text(),
                          tensor.bytes, begin, end));
  }
  return tensor;
}

void read_header_metadata(const json& metadata, Quantization& quantization) {
  // ComfyUI describes its formats here, or in a tensor beside each weight.
  if (metadata.contains("_quantization_metadata")) quantization.sign_of_tiles = "ComfyUI's \"_quantization_metadata\"";
}

}  // namespace

std::uint64_t read_safetensors(ModelFile& file, Quantization& quantization, const TakeTensor& take) {
  const std::uint64_t length = file.number(8);
  if (file.peek() != '{' && file.peek() != ' ') {
    file.fail("neither a GGUF nor a safetensors file; if Git LFS left a pointer here, run git lfs pull");
  }
  file.limit_header(length);
  const json header = read_json_header(file, RepeatedKeys::Refuse);
  for (const auto& [name, entry] : header.items()) {
    name == "__metadata__" ? read_header_metadata(entry, quantization) : take(read_entry(file, name, entry));
  }
  return file.position();
}

WeightMap read_weight_map(const std::filesystem::path& index) {
  const json root = read_json_file(index, RepeatedKeys::KeepLast);
  const auto members = root.find("weight_map");
  if (members == root.end() || !members->is_object() || members->empty()) {
    fail_in(index, "no \"weight_map\" names any tensor, so this is no index of safetensors files");
  }
  if (members->size() > kMaxTensors) fail_in(index, fmt::format("more than the limit of {} tensors", kMaxTensors));
  WeightMap map;
  for (const auto& [tensor, value] : members->items()) {
    const std::string shard = value.is_string() ? value.get<std::string>() : "";
    if (is_among(shard, {"", ".", ".."}) || shard.find_first_of("/\0", 0, 2) != std::string::npos) {
      fail_in(index,
              fmt::format("the shard {} of {} is not the name of a file in this folder", shown(shard), shown(tensor)));
    }
    map[shard].push_back(tensor);
  }
  return map;
}

}  // namespace ptxgen::generator
