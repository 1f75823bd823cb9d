#include "runtime/model/weight_format.hpp"

#include <algorithm>
#include <array>

#include "runtime/model/expression.hpp"
#include "runtime/model/fail.hpp"

namespace ptxgen::model {
namespace {

// In the order of WeightKind.
constexpr auto kWeights = std::to_array<WeightInfo>({
    {"block_fp8", Element::E4M3, 1},
    {"fp4_planar", Element::E2M1, 32},
    {"q4_k", Element::Q4_K, 256},
    {"fp8", Element::E4M3, 1},
});

}  // namespace

const WeightInfo& info(WeightKind kind) { return kWeights.at(static_cast<std::size_t>(kind)); }

std::optional<WeightKind> find_weight_kind(std::string_view name) {
  const auto found = std::ranges::find(kWeights, name, &WeightInfo::name);
  if (found == kWeights.end()) return std::nullopt;
  return static_cast<WeightKind>(found - kWeights.begin());
}

WeightFormat default_format(WeightKind kind) {
  if (kind == WeightKind::BlockFp8) return {kind, ScalePlane{Element::UE8M0, 128, 128}};
  if (kind == WeightKind::Fp4Planar) return {kind, ScalePlane{Element::UE8M0, 1, 32}};
  return {kind, std::nullopt};
}

bool takes_input(WeightKind kind, Element input) {
  if (input == Element::Q8_1 || input == Element::Q8_1Tail) return kind == WeightKind::Q4_K;
  if (input == Element::E4M3) return kind != WeightKind::Q4_K;
  return is_linear_float(input);
}

bool is_valid(const WeightFormat& format) {
  if (format.kind != WeightKind::BlockFp8) return format == default_format(format.kind);
  const auto& scales = format.scales;
  return scales && scales->rows > 0 && scales->columns > 0 &&
         (scales->element == Element::UE8M0 || scales->element == Element::F32 || scales->element == Element::BF16);
}

std::int64_t WeightGeometry::code_bytes() const {
  const WeightInfo& weight = info(format.kind);
  if (n < 0 || k < 0 || k % weight.k_multiple != 0) {
    fail(Status::InvalidArgument, "{} is no valid shape: k must be a multiple of {}, and neither size negative", text(),
         weight.k_multiple);
  }
  return (bytes_of(weight.codes, Expr(k)) * n).evaluate({});
}

std::int64_t WeightGeometry::scale_bytes() const {
  if (!format.scales) return 0;
  const auto& [element, rows, columns] = *format.scales;
  return bytes_of(element, ceil_div(n, rows) * ceil_div(k, columns)).evaluate({});
}

std::string WeightGeometry::text() const {
  std::string result = fmt::format("{} [{}, {}]", info(format.kind).name, n, k);
  if (const auto& scales = format.scales) {
    result += fmt::format(" with {} scales per {} x {}", info(scales->element).name, scales->rows, scales->columns);
  }
  return result;
}

}  // namespace ptxgen::model
