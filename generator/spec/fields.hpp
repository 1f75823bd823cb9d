// Reads a JSON object by a table of its keys.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "emitters/problem.hpp"
#include "generator/spec/json_document.hpp"

namespace ptxgen::generator {

/// All that can be said of a key without looking at the others.
struct Key {
  enum class Type : std::uint8_t {
    Boolean,
    Float,
    PositiveFloat,
    Integer,
    IntegerPair,
    Extent,  ///< An integer, or {"max": integer}.
    Choice,
    ChoiceList,
    Identifier,
    String,
    StringList,
    KernelList,
    ObjectList,  ///< Of objects whose keys are its `parts`.
    Nested,      ///< Any of its `parts`. Which of them is right depends on other keys, so the operation checks it.
    // Only within a nested value:
    Null,
    List,           ///< Each item is any of its `parts`.
    ObjectsByName,  ///< Under names of the user's, objects whose keys are its `parts`.
  };

  std::string_view name;
  Type type = Type::Integer;
  std::string_view meaning;
  bool required = false;
  std::int64_t min = 1;  ///< Bounds each integer, or the length of an identifier or a list.
  std::int64_t max = 1;
  std::vector<std::string_view> choices;
  std::vector<Key> parts;
};

/// The one key of an extent that is given as a range.
Key max_key(const Key& extent);

/// As "float16" is of "f16".
std::optional<std::string_view> long_name_of(std::string_view choice);

/// The entry of `choices` that `text` spells, in any letter case or by a type's long name.
std::optional<std::string_view> match_choice(std::string_view text, std::span<const std::string_view> choices);

/// The clause of a message that names the right target, if `text` is another of NVIDIA's names for a card.
std::string advice_on_target(std::string_view text);

/// The entry of the key's `choices` that the node spells.
std::string_view read_choice(const JsonNode& node, const Key& key);

/// Reads the one key of `object` that selects the table for the rest.
std::string_view read_selector(const JsonNode& object, const Key& key);

/// An object that has been held against its table: no key is unknown or missing, and each value has its key's type and
/// bounds. The accessors give nothing for a key that is absent.
class Fields {
 public:
  Fields(JsonNode object, std::span<const Key> keys);

  std::optional<JsonNode> find(std::string_view name) const { return object_.find(name); }
  bool flag(std::string_view name) const;
  std::optional<float> finite_float(std::string_view name) const;
  std::optional<float> positive_float(std::string_view name) const;
  std::optional<std::int64_t> integer(std::string_view name) const;
  std::vector<std::int64_t> integers(std::string_view name) const;
  std::optional<emitters::Extent> extent(std::string_view name) const;
  std::optional<std::string_view> choice(std::string_view name) const;
  std::vector<std::string_view> choices(std::string_view name) const;
  std::vector<std::string> strings(std::string_view name) const;

  /// Blames the key if it is present, else the object.
  [[noreturn]] void fail(std::string_view name, std::string_view message) const;

 private:
  const Key& key(std::string_view name) const;

  JsonNode object_;
  std::span<const Key> keys_;
};

}  // namespace ptxgen::generator
