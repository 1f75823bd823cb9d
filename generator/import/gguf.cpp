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

#include <fmt/format.h>

#include "generator/import/headers.hpp"
#include "generator/import/name_text.hpp"
#include "generator/spec/json_document.hpp"
#include "runtime/model/weight_format.hpp"

namespace ptxgen::generator {
namespace {

constexpr std::string_view kMagic = "GGUF";

struct NumberedType {
  std::uint64_t number;
  StoredType type;
};

// Those without a kernel are here so that their sizes can be checked.
constexpr auto kTypes = std::to_array<NumberedType>({
    {0, {"F32", 1, 4}},         {1, {"F16", 1, 2}},         {2, {"Q4_0", 32, 18}},      {3, {"Q4_1", 32, 20}},
    {6, {"Q5_0", 32, 22}},      {7, {"Q5_1", 32, 24}},      {8, {"Q8_0", 32, 34}},      {9, {"Q8_1", 32, 36}},
    {10, {"Q2_K", 256, 84}},    {11, {"Q3_K", 256, 110}},   {12, {"Q4_K", 256, 144}},   {13, {"Q5_K", 256, 176}},
    {14, {"Q6_K", 256, 210}},   {15, {"Q8_K", 256, 292}},   {16, {"IQ2_XXS", 256, 66}}, {17, {"IQ2_XS", 256, 74}},
    {18, {"IQ3_XXS", 256, 98}}, {19, {"IQ1_S", 256, 50}},   {20, {"IQ4_NL", 32, 18}},   {21, {"IQ3_S", 256, 110}},
    {22, {"IQ2_S", 256, 82}},   {23, {"IQ4_XS", 256, 136}}, {24, {"I8", 1, 1}},         {25, {"I16", 1, 2}},
    {26, {"I32", 1, 4}},        {27, {"I64", 1, 8}},        {28, {"F64", 1, 8}},        {29, {"IQ1_M", 256, 56}},
    {30, {"BF16", 1, 2}},       {34, {"TQ1_0", 256, 54}},   {35, {"TQ2_0", 256, 66}},   {39, {"MXFP4", 32, 17}},
    {40, {"NVFP4", 64, 36}},    {41, {"Q1_0", 128, 18}},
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

void skip_values(ModelFile& file, ValueType type, std::uint64_t count, int depth) {
  if (depth > kMaxNesting) file.fail_here(fmt::format("arrays are nested more than {} levels deep", kMaxNesting));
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

/// Gives the alignment of the tensors' data.
std::uint64_t read_metadata(ModelFile& file, std::uint64_t keys, GgufHeader& header, ModelConfig& config) {
  std::int64_t alignment = 32;
  const auto setting_of = [&](std::string_view key) -> std::int64_t* {
    if (key == "general.alignment") return &alignment;
    if (key == "split.no") return &header.part;
    if (key == "split.count") return &header.parts;
    if (key == "split.tensors.count") return &header.tensors_in_all_parts;
    // The others begin with the architecture's name.
    key.remove_prefix(key.find('.') + 1);
    if (key == "expert_count") return &config.experts;
    if (key == "expert_used_count") return &config.top_k;
    if (key == "attention.head_count") return &config.heads;
    return key == "attention.head_count_kv" ? &config.key_value_heads : nullptr;
  };
  for (; keys > 0; --keys) {
    const std::string key = read_name(file);
    if (key.empty()) file.fail_here("a key of the metadata has no name; the file is damaged");
    const ValueType type = read_value_type(file);
    if (std::int64_t* const setting = is_integer(type) ? setting_of(key) : nullptr) {
      const std::uint64_t value = file.number(bytes_of(type));
      if (value > model::kMaxLinearSize) file.fail(fmt::format("{} is negative or above 2^31 - 1", shown(key)));
      *setting = static_cast<std::int64_t>(value);
    } else {
      skip_values(file, type, 1, 0);
    }
  }
  if (!std::has_single_bit(static_cast<std::uint64_t>(alignment))) {
    file.fail(fmt::format("general.alignment is {}, which is not a power of two", alignment));
  }
  return alignment;
}

StoredTensor read_tensor(ModelFile& file, std::uint64_t alignment) {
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
  if (known == kTypes.end()) fail(fmt::format("has the unknown type {}; the file is damaged, or too new", number));

  const std::uint64_t offset = file.number(8);
  if (offset % alignment != 0) fail(fmt::format("has the offset {}, which is no multiple of {}", offset, alignment));
  if (rank > 0 && shape[rank - 1] % known->type.block_values != 0) {
    fail(fmt::format("has rows of {} values, which fill no whole blocks of {}", shape[rank - 1], known->type.name));
  }
  return make_tensor(file, name, known->type, std::span{shape}.first(rank), offset);
}

}  // namespace

bool is_gguf(const ModelFile& file) {
  std::array<std::uint8_t, kMagic.size()> start{};
  if (file.size() >= start.size()) file.read_at(0, start);
  return view_text(start) == kMagic;
}

GgufHeader read_gguf(ModelFile& file, ModelConfig& config, const TakeTensor& take) {
  constexpr std::uint64_t kLeastKeyBytes = 14, kLeastTensorBytes = 24;
  if (!is_gguf(file)) file.fail("does not begin with \"GGUF\"; it is of another format, or its download failed");
  file.skip(kMagic.size());
  if (const std::uint64_t version = file.number(4); version != 2 && version != 3) {
    file.fail(version >> 24 == 3 ? "this GGUF file is big-endian; convert it to little-endian"
                                 : fmt::format("GGUF version {} is unknown; the valid values are 2, 3", version));
  }
  const std::uint64_t tensors = file.number(8);
  const std::uint64_t keys = file.number(8);
  file.require(tensors, kLeastTensorBytes, "tensors");
  file.require(keys, kLeastKeyBytes, "keys");

  GgufHeader header;
  const std::uint64_t alignment = read_metadata(file, keys, header, config);
  for (std::uint64_t i = 0; i < tensors; ++i) take(read_tensor(file, alignment));
  header.data_start = (file.position() + alignment - 1) / alignment * alignment;
  return header;
}

}  // namespace ptxgen::generator
