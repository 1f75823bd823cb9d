#include "generator/spec/layout_keys.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "generator/text.hpp"
#include "runtime/model/manifest.hpp"
#include "runtime/model/overlap.hpp"
#include "runtime/model/plan.hpp"

namespace ptxgen::generator {
namespace {

using emitters::EinsumOperand;
using emitters::EinsumProblem;
using emitters::EinsumSize;
using emitters::EinsumVariable;
using emitters::kMostEinsumInputs;
using emitters::kMostEinsumRank;
using model::kMaxOperandBytes;
using model::Overlap;
using Type = Key::Type;

constexpr std::int64_t kDefaultMax = (std::int64_t{1} << 31) - 1;
constexpr std::int64_t kDefaultTypical = 1024;
constexpr double kMostTypicalElements = 0x1p32;
constexpr std::size_t kMostNames = 256, kMostDynamicStrides = 256;
constexpr std::size_t kMostNameLength = 200;

constexpr std::string_view kDynamic = "dynamic";

/// Of an integer in a nested value: both its check and its form in the table.
struct Bounds {
  std::int64_t min;
  std::int64_t max = kMaxOperandBytes;

  std::int64_t read(const JsonNode& node) const { return node.integer(min, max); }
  Key form() const { return {.min = min, .max = max}; }
};
constexpr Bounds kExtent{0}, kInputStride{-kMaxOperandBytes}, kOutputStride{1};

std::string_view extent_name(const EinsumVariable& extent) { return extent.range.name; }

EinsumSize read_extent(const JsonNode& node, std::vector<EinsumVariable>& names) {
  if (!node.is_string()) return {kExtent.read(node)};
  const std::string_view name = node.string();
  if (!model::is_identifier(name) || name.size() > kMostNameLength) {
    node.fail(fmt::format("{} is no extent; give a number without quotes, or a C identifier of at most {} characters",
                          quote(name), kMostNameLength));
  }
  if (name == model::kSmCount) node.fail("the manifest reserves this name; choose another");
  const auto index = std::ranges::find(names, name, extent_name) - names.begin();
  if (std::cmp_equal(index, kMostNames))
    node.fail(fmt::format("the limit is {} names; give some extents as numbers", index));
  if (index == std::ssize(names)) names.push_back({{std::string{name}, 0, kDefaultMax}, kDefaultTypical, true});
  return {.variable = static_cast<int>(index)};
}

const std::vector<Key>& range_keys() {
  static const std::vector<Key> keys{
      {.name = "max", .meaning = "the largest value that a launch may give", .max = kMaxOperandBytes},
      {.name = "multiple_of", .meaning = "what divides every value that a launch gives", .max = kMaxOperandBytes},
      {.name = "typical", .meaning = "the value to optimise for", .max = kMaxOperandBytes},
  };
  return keys;
}

void read_range(const JsonNode& node, EinsumVariable& extent) {
  const Fields fields{node, range_keys()};
  model::Variable& range = extent.range;
  range.max = fields.integer("max").value_or(kDefaultMax);
  range.multiple_of = fields.integer("multiple_of").value_or(1);
  const std::int64_t typical = fields.integer("typical").value_or(std::min(range.max, kDefaultTypical));
  for (const auto& [key, value] : {std::pair{"multiple_of", range.multiple_of}, {"typical", typical}}) {
    if (value > range.max) fields.fail(key, fmt::format("{} is above \"max\", which is {}", value, range.max));
  }
  extent.is_guessed = !fields.find("typical");
  // Both must be values that a launch could give.
  range.max -= range.max % range.multiple_of;
  extent.typical = std::max(typical - typical % range.multiple_of, range.multiple_of);
}

void read_ranges(const JsonNode& object, std::vector<EinsumVariable>& extents) {
  std::vector<std::string_view> names(extents.size());
  std::ranges::transform(extents, names.begin(), extent_name);
  for (const std::string_view name : object.keys()) {
    const JsonNode node = *object.find(name);
    const auto found = std::ranges::find(names, name);
    if (found == names.end()) {
      node.fail(fmt::format("no shape has an extent named {}; {}", quote(name),
                            names.empty() ? "remove it" : fmt::format("the names are {}", fmt::join(names, ", "))));
    }
    read_range(node, extents[found - names.begin()]);
  }
}

std::vector<EinsumSize> read_stride_list(const JsonNode& list, std::size_t rank, const Bounds& bounds) {
  if (list.size() != rank) {
    list.fail(fmt::format("found {} stride(s); expected {}, one for each dimension", list.size(), rank));
  }
  std::vector<EinsumSize> strides(rank);
  for (std::size_t i = 0; i < rank; ++i) strides[i] = {bounds.read(list[i])};
  return strides;
}

void read_strides(const JsonNode& node, const std::string& name, const Bounds& bounds, EinsumOperand& operand,
                  std::vector<EinsumVariable>& variables) {
  if (node.is_null()) return;
  if (!node.is_string()) {
    operand.strides = read_stride_list(node, operand.axes.size(), bounds);
    return;
  }
  if (lower_case(node.string()) != kDynamic) {
    node.fail(fmt::format("unknown value {}; give a list, null or \"dynamic\"", quote(node.string())));
  }
  const std::int64_t longest = kMaxOperandBytes / info(operand.element).block_bytes;
  for (std::size_t i = 0; i < operand.axes.size(); ++i) {
    operand.strides.push_back({.variable = static_cast<int>(variables.size())});
    variables.push_back({{fmt::format("{}.strides[{}]", name, i), std::max(bounds.min, -longest), longest}});
  }
  const auto is_stride = [](const EinsumVariable& variable) { return variable.range.min != 0; };
  if (std::cmp_greater(std::ranges::count_if(variables, is_stride), kMostDynamicStrides))
    node.fail(fmt::format("{} brings the dynamic strides above the limit of {}; fix some", name, kMostDynamicStrides));
}

void read_input_strides(const JsonNode& list, EinsumProblem& problem) {
  check_one_for_each_input(list, problem, R"(a list, null or "dynamic")");
  for (std::size_t i = 0; i < list.size(); ++i)
    read_strides(list[i], "in" + std::to_string(i), kInputStride, problem.inputs[i], problem.variables);
}

/// The operand's shape, with each named extent at one `bound` of its range.
std::vector<std::int64_t> shape_with(const EinsumProblem& problem, const EinsumOperand& operand,
                                     std::int64_t model::Variable::* bound) {
  std::vector<std::int64_t> shape;
  shape.reserve(operand.axes.size());
  for (const auto [value, variable] : shape_of(problem, operand)) {
    shape.push_back(variable == EinsumSize::kFixed ? value : problem.variables[variable].range.*bound);
  }
  return shape;
}

void check_output_overlap(const JsonNode& list, const EinsumProblem& problem) {
  std::vector<std::int64_t> strides(list.size());
  std::ranges::transform(problem.output.strides, strides.begin(), &EinsumSize::value);
  const std::vector<std::int64_t> largest = shape_with(problem, problem.output, &model::Variable::max);
  const Overlap overlap = model::self_overlap(largest, strides);
  if (overlap == Overlap::None) return;
  const bool ranged = largest != shape_with(problem, problem.output, &model::Variable::min);
  list.fail(fmt::format("the elements of out {} overlap at shape [{}]; make each stride step over all shorter ones{}",
                        overlap == Overlap::Found ? "would" : "might", fmt::join(largest, ", "),
                        ranged ? ", or lower a \"max\" under \"extents\"" : ""));
}

/// Named extents count at their least here; the runtime holds each launch to the same limit. Extents of 0 count as 1,
/// since the strides of an empty operand are still products of the others.
void check_bytes(const EinsumProblem& problem, const EinsumOperand& operand, std::string_view name,
                 const JsonNode& shape_node, const std::optional<JsonNode>& strides_node) {
  const std::vector<std::int64_t> shape = shape_with(problem, operand, &model::Variable::multiple_of);
  double count = 1;
  double span = 1;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    const auto extent = static_cast<double>(std::max<std::int64_t>(shape[i], 1));
    count *= extent;
    if (!operand.strides.empty()) span += (extent - 1) * std::abs(static_cast<double>(operand.strides[i].value));
  }
  const double most = static_cast<double>(kMaxOperandBytes) / info(operand.element).block_bytes;
  if (count <= most && span <= most) return;
  (count > most ? shape_node : *strides_node)
      .fail(fmt::format("the operand {}, of shape [{}], is above the limit of 2^46 bytes; lower {}", name,
                        fmt::join(shape, ", "), count > most ? "an extent" : "a stride"));
}

/// The default is absurd for an operand with many named extents, so it is halved, longest first, until each is
/// plausible.
void moderate_typicals(const EinsumOperand& operand, EinsumProblem& problem) {
  const auto may_shrink = [](const EinsumVariable& extent) {
    return extent.is_guessed && extent.typical > extent.range.multiple_of;
  };
  while (true) {
    double elements = 1;
    EinsumVariable* longest = nullptr;
    for (const auto [value, variable] : shape_of(problem, operand)) {
      EinsumVariable* const extent = variable == EinsumSize::kFixed ? nullptr : &problem.variables[variable];
      elements *= static_cast<double>(extent ? extent->typical : std::max<std::int64_t>(value, 1));
      if (extent && may_shrink(*extent) && (!longest || extent->typical > longest->typical)) longest = extent;
    }
    if (elements <= kMostTypicalElements || !longest) return;
    longest->typical = longest->typical / longest->range.multiple_of / 2 * longest->range.multiple_of;
  }
}

Key for_each_axis(std::vector<Key> forms) {
  return {.type = Type::List, .min = 0, .max = kMostEinsumRank, .parts = std::move(forms)};
}

}  // namespace

Key for_each_input(std::vector<Key> forms) {
  return {.type = Type::List, .max = kMostEinsumInputs, .parts = std::move(forms)};
}

Key nested(std::string_view name, std::string_view meaning, std::vector<Key> forms, bool required) {
  return {.name = name, .type = Type::Nested, .meaning = meaning, .required = required, .parts = std::move(forms)};
}

std::vector<Key> with_layout_keys(std::vector<Key> keys, int place) {
  const Key null{.type = Type::Null};
  const Key name{.type = Type::Identifier, .max = kMostNameLength};
  const Key dynamic{.type = Type::Choice, .choices = {kDynamic}};
  const Key shapes = for_each_input({for_each_axis({kExtent.form(), name})});
  const Key strides = for_each_input({for_each_axis({kInputStride.form()}), null, dynamic});
  keys.insert(keys.begin() + place,
              {nested("shapes", "a list of extents for each input", {shapes}, /*required=*/true),
               nested("extents", "the ranges of named extents", {{.type = Type::ObjectsByName, .parts = range_keys()}}),
               nested("strides", "the strides of each input", {strides, null}),
               nested("output_strides", "the strides of out", {for_each_axis({kOutputStride.form()}), null, dynamic})});
  return keys;
}

void check_one_for_each_input(const JsonNode& list, const EinsumProblem& problem, std::string_view item) {
  if (list.size() == problem.inputs.size()) return;
  list.fail(fmt::format("found {} item(s); expected {}: for each input {}", list.size(), problem.inputs.size(), item));
}

Shapes read_shapes(const Fields& fields) {
  const JsonNode list = *fields.find("shapes");
  if (list.size() > kMostEinsumInputs) {
    list.fail(fmt::format("found {} inputs; the limit is {}", list.size(), kMostEinsumInputs));
  }
  Shapes shapes;
  for (std::size_t i = 0; i < list.size(); ++i) {
    const JsonNode node = list[i];
    if (node.size() > kMostEinsumRank) {
      node.fail(fmt::format("in{} has {} axes; the limit is {}", i, node.size(), kMostEinsumRank));
    }
    EinsumShape& shape = shapes.inputs.emplace_back();
    shape.reserve(node.size());
    for (std::size_t j = 0; j < node.size(); ++j) shape.push_back(read_extent(node[j], shapes.names));
  }
  if (const auto extents = fields.find("extents")) read_ranges(*extents, shapes.names);
  return shapes;
}

void read_layouts(const Fields& fields, EinsumProblem& problem) {
  const JsonNode shapes = *fields.find("shapes");
  const auto strides = fields.find("strides");
  const auto output_strides = fields.find("output_strides");
  if (strides && !strides->is_null()) read_input_strides(*strides, problem);
  if (output_strides) read_strides(*output_strides, "out", kOutputStride, problem.output, problem.variables);
  for (std::size_t i = 0; i < problem.inputs.size(); ++i) {
    const EinsumOperand& input = problem.inputs[i];
    check_bytes(problem, input, "in" + std::to_string(i), shapes[i],
                input.strides.empty() ? std::nullopt : std::optional{(*strides)[i]});
  }
  check_bytes(problem, problem.output, "out", shapes, output_strides);
}

void settle_layouts(const JsonNode& node, EinsumProblem& problem) {
  const std::optional<JsonNode> strides = node.find("output_strides");
  if (strides && strides->is_list()) check_output_overlap(*strides, problem);
  for (const EinsumOperand& input : problem.inputs) moderate_typicals(input, problem);
  moderate_typicals(problem.output, problem);
}

}  // namespace ptxgen::generator
