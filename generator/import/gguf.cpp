// A GGUF header, of version 2 or 3:
//
//   "GGUF", u32 version, u64 tensors, u64 keys
//   for each key:     string, u32 type, value
//   for each tensor:  string, u32 rank, u64 sizes (innermost first), u32 type, u64 offset
//
// A string is a u64 length and its bytes, and an array is a u32 type, a u64 count and its values.
#include <algorithm>
#include <array>
#include <bit>
#include <set>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "generator/import/headers.hpp"
#include "generator/import/name_text.hpp"
#include "runtime/model/weight_format.hpp"

namespace ptxgen::generator {
namespace {

constexpr std::string_view kGgufMagic = "GGUF";

struct NumberedType {
  std::uint64_t number;
  StoredType type;
};

// Those without a kernel are here so that their sizes can be checked.
const auto kTypes = std::to_array<NumberedType>({
    {0, {"F32", 1, 4}},         {1, {"F16", 1, 2}},         {2, {"Q4_0", 32, 18}},      {3, {"Q4_1", 32, 20}},
    {6, {"Q5_0", 32, 22}},      {7, {"Q5_1", 32, 24}},      {8, {"Q8_0", 32, 34}},      {9, {"Q8_1", 32, 36}},
    {10, {"Q2_K", 256, 84}},    {11, {"Q3_K", 256, 110}},   {12, {"Q4_K", 256, 144}},   {13, {"Q5_K", 256, 176}},
    {14, {"Q6_K", 256, 210}},   {15, {"Q8_K", 256, 292}},   {16, {"IQ2_XXS", 256, 66}}, {17, {"IQ2_XS", 256, 74}},
    {18, {"IQ3_XXS", 256, 98}}, {19, {"IQ1_S", 256, 50}},   {20, {"IQ4_NL", 32, 18}},   {21, {"IQ3_S", 256, 110}},
    {22, {"IQ2_S", 256, 82}},   {23, {"IQ4_XS", 256, 136}}, {24, {"I8", 1, 1}},         {25, {"I16", 1, 2}},
    {26, {"I32", 1, 4}},        {27, {"I64", 1, 8}},        {28, {"F64", 1, 8}},        {29, {"IQ1_M", 256, 56}},
    {30, {"BF16", 1, 2}},       {34, {"TQ1_0", 256, 54}},   {35, {"TQ2_0", 256, 66}},   {39, {"MXFP4", 32, 17}},
    {40, {"NVFP4", 64, 36}},    {41, {"Q1_0", 128, 18}},    {42, {"Q2_0", 64, 18}},     {43, {"F8_E4M3", 1, 1}},
});

enum class ValueType : std::uint8_t { U8, I8, U16, I16, U32, I32, F32, Bool, String, Array, U64, I64, F64 };

/// In the order of ValueType. A string or an array takes at least this much.
constexpr std::array kValueBytes{1, 1, 2, 2, 4, 4, 4, 1, 8, 12, 8, 8, 8};

int bytes_of(ValueType type) { return kValueBytes[static_cast<std::size_t>(type)]; }

bool is_integer(ValueType type) { return type <= ValueType::I32 || type == ValueType::U64 || type == ValueType::I64; }

ValueType read_value_type(ModelFile& file) {
  const std::uint64_t number = file.number(4);
  if (number >= kValueBytes.size()) file.fail_here(fmt::format("{} is no type of GGUF's metadata", number));
  return static_cast<ValueType>(number);
}

std::string read_name(ModelFile& file) {
  const std::uint64_t length = file.number(8);
  if (length > kMaxNameBytes) {
    file.fail_here(fmt::format("a name of {} bytes is above the limit of {}", length, kMaxNameBytes));
  }
  std::string name;
  while (name.size() < length) name += file.get();
  return name;
}

void skip_values(ModelFile& file, ValueType type, std::uint64_t count, std::size_t depth) {
  if (depth > kMaxHeaderNesting)
    file.fail_here(fmt::format("arrays are nested more than {} levels deep", kMaxHeaderNesting));
  file.require(count, bytes_of(type), "values");
  if (type == ValueType::String) {
    for (; count > 0; --count) file.skip(file.number(8));
  } else if (type == ValueType::Array) {
    for (; count > 0; --count) {
      const ValueType item = read_value_type(file);
      skip_values(file, item, file.number(8), depth + 1);
    }
  } else {
    file.skip(count * bytes_of(type));
  }
}

/// An integer, or a short list of them. Any other value is skipped, and gives none.
std::vector<std::uint64_t> read_integers(ModelFile& file, ValueType type) {
  std::uint64_t count = 1;
  const bool is_list = type == ValueType::Array;
  if (is_list) {
    type = read_value_type(file);
    count = file.number(8);
  }
  if (!is_integer(type) || count > Setting::kMaxNumbers) {
    skip_values(file, type, count, is_list ? 1 : 0);
    return {};
  }
  std::vector<std::uint64_t> integers(count);
  for (std::uint64_t& integer : integers) integer = file.number(bytes_of(type));
  return integers;
}

/// A file names no activation. Its architecture stands for one, as llama.cpp's code has it.
std::string_view activation_of(std::string_view architecture) {
  if (is_among(architecture, {"gemma", "gemma2", "gemma3"})) return "gelu_pytorch_tanh";
  const bool is_silu = is_among(architecture, {"llama", "qwen2", "qwen2moe", "qwen3", "qwen3moe", "mistral3", "granite",
                                               "olmo2", "smollm3", "deepseek2"});
  return is_silu ? "silu" : "";
}

/// Keys are like llama.expert_count, clip.vision.embedding_length and comfy.gguf.orig_shape.TENSOR.
void keep_setting(const ModelFile& file, std::string_view key, std::vector<std::uint64_t> integers,
                  GgufMetadata& metadata) {
  constexpr std::string_view kShapeOf = ".orig_shape.";
  constexpr std::size_t kMaxKeptBytes = 256 << 20, kBytesOfEntry = 200;
  metadata.kept_bytes += kBytesOfEntry + key.size() + integers.size() * sizeof integers[0];
  if (metadata.kept_bytes > kMaxKeptBytes) {
    file.fail(fmt::format("its numeric metadata would take more than the limit of {} MiB", kMaxKeptBytes >> 20));
  }
  if (const std::size_t at = key.find(kShapeOf); at != std::string_view::npos) {
    metadata.true_shapes[std::string{key.substr(at + kShapeOf.size())}] = std::move(integers);
    return;
  }
  if (const std::string_view activation = activation_of(key.substr(0, key.find('.'))); !activation.empty())
    metadata.settings[{}]["hidden_act"] = {.text = std::string{activation}};
  key.remove_prefix(key.find('.') + 1);
  TowerPath path;
  if (const std::string_view tower = key.substr(0, key.find('.')); is_among(tower, {"vision", "audio"})) {
    path.emplace_back(tower);
    key.remove_prefix(key.find('.') + 1);
  }
  if (is_tower_setting(key))
    metadata.settings[path][std::string{key}] = {.numbers = {integers.begin(), integers.end()}};
}

/// Gives the alignment of the tensors' data.
std::uint64_t read_metadata(ModelFile& file, std::uint64_t keys, GgufHeader& header, GgufMetadata& metadata) {
  std::int64_t alignment = 32;
  const auto field_of = [&](std::string_view key) -> std::int64_t* {
    if (key == "general.alignment") return &alignment;
    if (key == "split.no") return &header.part;
    if (key == "split.count") return &header.parts;
    return key == "split.tensors.count" ? &header.tensors_in_all_parts : nullptr;
  };
  for (; keys > 0; --keys) {
    const std::string key = read_name(file);
    if (key.empty()) file.fail_here("a key of the metadata has no name; the file is damaged");
    std::vector<std::uint64_t> integers = read_integers(file, read_value_type(file));
    if (integers.empty()) continue;
    if (std::int64_t* const field = field_of(key)) {
      if (integers[0] > model::kMaxLinearSize) file.fail(fmt::format("{} is negative or above 2^31 - 1", shown(key)));
      *field = static_cast<std::int64_t>(integers[0]);
    } else {
      keep_setting(file, key, std::move(integers), metadata);
    }
  }
  if (!std::has_single_bit(static_cast<std::uint64_t>(alignment))) {
    file.fail(fmt::format("general.alignment is {}, which is not a power of two", alignment));
  }
  return alignment;
}

StoredTensor read_tensor(ModelFile& file, std::uint64_t alignment, const GgufMetadata& metadata) {
  const std::string name = read_name(file);
  const auto fail = [&](const std::string& message) {
    file.fail(fmt::format("the tensor {} {}", shown(name), message));
  };

  std::array<std::uint64_t, 4> shape{};
  const std::uint64_t rank = file.number(4);
  if (rank > shape.size()) fail(fmt::format("has {} axes, but GGUF allows {}", rank, shape.size()));
  for (std::uint64_t axis = rank; axis-- > 0;) shape[axis] = file.number(8);

  const std::uint64_t number = file.number(4);
  const auto known = std::ranges::find(kTypes, number, &NumberedType::number);
  const StoredType type = known == kTypes.end() ? StoredType{fmt::format("type {}", number)} : known->type;

  const std::uint64_t offset = file.number(8);
  if (offset % alignment != 0) fail(fmt::format("has the offset {}, which is no multiple of {}", offset, alignment));
  if (rank > 0 && shape[rank - 1] % type.block_values != 0) {
    fail(fmt::format("has rows of {} values, which fill no whole blocks of {}", shape[rank - 1], type.name));
  }
  StoredTensor stored = make_tensor(file, name, type, std::span{shape}.first(rank), offset);
  const auto true_shape = metadata.true_shapes.find(name);
  if (true_shape == metadata.true_shapes.end()) return stored;
  if (true_shape->second.size() > kMaxAxes) fail(fmt::format("has more than {} axes in the metadata", kMaxAxes));
  StoredTensor reshaped = make_tensor(file, name, type, true_shape->second, offset);
  if (reshaped.bytes != stored.bytes) {
    file.fail(fmt::format("the tensor {} cannot have the shape [{}] that the metadata gives it", stored.text(),
                          fmt::join(reshaped.shape, ", ")));
  }
  return reshaped;
}

}  // namespace

bool is_gguf(const ModelFile& file) {
  std::array<std::uint8_t, kGgufMagic.size()> start{};
  if (file.size() >= start.size()) file.read_at(0, start);
  return view_text(start) == kGgufMagic;
}

GgufHeader read_gguf(ModelFile& file, GgufMetadata& metadata, const TakeTensor& take) {
  constexpr std::uint64_t kLeastKeyBytes = 14, kLeastTensorBytes = 24;
  if (!is_gguf(file)) file.fail("does not begin with \"GGUF\"; it is of another format, or its download failed");
  file.skip(kGgufMagic.size());
  if (const std::uint64_t version = file.number(4); version != 2 && version != 3) {
    file.fail(version >> 24 == 3 ? "this GGUF file is big-endian; convert it to little-endian"
                                 : fmt::format("GGUF version {} is unknown; the valid values are 2, 3", version));
  }
  const std::uint64_t tensors = file.number(8);
  const std::uint64_t keys = file.number(8);
  file.require(tensors, kLeastTensorBytes, "tensors");
  file.require(keys, kLeastKeyBytes, "keys");

  GgufHeader header;
  const std::uint64_t alignment = read_metadata(file, keys, header, metadata);
  if (tensors > kMaxTensors) file.fail(fmt::format("more than the limit of {} tensors", kMaxTensors));
  std::vector<StoredTensor> of_unknown_size;
  std::set<std::uint64_t> starts;
  for (std::uint64_t i = 0; i < tensors; ++i) {
    StoredTensor tensor = read_tensor(file, alignment, metadata);
    starts.insert(tensor.offset);
    tensor.type.is_known() ? take(std::move(tensor)) : of_unknown_size.push_back(std::move(tensor));
  }
  header.data_start = (file.position() + alignment - 1) / alignment * alignment;

  // A tensor of an unknown type is taken to reach up to the next, or to the end of the file.
  starts.insert(file.size() - std::min(file.size(), header.data_start));
  for (StoredTensor& tensor : of_unknown_size) {
    const auto next = starts.upper_bound(tensor.offset);
    tensor.bytes = next == starts.end() ? 1 : *next - tensor.offset;
    take(std::move(tensor));
  }
  return header;
}

}  // namespace ptxgen::generator
