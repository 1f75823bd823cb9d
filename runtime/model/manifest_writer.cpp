// The layout is fixed rather than fitted to a width, so that a changed number changes one line of a diff.
#include <nlohmann/json.hpp>

#include "runtime/model/fail.hpp"
#include "runtime/model/manifest.hpp"

namespace ptxgen::model {
namespace {

using Items = std::vector<std::string>;

std::string quote(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', /*ensure_ascii=*/true, nlohmann::json::error_handler_t::replace);
}

std::string on_one_line(char open, const Items& items, char close) {
  std::string text(1, open);
  for (const std::string& item : items) text += (text.size() == 1 ? "" : ", ") + item;
  return text + close;
}

std::string on_many_lines(char open, const Items& items, char close) {
  std::string text(1, open);
  for (const std::string& item : items) {
    text += text.size() == 1 ? "\n  " : ",\n  ";
    for (const char c : item) {
      text += c;
      if (c == '\n') text += "  ";
    }
  }
  if (!items.empty()) text += '\n';
  return text + close;
}

std::string short_object(const Items& members) { return on_one_line('{', members, '}'); }
std::string tall_object(const Items& members) { return on_many_lines('{', members, '}'); }
std::string member(std::string_view key, const std::string& value) { return fmt::format("\"{}\": {}", key, value); }
std::string digits(std::uint64_t hash) { return fmt::format("{:016x}", hash); }

std::string write(const std::string& text) { return quote(text); }
std::string write(std::int64_t number) { return std::to_string(number); }
std::string write(const Expr& expr);
std::string write(const Variable& variable);
std::string write(const Operand& operand);
std::string write(const Argument& argument);
std::string write(const Step& step);
std::string write(const Loop& loop);
std::string write(const Variant& variant);
std::string write(const Code& code);
std::string write(const Kernel& kernel);
std::string write(const Weights& weights);

template <class Range>
Items write_each(const Range& range) {
  Items items;
  items.reserve(range.size());
  for (const auto& item : range) items.push_back(write(item));
  return items;
}

template <class Range>
std::string short_list(const Range& range) {
  return on_one_line('[', write_each(range), ']');
}

template <class Range>
std::string tall_list(const Range& range) {
  return on_many_lines('[', write_each(range), ']');
}

std::string write(const Expr& expr) {
  if (const auto value = expr.constant()) return write(*value);
  if (expr.name()) return quote(*expr.name());
  const auto& [op, left, right] = *expr.operation();
  return on_one_line('[', {quote(name_of(op)), write(left), write(right)}, ']');
}

std::string write(const Variable& variable) {
  return short_object({member("name", quote(variable.name)), member("min", write(variable.min)),
                       member("max", write(variable.max)), member("multiple_of", write(variable.multiple_of))});
}

std::string write(const Operand& operand) {
  Items members = {member("name", quote(operand.name)),
                   member("role", quote(name_of(operand.role))),
                   member("element", quote(info(operand.element).name)),
                   member("shape", short_list(operand.shape)),
                   member("strides", short_list(operand.strides)),
                   member("alignment", write(operand.alignment))};
  if (operand.may_be_output) members.push_back(member("may_be_output", "true"));
  return short_object(members);
}

std::string write(const Weights& weights) {
  Items members = {member("format", quote(info(weights.format.kind).name)), member("n", write(weights.n)),
                   member("k", write(weights.k))};
  if (const auto& scales = weights.format.scales) {
    members.push_back(member(
        "scales", short_object({member("element", quote(info(scales->element).name)),
                                member("rows", write(scales->rows)), member("columns", write(scales->columns))})));
  }
  const WeightInfo& row = info(weights.format.kind);
  if (weights.format.has_optional_plane) members.push_back(member(row.planes.back().name(), "true"));
  if (row.zero_offset) members.push_back(member("zero_offset", write(std::int64_t{weights.format.zero_offset})));
  if (weights.format.tensor_scale_divides) members.push_back(member("tensor_scale_divides", "true"));
  if (weights.matrices != 1) members.push_back(member("matrices", write(weights.matrices)));
  if (weights.gated) members.push_back(member("gated", "true"));
  return short_object(members);
}

std::string write_plain(const Argument& argument) {
  const bool scalar = argument.kind == Argument::Kind::Scalar;
  Items members = {member("kind", quote(name_of(argument.kind)))};
  if (argument.kind == Argument::Kind::Operand || scalar) members.push_back(member("index", write(argument.operand)));
  if (!scalar) members.push_back(member(argument.is_pointer() ? "offset" : "value", write(argument.value)));
  return short_object(members);
}

std::string write(const Argument& argument) {
  if (!argument.tensor_map) return write_plain(argument);
  const auto& [element_bytes, shape, strides, box, swizzle] = *argument.tensor_map;
  return short_object({member("kind", quote(kTensorMapKind)), member("address", write_plain(argument)),
                       member("element_bytes", write(element_bytes)), member("shape", short_list(shape)),
                       member("strides", short_list(strides)), member("box", short_list(box)),
                       member("swizzle", write(swizzle))});
}

std::string write(const Step& step) {
  return tall_object({member("entry", quote(step.entry)), member("grid", short_list(step.grid)),
                      member("block", short_list(step.block)), member("shared_bytes", write(step.shared_bytes)),
                      member("dependent_launch", step.dependent_launch ? "true" : "false"),
                      member("arguments", tall_list(step.arguments))});
}

std::string write(const Loop& loop) {
  return short_object({member("name", quote(loop.name)), member("count", write(loop.count))});
}

std::string write(const Variant& variant) {
  Items members = {member("guard", write(variant.guard)), member("route", quote(variant.route)),
                   member("schedule", quote(variant.schedule)),
                   member("workspace_bytes", write(variant.workspace_bytes))};
  if (!variant.loops.empty()) members.push_back(member("loops", tall_list(variant.loops)));
  members.push_back(member("steps", tall_list(variant.steps)));
  return tall_object(members);
}

std::string write(const Code& code) {
  Items members = {member("target", quote(code.target)), member("file", quote(code.file)),
                   member("bytes", write(code.bytes)), member("fnv1a64", quote(digits(code.hash)))};
  if (const auto& cubin = code.cubin) {
    members.push_back(member(
        "cubin", short_object({member("file", quote(cubin->file)), member("fnv1a64", quote(digits(cubin->hash)))})));
  }
  members.push_back(member("ptx_version", write(code.ptx_version)));
  members.push_back(member("variants", tall_list(code.variants)));
  return tall_object(members);
}

std::string write(const Kernel& kernel) {
  Items members = {member("name", quote(kernel.name)), member("op", quote(kernel.op)),
                   member("tensors", tall_list(kernel.tensors)), member("variables", tall_list(kernel.variables)),
                   member("operands", tall_list(kernel.operands))};
  if (!kernel.scalars.empty()) members.push_back(member("scalars", short_list(kernel.scalars)));
  if (kernel.scalar_element != Element::F32)
    members.push_back(member("scalar_element", quote(info(kernel.scalar_element).name)));
  if (!kernel.stages.empty()) members.push_back(member("stages", short_list(kernel.stages)));
  if (kernel.weights.size() == 1) members.push_back(member("weights", write(kernel.weights.front())));
  if (kernel.weights.size() > 1) members.push_back(member("weights_of_parts", tall_list(kernel.weights)));
  if (kernel.view) members.push_back(member("view", short_list(*kernel.view)));
  members.push_back(member("code", tall_list(kernel.code)));
  return tall_object(members);
}

}  // namespace

std::string to_json(const Manifest& manifest) {
  validate(manifest);
  const std::string blank = digits(0);
  std::string json = tall_object({member("version", write(kManifestVersion)), member("fnv1a64", quote(blank)),
                                  member("kernels", tall_list(manifest.kernels))});
  json.replace(json.find(blank), blank.size(), digits(manifest_hash(json, blank)));
  return json + '\n';
}

}  // namespace ptxgen::model
