#include <algorithm>
#include <charconv>
#include <limits>

#include <nlohmann/json.hpp>

#include "runtime/model/fail.hpp"
#include "runtime/model/manifest.hpp"

namespace ptxgen::model {
namespace {

using Json = nlohmann::json;

constexpr int kMaxExpressionDepth = 256;
constexpr std::string_view kUpgrade = "if a newer ptxgen wrote this manifest, upgrade the runtime";

/// A JSON value that knows where it is.
class Value {
 public:
  Value(const Json& json, std::string path) : json_(json), path_(std::move(path)) {}

  [[noreturn]] void refuse(std::string_view cause) const {
    fail(Status::BadBundle, "{}: {}", path_.empty() ? "the top level" : path_, cause);
  }

  const Json& json() const { return json_; }
  bool has(const char* key) const { return json_.contains(key); }

  Value operator[](const char* key) const {
    if (!json_.is_object()) refuse("must be an object");
    const auto found = json_.find(key);
    if (found == json_.end()) refuse(fmt::format("the key '{}' is missing", key));
    return {*found, path_ + '/' + key};
  }

  /// A key that is not understood may change what a launch means, so it cannot be passed over.
  void allow_only(std::initializer_list<std::string_view> keys) const {
    if (!json_.is_object()) refuse("must be an object");
    for (auto it = json_.begin(); it != json_.end(); ++it) {
      if (std::ranges::count(keys, it.key()) == 0) refuse(fmt::format("unknown key '{}'; {}", it.key(), kUpgrade));
    }
  }

  Value item(std::size_t index) const { return {json_[index], path_ + '/' + std::to_string(index)}; }

  template <class Item>
  std::vector<Item> list(Item (*read)(const Value&)) const {
    if (!json_.is_array()) refuse("must be an array");
    std::vector<Item> items;
    items.reserve(json_.size());
    for (std::size_t i = 0; i < json_.size(); ++i) items.push_back(read(item(i)));
    return items;
  }

  template <class Item>
  std::array<Item, 3> triple(Item (*read)(const Value&)) const {
    if (!json_.is_array() || json_.size() != 3) refuse("must be an array of three");
    return {read(item(0)), read(item(1)), read(item(2))};
  }

 private:
  const Json& json_;
  std::string path_;
};

std::string read_string(const Value& value) {
  if (!value.json().is_string()) value.refuse("must be a string");
  return value.json().get<std::string>();
}

bool read_bool(const Value& value) {
  if (!value.json().is_boolean()) value.refuse("must be true or false");
  return value.json().get<bool>();
}

std::int64_t read_int64(const Value& value) {
  const Json& json = value.json();
  constexpr std::uint64_t kMax = std::numeric_limits<std::int64_t>::max();
  if (!json.is_number_integer() || (json.is_number_unsigned() && json.get<std::uint64_t>() > kMax)) {
    value.refuse("must be an integer that fits 64 signed bits");
  }
  return json.get<std::int64_t>();
}

int read_int(const Value& value) {
  const std::int64_t number = read_int64(value);
  if (number < 0 || number > std::numeric_limits<int>::max()) value.refuse("must be from 0 to 2^31 - 1");
  return static_cast<int>(number);
}

std::uint64_t read_hash(const Value& value) {
  const std::string text = read_string(value);
  if (text.size() != 16 || text.find_first_not_of("0123456789abcdef") != std::string::npos) {
    value.refuse("must be 16 lower-case hexadecimal digits");
  }
  std::uint64_t hash = 0;
  std::from_chars(text.data(), text.data() + text.size(), hash, 16);
  return hash;
}

template <class Enum>
Enum read_name(const Value& value, std::optional<Enum> (*find)(std::string_view)) {
  const std::string name = read_string(value);
  const auto found = find(name);
  if (!found) value.refuse(fmt::format("unknown value '{}'; {}", name, kUpgrade));
  return *found;
}

/// Looks a name up among the enumerators from the first to `kLast`.
template <auto kLast>
std::optional<decltype(kLast)> find_up_to(std::string_view name) {
  for (int i = 0; i <= static_cast<int>(kLast); ++i) {
    const auto candidate = static_cast<decltype(kLast)>(i);
    if (name_of(candidate) == name) return candidate;
  }
  return std::nullopt;
}

Expr read_nested_expr(const Value& value, int depth) {
  if (value.json().is_number()) return read_int64(value);
  if (value.json().is_string()) return Expr::variable(read_string(value));
  if (!value.json().is_array() || value.json().empty()) value.refuse("must be an integer, a name or [operator, a, b]");
  if (depth > kMaxExpressionDepth) value.refuse("the expression is nested too deeply");
  const Operator op = read_name(value.item(0), find_operator);
  if (value.json().size() != 3) value.refuse("the operator takes two operands");
  const Expr left = read_nested_expr(value.item(1), depth + 1);
  const Expr right = read_nested_expr(value.item(2), depth + 1);
  try {
    return Expr::apply(op, left, right);
  } catch (const Error& error) {
    value.refuse(error.what());
  }
}

Expr read_expr(const Value& value) { return read_nested_expr(value, 1); }

Variable read_variable(const Value& value) {
  value.allow_only({"name", "min", "max", "multiple_of"});
  return {read_string(value["name"]), read_int64(value["min"]), read_int64(value["max"]),
          read_int64(value["multiple_of"])};
}

Operand read_operand(const Value& value) {
  value.allow_only({"name", "role", "element", "shape", "strides", "alignment", "may_be_output"});
  return {.name = read_string(value["name"]),
          .role = read_name(value["role"], find_up_to<OperandRole::InOut>),
          .element = read_name(value["element"], find_element),
          .shape = value["shape"].list(read_expr),
          .strides = value["strides"].list(read_expr),
          .alignment = read_int64(value["alignment"]),
          .may_be_output = value.has("may_be_output") && read_bool(value["may_be_output"])};
}

ScalePlane read_scales(const Value& value) {
  value.allow_only({"element", "rows", "columns"});
  return {read_name(value["element"], find_element), read_int64(value["rows"]), read_int64(value["columns"])};
}

Weights read_weights(const Value& value) {
  value.allow_only({"format", "n", "k", "scales", "zeros", "zero_offset", "tensor_scale", "tensor_scale_divides",
                    "matrices", "gated"});
  Weights weights{{read_name(value["format"], find_weight_kind)}, read_expr(value["n"]), read_expr(value["k"])};
  if (value.has("scales")) weights.format.scales = read_scales(value["scales"]);
  for (const char* plane : {"zeros", "tensor_scale"}) {
    if (!value.has(plane)) continue;
    if (info(weights.format.kind).planes.back().name() != plane) value[plane].refuse("the format has no such choice");
    weights.format.has_optional_plane = read_bool(value[plane]);
  }
  if (value.has("zero_offset")) weights.format.zero_offset = read_int(value["zero_offset"]);
  if (value.has("tensor_scale_divides")) weights.format.tensor_scale_divides = read_bool(value["tensor_scale_divides"]);
  if (value.has("matrices")) weights.matrices = read_int(value["matrices"]);
  if (value.has("gated")) weights.gated = read_bool(value["gated"]);
  return weights;
}

Argument read_plain_argument(const Value& value) {
  const auto kind = read_name(value["kind"], find_up_to<Argument::Kind::Scalar>);
  if (kind == Argument::Kind::Operand) {
    value.allow_only({"kind", "index", "offset"});
    return {kind, read_int(value["index"]), read_expr(value["offset"])};
  }
  if (kind == Argument::Kind::Scalar) {
    value.allow_only({"kind", "index"});
    return {kind, read_int(value["index"])};
  }
  const char* const key = kind == Argument::Kind::Workspace ? "offset" : "value";
  value.allow_only({"kind", key});
  return {kind, 0, read_expr(value[key])};
}

Argument read_argument(const Value& value) {
  if (read_string(value["kind"]) != kTensorMapKind) return read_plain_argument(value);
  value.allow_only({"kind", "address", "element_bytes", "shape", "strides", "box", "swizzle"});
  Argument argument = read_plain_argument(value["address"]);
  argument.tensor_map = {.element_bytes = read_int(value["element_bytes"]),
                         .shape = value["shape"].list(read_expr),
                         .strides = value["strides"].list(read_expr),
                         .box = value["box"].list(read_int),
                         .swizzle = read_int(value["swizzle"])};
  return argument;
}

Step read_step(const Value& value) {
  value.allow_only({"entry", "grid", "block", "shared_bytes", "dependent_launch", "arguments"});
  return {.entry = read_string(value["entry"]),
          .grid = value["grid"].triple(read_expr),
          .block = value["block"].triple(read_int),
          .shared_bytes = read_int(value["shared_bytes"]),
          .dependent_launch = read_bool(value["dependent_launch"]),
          .arguments = value["arguments"].list(read_argument)};
}

Loop read_loop(const Value& value) {
  value.allow_only({"name", "count"});
  return {read_string(value["name"]), read_expr(value["count"])};
}

Variant read_variant(const Value& value) {
  value.allow_only({"guard", "route", "schedule", "workspace_bytes", "loops", "steps"});
  return {.guard = read_expr(value["guard"]),
          .route = read_string(value["route"]),
          .schedule = read_string(value["schedule"]),
          .workspace_bytes = read_expr(value["workspace_bytes"]),
          .steps = value["steps"].list(read_step),
          .loops = value.has("loops") ? value["loops"].list(read_loop) : std::vector<Loop>()};
}

Cubin read_cubin(const Value& value) {
  value.allow_only({"file", "fnv1a64"});
  return {read_string(value["file"]), read_hash(value["fnv1a64"])};
}

Code read_code(const Value& value) {
  value.allow_only({"target", "file", "bytes", "fnv1a64", "cubin", "ptx_version", "variants"});
  return {.target = read_string(value["target"]),
          .file = read_string(value["file"]),
          .ptx_version = read_int(value["ptx_version"]),
          .variants = value["variants"].list(read_variant),
          .bytes = read_int64(value["bytes"]),
          .hash = read_hash(value["fnv1a64"]),
          .cubin = value.has("cubin") ? std::optional{read_cubin(value["cubin"])} : std::nullopt};
}

Kernel read_kernel(const Value& value) {
  value.allow_only({"name", "op", "tensors", "variables", "scalars", "scalar_element", "stages", "operands", "weights",
                    "weights_of_parts", "view", "code"});
  Kernel kernel{.name = read_string(value["name"]),
                .op = read_string(value["op"]),
                .tensors = value["tensors"].list(read_string),
                .variables = value["variables"].list(read_variable),
                .operands = value["operands"].list(read_operand)};
  if (value.has("scalars")) kernel.scalars = value["scalars"].list(read_string);
  if (value.has("scalar_element")) kernel.scalar_element = read_name(value["scalar_element"], find_element);
  if (value.has("stages")) kernel.stages = value["stages"].list(read_string);
  if (value.has("weights_of_parts")) kernel.weights = value["weights_of_parts"].list(read_weights);
  if (value.has("weights")) kernel.weights.push_back(read_weights(value["weights"]));
  if (value.has("view")) kernel.view = value["view"].list(read_expr);
  kernel.code = value["code"].list(read_code);
  return kernel;
}

Json parse_json(std::string_view text) {
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    fail(Status::BadBundle, "not valid JSON, perhaps truncated: {}", message.substr(message.find(' ') + 1));
  }
}

std::size_t count_members(const Json& json) {
  if (!json.is_structured()) return 0;
  std::size_t count = json.is_object() ? json.size() : 0;
  for (const Json& child : json) count += count_members(child);
  return count;
}

/// The parser keeps the last of two equal keys, and its callback form takes quadratic time. But valid JSON has one
/// colon outside strings for each member that was written.
std::size_t count_written_members(std::string_view text) {
  std::size_t count = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\\') {
      ++i;
    } else if (text[i] == '"') {
      in_string = !in_string;
    } else if (text[i] == ':' && !in_string) {
      ++count;
    }
  }
  return count;
}

/// Before version 4 a manifest named no stages. It did not record a gate's limit, so that stage is only "gate".
void name_stages(Kernel& kernel) {
  if (kernel.weights.empty()) return;
  if (std::ranges::count(kernel.operands, "bias", &Operand::name) != 0) kernel.stages.emplace_back("bias");
  if (kernel.weights.front().gated) kernel.stages.emplace_back("gate");
}

void check_version(std::int64_t version) {
  if (version > kManifestVersion) {
    fail(Status::BadBundle, "the manifest has version {}, which is newer than this runtime's {}; upgrade the runtime",
         version, kManifestVersion);
  }
  if (version < kOldestManifestVersion) {
    fail(Status::BadBundle, "the manifest has version {}, which no release wrote; regenerate the bundle", version);
  }
}

void check_unedited(std::string_view json, const Value& hash) {
  if (manifest_hash(json, read_string(hash)) == read_hash(hash)) return;
  fail(Status::BadBundle, "the manifest does not match its own hash: it is edited or damaged; regenerate the bundle");
}

}  // namespace

Manifest parse_manifest(std::string_view json, Edits edits) {
  const Json document = parse_json(json);
  const Value root(document, "");
  check_version(read_int64(root["version"]));
  root.allow_only({"version", "fnv1a64", "kernels"});
  Manifest manifest{root["kernels"].list(read_kernel)};
  // Only now is the depth of the document known to be bounded.
  if (count_members(document) != count_written_members(json)) fail(Status::BadBundle, "an object repeats a key");
  if (read_int64(root["version"]) < 4) std::ranges::for_each(manifest.kernels, name_stages);
  validate(manifest);
  // Last, since every other refusal can say more.
  if (edits == Edits::Refuse) check_unedited(json, root["fnv1a64"]);
  return manifest;
}

}  // namespace ptxgen::model
