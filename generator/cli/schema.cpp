// The reader's tables as a JSON Schema. It is of draft 7, which editors know best.
#include <limits>
#include <stdexcept>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "generator/cli/commands.hpp"
#include "generator/spec/spec_keys.hpp"

namespace ptxgen::generator {
namespace {

using Json = nlohmann::ordered_json;
using Type = Key::Type;

Json schema_of(const Key& key);

/// The schemas' regular expressions have no flag for this.
std::string in_any_case(std::string_view word) {
  std::string pattern;
  for (const char c : word) {
    pattern += c >= 'a' && c <= 'z' ? std::string{'[', c, static_cast<char>(c - 'a' + 'A'), ']'} : std::string{c};
  }
  return pattern;
}

/// Editors complete the `enum`, and the pattern lets the other spellings pass.
Json choice_of(const std::vector<std::string_view>& choices) {
  std::vector<std::string> patterns;
  for (const std::string_view choice : choices) {
    patterns.push_back(in_any_case(choice));
    if (const auto other = long_name_of(choice)) patterns.push_back(in_any_case(*other));
  }
  const Json canonical{{"enum", choices}};
  const Json spelt{{"pattern", fmt::format("^({})$", fmt::join(patterns, "|"))}};
  return {{"type", "string"}, {"anyOf", {canonical, spelt}}};
}

Json integer_of(const Key& key) { return {{"type", "integer"}, {"minimum", key.min}, {"maximum", key.max}}; }

Json list_of(const Json& item, std::int64_t least, std::optional<std::int64_t> most = std::nullopt) {
  Json list{{"type", "array"}, {"minItems", least}};
  if (most) list["maxItems"] = *most;
  list["items"] = item;
  return list;
}

Json any_of(const std::vector<Key>& forms) {
  if (forms.size() == 1) return schema_of(forms.front());
  Json schema;
  for (const Key& form : forms) schema["anyOf"].push_back(schema_of(form));
  return schema;
}

Json object_of(const std::vector<Key>& keys) {
  Json object{{"type", "object"}, {"additionalProperties", false}};
  for (const Key& key : keys) {
    if (key.required) object["required"].push_back(key.name);
  }
  for (const Key& key : keys) {
    Json& property = object["properties"][std::string{key.name}] = {{"description", key.meaning}};
    property.update(schema_of(key));
  }
  return object;
}

/// With `if` rather than `oneOf`, a validator blames the key that is wrong, and not the whole kernel.
Json kernel_schema() {
  const std::string op{op_key().name};
  Json kernel = object_of({op_key()});
  kernel.erase("additionalProperties");
  for (const OperationReader& operation : operations()) {
    const Json selected{{"required", Json::array({op})}, {"properties", {{op, choice_of({operation.name})}}}};
    kernel["allOf"].push_back(Json{{"if", selected}, {"then", object_of(kernel_keys(operation))}});
  }
  return kernel;
}

Json schema_of(const Key& key) {
  switch (key.type) {
    case Type::Boolean:
      return {{"type", "boolean"}};
    case Type::Float:
      return {{"type", "number"}, {"exclusiveMinimum", -kRoundsToInfinity}, {"exclusiveMaximum", kRoundsToInfinity}};
    case Type::PositiveFloat:
      return {{"type", "number"},
              {"minimum", std::numeric_limits<float>::min()},
              {"maximum", std::numeric_limits<float>::max()}};
    case Type::Integer:
      return integer_of(key);
    case Type::IntegerPair:
      return list_of(integer_of(key), 2, 2);
    case Type::Extent:
      return {{"anyOf", {integer_of(key), object_of({max_key(key)})}}};
    case Type::Choice:
      return choice_of(key.choices);
    case Type::ChoiceList:
      return list_of(choice_of(key.choices), 1);
    case Type::Identifier:
      return {{"type", "string"}, {"pattern", "^[A-Za-z_][A-Za-z0-9_]*$"}, {"maxLength", key.max}};
    case Type::String:
      return {{"type", "string"}};
    case Type::StringList:
      return list_of({{"type", "string"}}, 0);
    case Type::KernelList:
      return list_of(kernel_schema(), key.min, key.max);
    case Type::ObjectList:
      return list_of(object_of(key.parts), key.min, key.max);
    case Type::Nested:
      return any_of(key.parts);
    case Type::Null:
      return {{"type", "null"}};
    case Type::List:
      return list_of(any_of(key.parts), key.min, key.max);
    case Type::ObjectsByName:
      return {{"type", "object"}, {"additionalProperties", object_of(key.parts)}};
  }
  throw std::logic_error("a key has no type");
}

}  // namespace

Exit schema() {
  Json root{{"$schema", "http://json-schema.org/draft-07/schema#"},
            {"title", "ptxgen spec"},
            {"description", "The kernels to generate. ptxgen also checks the rules that join several keys."},
            // For VS Code.
            {"allowComments", true}};
  root.update(object_of(spec_keys()));
  fmt::print("{}\n", root.dump(2));
  return Exit::Done;
}

}  // namespace ptxgen::generator
