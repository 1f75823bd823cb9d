#include "generator/spec/weight_keys.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "generator/text.hpp"
#include "runtime/model/plan.hpp"

namespace ptxgen::generator {
namespace {

using emitters::Extent;
using model::Element;
using model::WeightInfo;
using Type = Key::Type;

using model::kMaxLinearSize;

/// Gives whether the format takes the key, and refuses the key otherwise.
bool takes(const Fields& fields, std::string_view key, const WeightInfo& format,
           const std::function<bool(const WeightInfo&)>& taker) {
  if (!taker(format) && fields.find(key)) refuse_key(fields, key, formats_where(taker), format.name);
  return taker(format);
}

/// The columns that share a scale.
std::int64_t read_group(const Fields& fields, Extent k, std::int64_t usual) {
  const std::optional<JsonNode> given = fields.find("group");
  if (given && given->is_string()) {
    if (lower_case(given->string()) != "row") fields.fail("group", R"(give a number of columns, or "row")");
    return model::kWholeAxis;
  }
  const std::int64_t group = given ? given->integer(1, kMaxLinearSize) : usual;
  if (group % model::kGroupMultiple != 0 && (k.ranged || group != k.max))
    fields.fail("group", fmt::format(R"({} is neither a multiple of {} nor k; give one of those, or "row")", group,
                                     model::kGroupMultiple));
  if (!k.ranged && k.max % group != 0)
    fields.fail("group",
                fmt::format("a group of {} does not divide k, which is {}; give the checkpoint's group", group, k.max));
  return group % model::kGroupMultiple == 0 ? group : model::kWholeAxis;
}

}  // namespace

std::vector<std::string_view> formats_where(const std::function<bool(const WeightInfo&)>& holds) {
  std::vector<std::string_view> names;
  for (const WeightInfo& format : model::weight_formats()) {
    if (holds(format)) names.push_back(format.name);
  }
  return names;
}

std::vector<std::string_view> in_any_format(std::vector<Element> WeightInfo::* list) {
  std::vector<Element> all;
  for (const WeightInfo& format : model::weight_formats()) {
    std::ranges::copy_if(format.*list, std::back_inserter(all),
                         [&](Element one) { return std::ranges::count(all, one) == 0; });
  }
  return names_of(all);
}

std::vector<Key> with_weight_keys(std::vector<Key> others) {
  others.insert(others.begin(),
                required_choice("weight", "the format of w", formats_where([](const WeightInfo&) { return true; })));
  others.insert(
      others.end(),
      {
          {.name = "block", .type = Type::IntegerPair, .meaning = "a scale's rows and columns", .max = kMaxLinearSize},
          {.name = "scale",
           .type = Type::Choice,
           .meaning = "the type of the scales",
           .choices = in_any_format(&WeightInfo::scale_elements)},
          {.name = "group",
           .type = Type::Nested,
           .meaning = "the columns that share a scale",
           .parts = {{.type = Type::Integer, .max = kMaxLinearSize}, {.type = Type::Choice, .choices = {"row"}}}},
          {.name = "zeros", .type = Type::Boolean, .meaning = "whether each group has a zero"},
          {.name = "zero_offset", .meaning = "what is added to a stored zero", .min = 0, .max = 1},
          {.name = "tensor_scale", .type = Type::Boolean, .meaning = "whether one more scale multiplies all of w"},
          {.name = "tensor_scale_divides", .type = Type::Boolean, .meaning = "whether w is divided by tensor_scale"},
      });
  return others;
}

model::WeightFormat read_weight_format(const Fields& fields, Extent k) {
  const WeightInfo& row = info(*model::find_weight_kind(*fields.choice("weight")));
  model::WeightFormat format = model::default_format(row.kind);
  if (takes(fields, "block", row, [](const WeightInfo& any) { return any.scale_key == model::ScaleKey::Block; })) {
    if (const auto block = fields.integers("block"); !block.empty())
      format.scales = {format.scales->element, block[0], block[1]};
  }
  if (takes(fields, "scale", row, [](const WeightInfo& any) { return !any.scale_elements.empty(); })) {
    format.scales->element = read_element(fields, "scale").value_or(format.scales->element);
    if (std::ranges::count(row.scale_elements, format.scales->element) == 0)
      fields.fail("scale", fmt::format("for {} the valid values are {}", row.name,
                                       fmt::join(names_of(row.scale_elements), ", ")));
  }
  if (takes(fields, "group", row, [](const WeightInfo& any) { return any.scale_key == model::ScaleKey::Group; }))
    format.scales->columns = read_group(fields, k, format.scales->columns);
  for (const std::string_view plane : {"zeros", "tensor_scale"}) {
    if (takes(fields, plane, row,
              [&](const WeightInfo& any) { return any.optional_plane && any.planes.back().name() == plane; }))
      format.has_optional_plane = fields.flag(plane);
  }
  if (takes(fields, "zero_offset", row, [](const WeightInfo& any) { return any.zero_offset.has_value(); }))
    format.zero_offset = static_cast<int>(fields.integer("zero_offset").value_or(format.zero_offset));
  if (takes(fields, "tensor_scale_divides", row, [](const WeightInfo& any) { return any.may_divide; }))
    format.tensor_scale_divides = fields.flag("tensor_scale_divides");
  return format;
}

}  // namespace ptxgen::generator
