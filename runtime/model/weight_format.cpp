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
    {"q5_k", Element::Q5_K, 256},
    {"q6_k", Element::Q6_K, 256},
    {"q4_0", Element::Q4_0, 32},
    {"q5_0", Element::Q5_0, 32},
    {"q5_1", Element::Q5_1, 32},
    {"q8_0", Element::Q8_0, 32},
    {"bf16", Element::BF16, 1},
    {"f16", Element::F16, 1},
});

}  // namespace

const WeightInfo& info(WeightKind kind) { return kWeights.at(static_cast<std::size_t>(kind)); }

std::optional<WeightKind> find_weight_kind(std::string_view name) {
  const auto found = std::ranges::find(kWeights, name, &WeightInfo::name);
  if (found == kWeights.end()) return std::nullopt;
  return static_cast<WeightKind>(found - kWeights.begin());
}

bool is_gguf(WeightKind kind) { return info(info(kind).codes).block_values >= 32; }

WeightFormat default_format(WeightKind kind) {
  if (kind == WeightKind::BlockFp8) return {kind, ScalePlane{Element::UE8M0, 128, 128}};
  if (kind == WeightKind::Fp4Planar) return {kind, ScalePlane{Element::UE8M0, 1, 32}};
  return {kind, std::nullopt};
}

bool takes_input(WeightKind kind, Element input) {
  const Element codes = info(kind).codes;
  if (is_linear_float(codes)) return input == codes || input == Element::F32;
  if (input == Element::Q8_1 || input == Element::Q8_1Tail) return is_gguf(kind);
  return input == Element::E4M3 ? !is_gguf(kind) : is_linear_float(input);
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
  return (bytes_of(weight.codes, Expr(k)) * n * matrices).evaluate({});
}

std::int64_t WeightGeometry::scale_bytes() const {
  if (!format.scales) return 0;
  const auto& [element, rows, columns] = *format.scales;
  return bytes_of(element, ceil_div(n, rows) * ceil_div(k, columns) * matrices).evaluate({});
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
