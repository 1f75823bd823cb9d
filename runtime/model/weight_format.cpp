#include "runtime/model/weight_format.hpp"

#include <algorithm>
#include <array>

#include "ptxgen/model/expression.hpp"
#include "runtime/model/fail.hpp"

namespace ptxgen::model {

std::string_view Plane::name() const {
  constexpr auto kNames = std::to_array<std::string_view>({"w", "scales", "zeros", "tensor_scale"});
  return kNames.at(static_cast<std::size_t>(role));
}

std::uint16_t Factor::read(const std::uint8_t* block) const {
  const std::uint8_t* const at = block + offset;
  if (in_top_nibbles) return at[1] >> 4 | at[3] >> 4 << 4 | at[5] >> 4 << 8 | at[7] >> 4 << 12;
  return element == Element::F16 ? at[0] | at[1] << 8 : at[0];
}

void Factor::write(std::uint8_t* block, std::uint16_t bits) const {
  std::uint8_t* const at = block + offset;
  for (int i = 0; in_top_nibbles && i < 4; ++i) at[2 * i + 1] = (at[2 * i + 1] & 0xF) | (bits >> 4 * i & 0xF) << 4;
  for (int i = 0; !in_top_nibbles && i < info(element).block_bytes; ++i) at[i] = bits >> 8 * i & 0xFF;
}

std::optional<WeightKind> find_weight_kind(std::string_view name) {
  const auto found = std::ranges::find(weight_formats(), name, &WeightInfo::name);
  return found == weight_formats().end() ? std::nullopt : std::optional{found->kind};
}

bool takes_input(WeightKind kind, Element input) { return std::ranges::count(info(kind).inputs, input) != 0; }

std::int64_t WeightFormat::k_multiple() const {
  const bool has_groups = info(kind).scale_key == ScaleKey::Group && scales && scales->columns != kWholeAxis;
  return has_groups ? scales->columns : info(kind).k_multiple;
}

std::vector<Plane> WeightFormat::planes() const {
  std::vector<Plane> all = info(kind).planes;
  if (info(kind).optional_plane && !has_optional_plane) all.pop_back();
  for (Plane& plane : all) {
    if (plane.role == PlaneRole::Scales && scales)
      plane = {plane.role, scales->element, scales->rows, scales->columns, plane.major};
    if (plane.role == PlaneRole::Zeros && scales) plane.columns = scales->columns;
  }
  return all;
}

std::optional<Plane> WeightFormat::plane(PlaneRole role) const {
  const std::vector<Plane> all = planes();
  const auto found = std::ranges::find(all, role, &Plane::role);
  return found == all.end() ? std::nullopt : std::optional{*found};
}

std::int64_t WeightFormat::x_scale_columns(Element input) const {
  constexpr std::int64_t kUsualColumns = 128;
  if (input != Element::E4M3 || !scales) return 0;
  return info(kind).scale_key == ScaleKey::Block ? scales->columns : kUsualColumns;
}

std::string WeightFormat::choices_text() const {
  std::string text = has_optional_plane ? fmt::format(", {}", info(kind).planes.back().name()) : "";
  if (info(kind).zero_offset) text += fmt::format(", zero_offset = {}", zero_offset);
  return tensor_scale_divides ? text + ", tensor_scale_divides" : text;
}

WeightFormat default_format(WeightKind kind) {
  WeightFormat format{.kind = kind, .zero_offset = info(kind).zero_offset.value_or(0)};
  for (const Plane& plane : info(kind).planes) {
    if (plane.role == PlaneRole::Scales) format.scales = {plane.element, plane.rows, plane.columns};
  }
  return format;
}

bool is_valid(const WeightFormat& format) {
  const WeightInfo& row = info(format.kind);
  // What the row lets a spec choose is taken over, and the rest must be as it is by default.
  WeightFormat allowed = default_format(format.kind);
  if (format.scales && allowed.scales) {
    const auto [element, rows, columns] = *format.scales;
    if (std::ranges::count(row.scale_elements, element) != 0) allowed.scales->element = element;
    if (row.scale_key == ScaleKey::Block && rows > 0 && columns > 0)
      allowed.scales = {allowed.scales->element, rows, columns};
    if (row.scale_key == ScaleKey::Group && columns > 0 && columns % kGroupMultiple == 0)
      allowed.scales->columns = columns;
  }
  if (row.optional_plane) allowed.has_optional_plane = format.has_optional_plane;
  if (row.zero_offset) allowed.zero_offset = format.zero_offset != 0 ? 1 : 0;
  if (row.may_divide) allowed.tensor_scale_divides = format.tensor_scale_divides;
  return format == allowed;
}

std::vector<std::int64_t> WeightGeometry::operand_bytes() const {
  const WeightInfo& weight = info(format.kind);
  if (n < 0 || k < 0 || k % format.k_multiple() != 0) {
    fail(Status::InvalidArgument, "{} is no valid shape: k must be a multiple of {}, and neither size negative", text(),
         format.k_multiple());
  }
  if (n % weight.n_multiple != 0)
    fail(Status::InvalidArgument, "{} is no valid shape: n must be a multiple of {}", text(), weight.n_multiple);
  std::vector<std::int64_t> bytes;
  for (int branch = 0; branch < (gated ? 2 : 1); ++branch) {
    for (const Plane& plane : format.planes()) {
      const auto [lines, values] = plane.shape(Expr{n}, Expr{k});
      bytes.push_back((bytes_of(plane.element, values) * lines * matrices).evaluate({}));
    }
  }
  return bytes;
}

std::string WeightGeometry::text() const {
  const std::string stack = matrices == 1 ? "" : fmt::format("{}, ", matrices);
  std::string result = fmt::format("{}{} [{}{}, {}]", gated ? "gated " : "", info(format.kind).name, stack, n, k);
  if (const auto& scales = format.scales) {
    const std::string columns = scales->columns == kWholeAxis ? "k" : std::to_string(scales->columns);
    result += fmt::format(" with {} scales per {} x {}", info(scales->element).name, scales->rows, columns);
  }
  result += format.choices_text();
  return result;
}

std::vector<std::int64_t> BankGeometry::operand_bytes() const {
  std::vector<std::int64_t> all;
  for (const WeightGeometry& part : parts) {
    const std::vector<std::int64_t> own = part.operand_bytes();
    all.insert(all.end(), own.begin(), own.end());
  }
  return all;
}

std::string BankGeometry::text() const {
  std::string all;
  for (const WeightGeometry& part : parts) all += (all.empty() ? "" : " and ") + part.text();
  return all;
}

}  // namespace ptxgen::model
