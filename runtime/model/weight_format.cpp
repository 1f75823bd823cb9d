#include "runtime/model/weight_format.hpp"

#include <algorithm>
#include <array>

#include "runtime/model/expression.hpp"
#include "runtime/model/fail.hpp"

namespace ptxgen::model {

std::string_view Plane::name() const {
  constexpr auto kNames = std::to_array<std::string_view>({"w", "scales"});
  return kNames.at(static_cast<std::size_t>(role));
}

std::optional<WeightKind> find_weight_kind(std::string_view name) {
  const auto found = std::ranges::find(weight_formats(), name, &WeightInfo::name);
  return found == weight_formats().end() ? std::nullopt : std::optional{found->kind};
}

bool takes_input(WeightKind kind, Element input) { return std::ranges::count(info(kind).inputs, input) != 0; }

std::vector<Plane> WeightFormat::planes() const {
  std::vector<Plane> all = info(kind).planes;
  for (Plane& plane : all) {
    if (plane.role == PlaneRole::Scales && scales)
      plane = {plane.role, scales->element, scales->rows, scales->columns, plane.major};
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

WeightFormat default_format(WeightKind kind) {
  WeightFormat format{kind};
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
  }
  return format == allowed;
}

std::vector<std::int64_t> WeightGeometry::operand_bytes() const {
  const WeightInfo& weight = info(format.kind);
  if (n < 0 || k < 0 || k % weight.k_multiple != 0) {
    fail(Status::InvalidArgument, "{} is no valid shape: k must be a multiple of {}, and neither size negative", text(),
         weight.k_multiple);
  }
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
    result += fmt::format(" with {} scales per {} x {}", info(scales->element).name, scales->rows, scales->columns);
  }
  return result;
}

}  // namespace ptxgen::model
