#include "generator/spec/operations.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "generator/spec/einsum.hpp"
#include "runtime/model/linear_search.hpp"
#include "runtime/model/plan.hpp"

namespace ptxgen::generator {
namespace {

using emitters::Extent;
using model::Element;
using model::kMaxOperandBytes;
using model::WeightKind;
using Type = Key::Type;

constexpr std::int64_t kMaxSize = model::kMaxLinearSize;

constexpr std::array kWeights{WeightKind::BlockFp8, WeightKind::Fp4Planar, WeightKind::Fp8, WeightKind::Q4_K};
constexpr std::array kFloats{Element::F32, Element::F16, Element::BF16};
constexpr std::array kQuantized{Element::Q8_1, Element::Q8_1Tail, Element::E4M3};
constexpr std::array kInputs{Element::F32,  Element::F16,      Element::BF16,
                             Element::Q8_1, Element::Q8_1Tail, Element::E4M3};
constexpr std::array kScales{Element::UE8M0, Element::F32, Element::BF16};
constexpr std::array kRunScales{Element::F32, Element::UE8M0};

template <class Enum, std::size_t N>
std::vector<std::string_view> names_of(const std::array<Enum, N>& values) {
  std::vector<std::string_view> names(N);
  std::ranges::transform(values, names.begin(), [](Enum value) { return info(value).name; });
  return names;
}

template <class Enum, std::size_t N>
std::optional<Enum> read_enum(const Fields& fields, std::string_view key, const std::array<Enum, N>& values) {
  const auto name = fields.choice(key);
  if (!name) return std::nullopt;
  return *std::ranges::find(values, *name, [](Enum value) { return info(value).name; });
}

/// A range only bounds what launches give, so its `max` is rounded down to whole blocks.
Extent read_k(const Fields& fields, std::int64_t block, std::string_view format) {
  const Extent k = *fields.extent("k");
  const std::int64_t whole = k.max / block * block;
  if (whole == 0 || (!k.ranged && whole != k.max)) {
    fields.fail("k", fmt::format("{} is not a multiple of {}, the block of {}; pad the rows to {}", k.max, block,
                                 format, whole + block));
  }
  return {whole, k.ranged};
}

std::optional<std::int64_t> read_stride(const Fields& fields, std::string_view key, Extent row, Element element) {
  const auto stride = fields.integer(key);
  if (!stride) return std::nullopt;
  if (*stride < row.max) {
    fields.fail(key,
                fmt::format("{} would make rows overlap; it counts values and must be {} or more", *stride, row.max));
  }
  if (const int block = info(element).block_values; *stride % block != 0) {
    fields.fail(key, fmt::format("{} is not a multiple of {}, the block of {}", *stride, block, info(element).name));
  }
  return !row.ranged && *stride == row.max ? std::nullopt : stride;
}

/// `key` is the one to blame.
void check_operand_bytes(const Fields& fields, std::string_view key, std::string_view operand, Element element,
                         std::int64_t rows, std::int64_t columns, std::optional<std::int64_t> stride = std::nullopt) {
  const std::int64_t room = kMaxOperandBytes - model::bytes_of(element, columns);
  if (rows - 1 > room / model::bytes_of(element, stride.value_or(columns))) {
    fields.fail(key, fmt::format("the operand {}, with {} rows of {} values, is above the limit of 2^46 bytes; "
                                 "lower a size",
                                 operand, rows, stride.value_or(columns)));
  }
}

/// `taker` is the only format that takes them.
void refuse_scale_keys(const Fields& fields, std::string_view taker, std::string_view format) {
  for (const std::string_view key : {"block", "scale"}) {
    if (!fields.find(key)) continue;
    fields.fail(key, fmt::format("only {} takes this key, and {} fixes its own; remove it", taker, format));
  }
}

Element read_input(const Fields& fields, WeightKind kind) {
  const Element input = *read_enum(fields, "input", kInputs);
  if (takes_input(kind, input)) return input;
  std::vector<std::string_view> valid;
  for (const Element other : kInputs) {
    if (takes_input(kind, other)) valid.push_back(info(other).name);
  }
  fields.fail("input",
              fmt::format("{} goes only with {} weights; for {} the valid values are {}", info(input).name,
                          input == Element::E4M3 ? "FP8 and FP4" : "q4_k", info(kind).name, fmt::join(valid, ", ")));
}

model::WeightFormat read_weight_format(const Fields& fields) {
  const WeightKind kind = *read_enum(fields, "weight", kWeights);
  if (kind == WeightKind::BlockFp8) {
    model::ScalePlane plane = *model::default_format(kind).scales;
    if (const auto block = fields.integers("block"); !block.empty()) plane = {plane.element, block[0], block[1]};
    plane.element = read_enum(fields, "scale", kScales).value_or(plane.element);
    return {kind, plane};
  }
  refuse_scale_keys(fields, "block_fp8", info(kind).name);
  return model::default_format(kind);
}

Operation::Request read_linear(const Fields& fields) {
  emitters::LinearProblem linear;
  linear.weight = read_weight_format(fields);
  const model::WeightInfo& weight = info(linear.weight.kind);
  linear.m = *fields.extent("m");
  linear.n = *fields.extent("n");
  linear.k = read_k(fields, weight.k_multiple, weight.name);

  linear.input = read_input(fields, linear.weight.kind);
  linear.output = read_enum(fields, "output", kFloats).value_or(model::default_output(linear.input));
  linear.x_stride = read_stride(fields, "x_stride", linear.k, linear.input);
  linear.y_stride = read_stride(fields, "y_stride", linear.n, linear.output);

  const std::int64_t m = linear.m.max, n = linear.n.max, k = linear.k.max;
  check_operand_bytes(fields, "n", "w", weight.codes, n, k);
  if (const auto& plane = linear.weight.scales) {
    check_operand_bytes(fields, "n", "scales", plane->element, (n - 1) / plane->rows + 1, (k - 1) / plane->columns + 1);
  }
  check_operand_bytes(fields, linear.x_stride ? "x_stride" : "m", "x", linear.input, m, k, linear.x_stride);
  if (const std::int64_t columns = linear.x_scale_columns()) {
    check_operand_bytes(fields, "m", "x_scales", Element::F32, m, (k - 1) / columns + 1);
  }
  check_operand_bytes(fields, linear.y_stride ? "y_stride" : "m", "y", linear.output, m, n, linear.y_stride);
  return linear;
}

Operation::Request read_quantize(const Fields& fields) {
  emitters::QuantizeProblem quantize;
  quantize.input = *read_enum(fields, "input", kFloats);
  quantize.output = *read_enum(fields, "output", kQuantized);
  quantize.m = *fields.extent("m");
  quantize.k = read_k(fields, info(quantize.output).block_values, info(quantize.output).name);
  check_operand_bytes(fields, "m", "x", quantize.input, quantize.m.max, quantize.k.max);
  if (quantize.output != Element::E4M3) {
    refuse_scale_keys(fields, "e4m3", info(quantize.output).name);
    return quantize;
  }
  quantize.block = fields.integer("block").value_or(quantize.block);
  quantize.power_of_two_scales = read_enum(fields, "scale", kRunScales) == Element::UE8M0;
  check_operand_bytes(fields, "m", "y_scales", Element::F32, quantize.m.max, (quantize.k.max - 1) / quantize.block + 1);
  return quantize;
}

Key size_key(std::string_view name, std::string_view meaning) {
  return {.name = name, .type = Type::Extent, .meaning = meaning, .required = true, .max = kMaxSize};
}

Key required_choice(std::string_view name, std::string_view meaning, std::vector<std::string_view> choices) {
  return {.name = name, .type = Type::Choice, .meaning = meaning, .required = true, .choices = std::move(choices)};
}

}  // namespace

std::span<const Operation> operations() {
  static const std::vector<Operation> table{
      {"linear",
       {
           required_choice("weight", "the format of w", names_of(kWeights)),
           size_key("m", "the rows of x"),
           size_key("n", "the rows of w"),
           size_key("k", "the values in a row of x or w"),
           required_choice("input", "the type of x", names_of(kInputs)),
           {.name = "output", .type = Type::Choice, .meaning = "the type of y", .choices = names_of(kFloats)},
           {.name = "block", .type = Type::IntegerPair, .meaning = "a scale's rows and columns", .max = kMaxSize},
           {.name = "scale", .type = Type::Choice, .meaning = "the type of the scales", .choices = names_of(kScales)},
           {.name = "x_stride", .type = Type::Integer, .meaning = "the row stride of x", .max = kMaxOperandBytes},
           {.name = "y_stride", .type = Type::Integer, .meaning = "the row stride of y", .max = kMaxOperandBytes},
       },
       read_linear},
      {"quantize",
       {
           size_key("m", "the rows of x"),
           size_key("k", "the values in a row of x"),
           required_choice("input", "the type of x", names_of(kFloats)),
           required_choice("output", "the type of y", names_of(kQuantized)),
           {.name = "block", .type = Type::Integer, .meaning = "the values that share a scale", .max = kMaxSize},
           {.name = "scale", .type = Type::Choice, .meaning = "how scales round", .choices = names_of(kRunScales)},
       },
       read_quantize},
      einsum_operation(),
  };
  return table;
}

}  // namespace ptxgen::generator
