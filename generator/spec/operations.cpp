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

constexpr std::array kWeights{WeightKind::BlockFp8, WeightKind::Fp4Planar, WeightKind::Fp8,  WeightKind::Q4_K,
                              WeightKind::Q5_K,     WeightKind::Q6_K,      WeightKind::Q4_0, WeightKind::Q5_0,
                              WeightKind::Q5_1,     WeightKind::Q8_0,      WeightKind::BF16, WeightKind::F16};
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
  const std::string cause = model::is_linear_float(input)
                                ? "a float weight takes only its own type or f32"
                                : fmt::format("{} goes only with {} weights", info(input).name,
                                              input == Element::E4M3 ? "FP8 and FP4" : "GGUF");
  fields.fail("input",
              fmt::format("{}; for {} the valid values are {}", cause, info(kind).name, fmt::join(valid, ", ")));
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

void refuse_without(const Fields& fields, std::string_view key, std::string_view needed) {
  if (!fields.find(key) || fields.find(needed)) return;
  fields.fail(key, fmt::format("{} needs the key \"{}\"; add that, or remove this", key, needed));
}

/// Kernels count the rows of a stack, and those of y, in 32 bits.
void check_rows(const Fields& fields, std::string_view key, std::int64_t count, std::string_view size, Extent extent) {
  if (count * extent.max <= kMaxSize) return;
  fields.fail(key, fmt::format("{} times {} is {}, above the limit of 2^31 - 1; lower one of them", key, size,
                               count * extent.max));
}

std::optional<emitters::WeightStack> read_stack(const Fields& fields, Extent m, Extent n) {
  const auto experts = fields.integer("experts"), groups = fields.integer("groups");
  if (experts && groups) fields.fail("groups", "a linear has either groups or experts; remove one of them");
  refuse_without(fields, "experts", "top_k");
  refuse_without(fields, "top_k", "experts");
  const bool x_per_slot = fields.flag("input_per_expert");
  if (x_per_slot) refuse_without(fields, "input_per_expert", "experts");
  if (!experts && !groups) return std::nullopt;

  const emitters::WeightStack stack = groups
                                          ? emitters::WeightStack{*groups, *groups}
                                          : emitters::WeightStack{*experts, *fields.integer("top_k"), true, x_per_slot};
  if (stack.slots > stack.matrices) {
    fields.fail("top_k", fmt::format("found {}; expected at most the {} experts", stack.slots, stack.matrices));
  }
  check_rows(fields, groups ? "groups" : "experts", stack.matrices, "n", n);
  check_rows(fields, groups ? "groups" : "top_k", stack.slots, "m", m);
  return stack;
}

std::optional<emitters::Gate> read_gate(const Fields& fields) {
  refuse_without(fields, "limit", "gate");
  if (!fields.find("gate")) return std::nullopt;
  if (fields.flag("bias")) fields.fail("bias", "a linear has either a gate or a bias; remove one of them");
  return emitters::Gate{fields.positive_float("limit")};
}

void refuse_second_matrix(const Fields& fields) {
  for (const std::string_view key : {"gate", "experts", "groups"}) {
    if (!fields.find(key)) continue;
    fields.fail(key, fmt::format("fp8 has one alpha for one matrix, so it takes no {}; use block_fp8", key));
  }
}

void check_linear_bytes(const Fields& fields, const emitters::LinearProblem& linear) {
  const std::int64_t n = linear.n.max, k = linear.k.max;
  check_operand_bytes(fields, "n", "w", info(linear.weight.kind).codes, linear.matrices() * n, k);
  if (const auto& plane = linear.weight.scales) {
    check_operand_bytes(fields, "n", "scales", plane->element, linear.matrices() * ((n - 1) / plane->rows + 1),
                        (k - 1) / plane->columns + 1);
  }
  const std::int64_t y_rows = linear.m.max * linear.slots();
  const std::int64_t x_rows = linear.stack && linear.stack->x_per_slot ? y_rows : linear.m.max;
  check_operand_bytes(fields, linear.x_stride ? "x_stride" : "m", "x", linear.input, x_rows, k, linear.x_stride);
  if (const std::int64_t columns = linear.x_scale_columns()) {
    check_operand_bytes(fields, "m", "x_scales", Element::F32, x_rows, (k - 1) / columns + 1);
  }
  check_operand_bytes(fields, linear.y_stride ? "y_stride" : "m", "y", linear.output, y_rows, n, linear.y_stride);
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

  if (linear.weight.kind == WeightKind::Fp8) refuse_second_matrix(fields);
  linear.stack = read_stack(fields, linear.m, linear.n);
  linear.bias = fields.flag("bias");
  linear.gate = read_gate(fields);
  check_linear_bytes(fields, linear);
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
           {.name = "bias", .type = Type::Boolean, .meaning = "whether the operand bias is added to y"},
           {.name = "gate", .type = Type::Choice, .meaning = "how a second weight gates y", .choices = {"swiglu"}},
           {.name = "limit", .type = Type::PositiveFloat, .meaning = "where the gate clamps both products"},
           {.name = "experts", .type = Type::Integer, .meaning = "the matrices that ids choose from", .max = kMaxSize},
           {.name = "top_k", .type = Type::Integer, .meaning = "the experts for each row", .max = kMaxSize},
           {.name = "input_per_expert", .type = Type::Boolean, .meaning = "whether x has a row for each of them"},
           {.name = "groups", .type = Type::Integer, .meaning = "the matrices, each with its own x", .max = kMaxSize},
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
