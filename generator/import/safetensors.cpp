// The header of a safetensors file, and the index of several.
#include <algorithm>
#include <array>
#include <vector>

#include <fmt/format.h>

#include "generator/import/headers.hpp"
#include "generator/import/json_stream.hpp"
#include "generator/import/name_text.hpp"

namespace ptxgen::generator {
namespace {

constexpr auto kTypes = std::to_array<StoredType>({
    {"BOOL", 1, 1},    {"U8", 1, 1},          {"I8", 1, 1},          {"U16", 1, 2},     {"I16", 1, 2},
    {"U32", 1, 4},     {"I32", 1, 4},         {"U64", 1, 8},         {"I64", 1, 8},     {"F16", 1, 2},
    {"BF16", 1, 2},    {"F32", 1, 4},         {"F64", 1, 8},         {"C64", 1, 8},     {"F8_E4M3", 1, 1},
    {"F8_E5M2", 1, 1}, {"F8_E4M3FNUZ", 1, 1}, {"F8_E5M2FNUZ", 1, 1}, {"F8_E8M0", 1, 1}, {"F6_E2M3", 4, 3},
    {"F6_E3M2", 4, 3}, {"F4", 2, 1},
});

StoredTensor read_tensor(ModelFile& file, JsonStream& json, const std::string& name) {
  constexpr std::size_t kMaxAxes = 64;
  const auto fail = [&](const std::string& message) {
    file.fail(fmt::format("the tensor {} {}", shown(name), message));
  };
  std::optional<std::string> dtype;
  std::optional<std::vector<std::uint64_t>> shape, offsets;
  json.object([&](const std::string& key) {
    auto* const list = key == "shape" ? &shape : key == "data_offsets" ? &offsets : nullptr;
    if (!list && key != "dtype") return json.skip();
    if (list ? list->has_value() : dtype.has_value()) fail(fmt::format("repeats the key \"{}\"", key));
    if (!list) {
      dtype = json.string();
      return;
    }
    json.list([&, &numbers = list->emplace()] {
      if (numbers.size() == kMaxAxes) fail(fmt::format("has more than {} numbers in \"{}\"", kMaxAxes, key));
      numbers.push_back(json.whole_number());
    });
  });
  if (!dtype || !shape || !offsets || offsets->size() != 2)
    fail(R"(needs a "dtype", a "shape" and two "data_offsets")");

  const auto type = std::ranges::find(kTypes, *dtype, &StoredType::name);
  if (type == kTypes.end()) fail(fmt::format("has the unknown dtype {}", shown(*dtype)));
  const std::uint64_t begin = offsets->front(), end = offsets->back();
  StoredTensor tensor = make_tensor(file, name, *type, *shape, begin);
  if (end < begin || end - begin != tensor.bytes) {
    file.fail(fmt::format("the tensor {} takes {} bytes, but its data_offsets are {} and {}", tensor.text(),
                          tensor.bytes, begin, end));
  }
  return tensor;
}

}  // namespace

std::uint64_t read_safetensors(ModelFile& file, const TakeTensor& take) {
  const std::uint64_t length = file.number(8);
  if (file.peek() != '{' && file.peek() != ' ') {
    file.fail("neither a GGUF nor a safetensors file; if Git LFS left a pointer here, run git lfs pull");
  }
  file.limit_header(length);
  JsonStream::read(file, [&](JsonStream& json, const std::string& name) {
    name == "__metadata__" ? json.skip() : take(read_tensor(file, json, name));
  });
  return file.position();
}

void read_weight_map(const std::filesystem::path& index,
                     const std::function<void(const std::string&, const std::string&)>& take) {
  ModelFile file{index};
  file.limit_header(file.size());
  JsonStream::read(file, [&](JsonStream& json, const std::string& key) {
    if (key != "weight_map") return json.skip();
    json.object([&](const std::string& tensor) {
      const std::string shard = json.string();
      if (shard.empty() || shard == "." || shard == ".." || shard.find_first_of("/\0", 0, 2) != std::string::npos) {
        file.fail(fmt::format("the shard {} is not the name of a file in this folder", shown(shard)));
      }
      take(as_utf8(tensor), shard);
    });
  });
}

}  // namespace ptxgen::generator
