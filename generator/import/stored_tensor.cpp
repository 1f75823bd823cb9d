#include "generator/import/stored_tensor.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "generator/import/model_file.hpp"
#include "generator/import/name_text.hpp"

namespace ptxgen::generator {

std::string StoredTensor::text() const {
  constexpr std::size_t kShownAxes = 5;
  return fmt::format("{} ({} [{}{}])", shown(name), type.name,
                     fmt::join(std::span{shape}.first(std::min(shape.size(), kShownAxes)), ", "),
                     shape.size() > kShownAxes ? ", ..." : "");
}

StoredTensor make_tensor(const ModelFile& file, std::string_view name, const StoredType& type,
                         std::span<const std::uint64_t> shape, std::uint64_t offset) {
  constexpr std::uint64_t kMaxValues = std::uint64_t{1} << 56;
  StoredTensor tensor{.name = as_utf8(name), .type = type, .shape = {shape.begin(), shape.end()}, .offset = offset};
  // An axis of 0 does not excuse the others.
  std::uint64_t values = 1;
  for (const std::uint64_t size : shape) {
    if (size > kMaxValues / values) {
      file.fail(
          fmt::format("the size of the tensor {} overflows: its shape is [{}]", shown(name), fmt::join(shape, ", ")));
    }
    values *= std::max<std::uint64_t>(size, 1);
  }
  if (std::ranges::count(shape, 0U) != 0) values = 0;
  if (values % type.block_values != 0) file.fail(fmt::format("the tensor {} fills no whole blocks", tensor.text()));
  tensor.bytes = values / type.block_values * type.block_bytes;
  return tensor;
}

bool is_plain_float(const StoredTensor& tensor) { return is_among(tensor.type.name, {"F16", "BF16", "F32", "F64"}); }

bool has_one_value(const StoredTensor& tensor) {
  return std::ranges::count(tensor.shape, 1) == std::ssize(tensor.shape);
}

}  // namespace ptxgen::generator
