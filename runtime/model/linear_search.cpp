#include "runtime/model/linear_search.hpp"

#include <algorithm>
#include <tuple>

#include "runtime/model/fail.hpp"

namespace ptxgen::model {
namespace {

/// The kernel's variables at that shape, if it has no others than m, n and k and those are in range.
std::optional<std::vector<std::int64_t>> bind(const Kernel& kernel, const LinearShape& shape) {
  std::vector<std::int64_t> values;
  for (const auto& [name, min, max, multiple_of] : kernel.variables) {
    if (name != "m" && name != "n" && name != "k") return std::nullopt;
    const std::int64_t value = name == "m" ? shape.m : name == "n" ? shape.weights.n : shape.weights.k;
    if (value < min || value > max || value % multiple_of != 0) return std::nullopt;
    values.push_back(value);
  }
  return values;
}

/// As a manifest has them. One from before version 4 lacks a gate's limit, so none of its gates is found.
std::vector<std::string> stages_of(const LinearShape& shape) {
  std::vector<std::string> stages;
  if (!shape.norm.empty())
    stages.push_back(fmt::format("{} epsilon={}", shape.norm, shape.epsilon.value_or(kDefaultEpsilon)));
  if (!shape.precision.empty()) stages.push_back(fmt::format("precision={}", shape.precision));
  if (shape.bias) stages.emplace_back("bias");
  if (!shape.gate.empty()) stages.emplace_back(shape.gate);
  if (shape.limit) stages.back() += fmt::format(" limit={}", *shape.limit);
  if (shape.gate == "swiglu_oai")
    stages.back() += fmt::format(" alpha={}", shape.gate_alpha.value_or(kDefaultGateAlpha));
  if (!shape.gate_layout.empty()) stages.back() += fmt::format(" layout={}", shape.gate_layout);
  if (!shape.activation.empty()) stages.emplace_back(shape.activation);
  if (shape.combine) stages.emplace_back("combine");
  if (shape.residual) stages.emplace_back("residual");
  return stages;
}

bool serves(const Kernel& kernel, const LinearShape& shape, const Scope& scope) {
  const auto find = [&](std::string_view name) {
    const auto operand = std::ranges::find(kernel.operands, name, &Operand::name);
    return operand == kernel.operands.end() ? nullptr : &*operand;
  };
  const std::int64_t slots = shape.grouped ? shape.weights.matrices : shape.top_k;
  const auto has = [&](std::string_view name, Element element, bool per_slot, std::int64_t columns,
                       std::int64_t stride) {
    const Operand* operand = find(name);
    const auto extents = per_slot ? std::vector{shape.m, slots, columns} : std::vector{shape.m, columns};
    const auto evaluate = [&](const Expr& expr) { return expr.evaluate(scope); };
    const std::int64_t rows = per_slot ? shape.m * slots : shape.m;
    return operand && operand->element == element && std::ranges::equal(operand->shape, extents, {}, evaluate) &&
           (rows <= 1 || evaluate(operand->strides[extents.size() - 2]) == stride);
  };
  const auto aligned = [&](const Operand& operand) {
    return operand.alignment <= std::max<std::int64_t>(shape.align, info(operand.element).alignment);
  };
  return kernel.stages == stages_of(shape) && kernel.weights.front().matrices == shape.weights.matrices &&
         (find("ids") != nullptr) == (shape.top_k != 0) &&
         has("x", shape.input, shape.grouped || shape.input_per_expert, shape.weights.k, shape.x_stride) &&
         has("y", shape.output, slots != 0 && !shape.combine, shape.weights.n, shape.y_stride) &&
         std::ranges::all_of(kernel.operands, aligned);
}

/// Lower is better. A ranged n or k costs the most speed, and then a low alignment; of two ranges of m, the shorter.
auto rank(const Kernel& kernel) {
  const auto m = std::ranges::find(kernel.variables, "m", &Variable::name);
  const bool ranged_m = m != kernel.variables.end();
  return std::tuple{std::ssize(kernel.variables) - (ranged_m ? 1 : 0),
                    -std::min(kernel.operands.front().alignment, kDefaultAlignment), ranged_m ? m->max : 0};
}

std::string spec_entry(const LinearShape& shape) {
  const auto& [format, n, k, matrices, gated] = shape.weights;
  const std::string_view weight = info(format.kind).name, input = info(shape.input).name;
  const std::int64_t m = std::max<std::int64_t>(shape.m, 1);
  std::string name = fmt::format("{}_{}_m{}_n{}_k{}", weight, input, m, n, k);
  std::string keys = fmt::format(R"("weight": "{}", "m": {}, "n": {}, "k": {}, "input": "{}")", weight,
                                 shape.m == 0 ? R"({"max": 1})" : std::to_string(m), n, k, input);
  const auto add_word = [&](std::string_view key, std::string_view word) {
    name += fmt::format("_{}_{}", key, word);
    keys += fmt::format(R"(, "{}": "{}")", key, word);
  };
  const auto add_number = [&](std::string_view key, std::int64_t value) {
    name += fmt::format("_{}{}", key, value);
    keys += fmt::format(R"(, "{}": {})", key, value);
  };
  const auto add_flag = [&](std::string_view key) {
    name += fmt::format("_{}", key);
    keys += fmt::format(R"(, "{}": true)", key);
  };
  if (shape.output != default_output(shape.input)) add_word("output", info(shape.output).name);
  if (const auto usual = default_format(format.kind).scales; usual && format.scales) {
    const auto& [element, rows, columns] = *format.scales;
    if (element != usual->element) add_word("scale", info(element).name);
    if (info(format.kind).scale_key == ScaleKey::Group) {
      if (columns != usual->columns) add_number("group", std::min(columns, k));
    } else if (rows != usual->rows || columns != usual->columns) {
      name += fmt::format("_block{}x{}", rows, columns);
      keys += fmt::format(R"(, "block": [{}, {}])", rows, columns);
    }
  }
  if (format.has_optional_plane) add_flag(info(format.kind).planes.back().name());
  if (format.zero_offset != default_format(format.kind).zero_offset) add_number("zero_offset", format.zero_offset);
  if (format.tensor_scale_divides) add_flag("tensor_scale_divides");
  if (shape.x_stride != k) add_number("x_stride", shape.x_stride);
  if (shape.y_stride != n) add_number("y_stride", shape.y_stride);
  if (shape.grouped || shape.top_k != 0) add_number(shape.grouped ? "groups" : "experts", matrices);
  if (shape.top_k != 0) add_number("top_k", shape.top_k);
  if (shape.input_per_expert) add_flag("input_per_expert");
  if (shape.bias) add_flag("bias");
  for (const auto& [key, word] : {std::pair{"activation", shape.activation},
                                  {"gate", shape.gate},
                                  {"gate_layout", shape.gate_layout},
                                  {"norm", shape.norm},
                                  {"precision", shape.precision}}) {
    if (!word.empty()) add_word(key, word);
  }
  for (const auto& [key, value] :
       {std::pair{"limit", shape.limit}, {"gate_alpha", shape.gate_alpha}, {"epsilon", shape.epsilon}}) {
    if (!value) continue;
    std::string digits = fmt::format("{}", *value);
    keys += fmt::format(R"(, "{}": {})", key, digits);
    std::ranges::replace_if(digits, [](char c) { return c < '0'; }, '_');
    name += fmt::format("_{}{}", key, digits);
  }
  if (shape.combine) add_flag("combine");
  if (shape.residual) add_flag("residual");
  if (shape.align < kDefaultAlignment) add_number("align", shape.align);
  return fmt::format(R"({{"name": "{}", "op": "linear", {}}})", name, keys);
}

}  // namespace

Element default_output(Element input) { return input == Element::F16 || input == Element::BF16 ? input : Element::F32; }

bool read_alike(WeightFormat a, WeightFormat b, std::int64_t k) {
  for (WeightFormat* const format : {&a, &b}) {
    if (info(format->kind).scale_key == ScaleKey::Group && format->scales->columns == k)
      format->scales->columns = kWholeAxis;
  }
  return a == b;
}

LinearMatch find_linear(const Manifest& manifest, const LinearShape& shape) {
  LinearMatch best;
  for (const Kernel& kernel : manifest.kernels) {
    if (kernel.op != "linear" || kernel.weights.empty()) continue;
    if (!read_alike(kernel.weights.front().format, shape.weights.format, shape.weights.k)) continue;
    auto values = bind(kernel, shape);
    if (!values || !serves(kernel, shape, {kernel.variables, *values})) continue;
    if (!best.kernel || rank(kernel) < rank(*best.kernel)) best = {&kernel, *std::move(values)};
  }
  if (best.kernel) return best;
  fail(Status::NotFound, "no linear of this shape was generated; add this entry to the spec and regenerate: {}",
       spec_entry(shape));
}

}  // namespace ptxgen::model
