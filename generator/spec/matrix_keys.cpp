#include "generator/spec/matrix_keys.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "runtime/model/plan.hpp"
#include "runtime/model/requirements.hpp"

namespace ptxgen::generator {

using emitters::Extent;
using model::Element;
using model::kMaxOperandBytes;
using Type = Key::Type;

std::vector<std::string_view> names_of(std::span<const Element> elements) {
  std::vector<std::string_view> names;
  for (const Element element : elements) names.push_back(info(element).name);
  return names;
}

std::optional<Element> read_element(const Fields& fields, std::string_view key) {
  const auto name = fields.choice(key);
  return name ? model::find_element(*name) : std::nullopt;
}

Key size_key(std::string_view name, std::string_view meaning) {
  return {.name = name, .type = Type::Extent, .meaning = meaning, .required = true, .max = model::kMaxLinearSize};
}

Key required_choice(std::string_view name, std::string_view meaning, std::vector<std::string_view> choices) {
  return {.name = name, .type = Type::Choice, .meaning = meaning, .required = true, .choices = std::move(choices)};
}

Extent read_multiple(const Fields& fields, std::string_view key, std::int64_t block, std::string_view format) {
  const Extent size = *fields.extent(key);
  const std::int64_t whole = size.max / block * block;
  if (whole == 0 || (!size.ranged && whole != size.max)) {
    fields.fail(key, fmt::format("{} is not a multiple of {}, the block of {}; pad the {} to {}", size.max, block,
                                 format, key == "k" ? "rows" : "columns", whole + block));
  }
  return {whole, size.ranged};
}

void check_operand_bytes(const Fields& fields, std::string_view key, std::string_view operand, Element element,
                         std::int64_t rows, std::int64_t columns, std::optional<std::int64_t> stride) {
  const std::int64_t room = kMaxOperandBytes - model::bytes_of(element, columns);
  if (rows - 1 > room / model::bytes_of(element, stride.value_or(columns))) {
    fields.fail(key, fmt::format("the operand {}, with {} rows of {} values, is above the limit of 2^46 bytes; "
                                 "lower a size",
                                 operand, rows, stride.value_or(columns)));
  }
}

void refuse_key(const Fields& fields, std::string_view key, std::span<const std::string_view> takers,
                std::string_view format) {
  if (!fields.find(key)) return;
  fields.fail(key, fmt::format("only {} take{} this key, and {} fixes its own; remove it", fmt::join(takers, ", "),
                               takers.size() == 1 ? "s" : "", format));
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

void refuse_without(const Fields& fields, std::string_view key, std::string_view needed) {
  if (!fields.find(key) || fields.find(needed)) return;
  fields.fail(key, fmt::format("{} needs the key \"{}\"; add that, or remove this", key, needed));
}

void check_rows(const Fields& fields, std::string_view key, std::int64_t count, std::string_view size, Extent extent) {
  if (count * extent.max <= model::kMaxLinearSize) return;
  fields.fail(key, fmt::format("{} times {} is {}, above the limit of 2^31 - 1; lower one of them", key, size,
                               count * extent.max));
}

Key choice_key(std::string_view name, std::string_view meaning, std::span<const std::string_view> choices) {
  return {.name = name, .type = Type::Choice, .meaning = meaning, .choices = {choices.begin(), choices.end()}};
}

}  // namespace ptxgen::generator
