// What the readers of operations on matrices share.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "generator/spec/fields.hpp"
#include "runtime/model/weight_format.hpp"

namespace ptxgen::generator {

inline constexpr std::array kFloats{model::Element::F32, model::Element::F16, model::Element::BF16};

std::vector<std::string_view> names_of(std::span<const model::Element> elements);
std::optional<model::Element> read_element(const Fields& fields, std::string_view key);

Key size_key(std::string_view name, std::string_view meaning);
Key required_choice(std::string_view name, std::string_view meaning, std::vector<std::string_view> choices);

/// A range only bounds what launches give, so its `max` is rounded down to whole blocks.
emitters::Extent read_multiple(const Fields& fields, std::string_view key, std::int64_t block, std::string_view format);

/// `key` is the one to blame.
void check_operand_bytes(const Fields& fields, std::string_view key, std::string_view operand, model::Element element,
                         std::int64_t rows, std::int64_t columns, std::optional<std::int64_t> stride = std::nullopt);

/// Refuses the key if it is there. Only `takers` have it.
void refuse_key(const Fields& fields, std::string_view key, std::span<const std::string_view> takers,
                std::string_view format);

/// Nothing for dense rows.
std::optional<std::int64_t> read_stride(const Fields& fields, std::string_view key, emitters::Extent row,
                                        model::Element element);

void refuse_without(const Fields& fields, std::string_view key, std::string_view needed);

/// Kernels count rows in 32 bits.
void check_rows(const Fields& fields, std::string_view key, std::int64_t count, std::string_view size,
                emitters::Extent extent);

/// The enumerator whose name the key has.
template <class Choice>
std::optional<Choice> read_choice(const Fields& fields, std::string_view key, std::span<const std::string_view> names) {
  const auto name = fields.choice(key);
  return name ? std::optional{static_cast<Choice>(std::ranges::find(names, *name) - names.begin())} : std::nullopt;
}

/// A key whose choices are an enumeration's names, or elements.
Key choice_key(std::string_view name, std::string_view meaning, std::span<const std::string_view> choices);
inline constexpr std::array kIndexTypes{model::Element::I32, model::Element::I64};

}  // namespace ptxgen::generator
