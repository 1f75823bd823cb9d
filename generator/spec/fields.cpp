#include "generator/spec/fields.hpp"

#include <algorithm>
#include <array>
#include <stdexcept>
#include <utility>

#include <fmt/format.h>

#include "generator/text.hpp"
#include "ptxgen/ptx/target.hpp"
#include "runtime/model/manifest.hpp"

namespace ptxgen::generator {
namespace {

constexpr auto kLongTypeNames = std::to_array<std::pair<std::string_view, std::string_view>>({{"float16", "f16"},
                                                                                              {"bfloat16", "bf16"},
                                                                                              {"float32", "f32"},
                                                                                              {"float64", "f64"},
                                                                                              {"complex64", "c64"},
                                                                                              {"complex128", "c128"},
                                                                                              {"int8", "i8"},
                                                                                              {"int16", "i16"},
                                                                                              {"int32", "i32"},
                                                                                              {"int64", "i64"},
                                                                                              {"uint8", "u8"},
                                                                                              {"uint16", "u16"},
                                                                                              {"uint32", "u32"},
                                                                                              {"uint64", "u64"}});

[[noreturn]] void fail_missing(const JsonNode& object, const Key& key) {
  const std::string values = key.choices.empty() ? "" : fmt::format(": {}", fmt::join(key.choices, ", "));
  object.fail(fmt::format("the key \"{}\" is missing; it gives {}{}", key.name, key.meaning, values));
}

emitters::Extent read_extent(const JsonNode& node, const Key& key) {
  if (node.is_string() || node.is_list()) {
    node.fail_type(R"(a whole number without quotes, or {"max": N} for a size given at launch)");
  }
  if (!node.is_object()) return {node.integer(key.min, key.max), false};
  const Key max = max_key(key);
  return {*Fields{node, {&max, 1}}.integer("max"), true};
}

template <class Read>
auto read_list(const std::optional<JsonNode>& list, Read read) {
  std::vector<decltype(read(*list))> values;
  if (list) values.reserve(list->size());
  for (std::size_t i = 0; list && i < list->size(); ++i) values.push_back(read((*list)[i]));
  return values;
}

void check_identifier(const JsonNode& node, const Key& key) {
  const std::string_view text = node.string();
  if (!model::is_identifier(text)) {
    node.fail(
        fmt::format("{} is not a C identifier; use ASCII letters, digits and _, and start with no digit", quote(text)));
  }
  if (std::ssize(text) > key.max) {
    node.fail(fmt::format("{} characters are too many for a file name; the limit is {}", text.size(), key.max));
  }
}

void check_value(const JsonNode& node, const Key& key) {
  switch (key.type) {
    case Key::Type::Boolean:
      node.boolean();
      break;
    case Key::Type::Float:
      node.finite_float();
      break;
    case Key::Type::PositiveFloat:
      node.positive_float();
      break;
    case Key::Type::Integer:
      node.integer(key.min, key.max);
      break;
    case Key::Type::IntegerPair:
      if (node.size() != 2) node.fail(fmt::format("found a list of {}; expected two: {}", node.size(), key.meaning));
      read_list(node, [&](const JsonNode& item) { return item.integer(key.min, key.max); });
      break;
    case Key::Type::Extent:
      read_extent(node, key);
      break;
    case Key::Type::Choice:
      read_choice(node, key);
      break;
    case Key::Type::ChoiceList:
      if (node.size() == 0) node.fail(fmt::format("the list is empty; name any of {}", fmt::join(key.choices, ", ")));
      read_list(node, [&](const JsonNode& item) { return read_choice(item, key); });
      break;
    case Key::Type::Identifier:
      check_identifier(node, key);
      break;
    case Key::Type::String:
      node.string();
      break;
    case Key::Type::StringList:
      for (std::size_t i = 0, size = node.size(); i < size; ++i) node[i].string();
      break;
    case Key::Type::KernelList:
    case Key::Type::ObjectList:
      if (std::cmp_less(node.size(), key.min) || std::cmp_greater(node.size(), key.max)) {
        node.fail(fmt::format("found {} {}; expected {} to {}", node.size(), key.name, key.min, key.max));
      }
      break;
    case Key::Type::Nested:
    case Key::Type::Null:
    case Key::Type::List:
    case Key::Type::ObjectsByName:
      break;
  }
}

}  // namespace

Key max_key(const Key& extent) {
  return {"max", Key::Type::Integer, "the largest size that a launch may have", true, extent.min, extent.max};
}

std::optional<std::string_view> long_name_of(std::string_view choice) {
  for (const auto& [long_name, short_name] : kLongTypeNames) {
    if (choice == short_name) return long_name;
  }
  return std::nullopt;
}

std::optional<std::string_view> match_choice(std::string_view text, std::span<const std::string_view> choices) {
  const std::string name = lower_case(text);
  if (const auto same = std::ranges::find(choices, name); same != choices.end()) return *same;
  const auto type = std::ranges::find_if(kLongTypeNames, [&](const auto& names) { return names.first == name; });
  const auto found = type == kLongTypeNames.end() ? choices.end() : std::ranges::find(choices, type->second);
  return found == choices.end() ? std::nullopt : std::optional{*found};
}

std::string advice_on_target(std::string_view text) {
  const ptx::Target* const target = ptx::target_in_place_of(lower_case(text));
  return target ? fmt::format("for such a card, name {}; ", target->name) : "";
}

std::string_view read_choice(const JsonNode& node, const Key& key) {
  if (const auto choice = match_choice(node.string(), key.choices)) return *choice;
  node.fail(fmt::format("unknown value {}; {}the valid values are {}", quote(node.string()),
                        advice_on_target(node.string()), fmt::join(key.choices, ", ")));
}

std::string_view read_selector(const JsonNode& object, const Key& key) {
  const auto node = object.find(key.name);
  if (!node) fail_missing(object, key);
  return read_choice(*node, key);
}

Fields::Fields(JsonNode object, std::span<const Key> keys) : object_(object), keys_(keys) {
  // Unknown keys come first: a misspelt key is also a missing one, and its own name is the better clue.
  for (const std::string_view name : object_.keys()) {
    if (std::ranges::find(keys_, name, &Key::name) != keys_.end()) continue;
    std::vector<std::string_view> names(keys_.size());
    std::ranges::transform(keys_, names.begin(), &Key::name);
    fail(name, fmt::format("unknown key {}; the valid keys are {}", quote(name), fmt::join(names, ", ")));
  }
  for (const Key& key : keys_) {
    if (const auto node = find(key.name)) {
      check_value(*node, key);
    } else if (key.required) {
      fail_missing(object_, key);
    }
  }
}

bool Fields::flag(std::string_view name) const {
  const auto node = find(name);
  return node && node->boolean();
}

std::optional<float> Fields::finite_float(std::string_view name) const {
  const auto node = find(name);
  return node ? std::optional{node->finite_float()} : std::nullopt;
}

std::optional<float> Fields::positive_float(std::string_view name) const {
  const auto node = find(name);
  return node ? std::optional{node->positive_float()} : std::nullopt;
}

std::optional<std::int64_t> Fields::integer(std::string_view name) const {
  const auto node = find(name);
  return node ? std::optional{node->integer(key(name).min, key(name).max)} : std::nullopt;
}

std::vector<std::int64_t> Fields::integers(std::string_view name) const {
  return read_list(find(name), [&](const JsonNode& item) { return item.integer(key(name).min, key(name).max); });
}

std::optional<emitters::Extent> Fields::extent(std::string_view name) const {
  const auto node = find(name);
  return node ? std::optional{read_extent(*node, key(name))} : std::nullopt;
}

std::optional<std::string_view> Fields::choice(std::string_view name) const {
  const auto node = find(name);
  return node ? std::optional{read_choice(*node, key(name))} : std::nullopt;
}

std::vector<std::string_view> Fields::choices(std::string_view name) const {
  return read_list(find(name), [&](const JsonNode& item) { return read_choice(item, key(name)); });
}

std::vector<std::string> Fields::strings(std::string_view name) const {
  return read_list(find(name), [](const JsonNode& item) { return std::string{item.string()}; });
}

void Fields::fail(std::string_view name, std::string_view message) const { find(name).value_or(object_).fail(message); }

const Key& Fields::key(std::string_view name) const {
  const auto found = std::ranges::find(keys_, name, &Key::name);
  if (found == keys_.end()) throw std::logic_error(fmt::format("the table has no key \"{}\"", name));
  return *found;
}

}  // namespace ptxgen::generator
