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

bool serves(const Kernel& kernel, const LinearShape& shape, const Scope& scope) {
  const auto has = [&](std::string_view name, Element element, std::int64_t columns, std::int64_t stride) {
    const auto operand = std::ranges::find(kernel.operands, name, &Operand::name);
    return operand != kernel.operands.end() && operand->element == element && operand->shape.size() == 2 &&
           operand->shape[0].evaluate(scope) == shape.m && operand->shape[1].evaluate(scope) == columns &&
           (shape.m <= 1 || operand->strides[0].evaluate(scope) == stride);
  };
  const auto aligned = [&](const Operand& operand) {
    return operand.alignment <= std::max<std::int64_t>(shape.align, info(operand.element).alignment);
  };
  const bool x_scales = shape.input == Element::E4M3 && shape.weights.format.kind != WeightKind::Fp8;
  const std::size_t operands = 3 + (shape.weights.format.scales ? 1 : 0) + (x_scales ? 1 : 0);
  return kernel.operands.size() == operands && has("x", shape.input, shape.weights.k, shape.x_stride) &&
         has("y", shape.output, shape.weights.n, shape.y_stride) && std::ranges::all_of(kernel.operands, aligned);
}

/// Lower is better. A ranged n or k costs the most speed, and then a low alignment; of two ranges of m, the shorter.
auto rank(const Kernel& kernel) {
  const auto m = std::ranges::find(kernel.variables, "m", &Variable::name);
  const bool ranged_m = m != kernel.variables.end();
  return std::tuple{std::ssize(kernel.variables) - (ranged_m ? 1 : 0),
                    -std::min(kernel.operands.front().alignment, kDefaultAlignment), ranged_m ? m->max : 0};
}

std::string spec_entry(const LinearShape& shape) {
  const auto& [format, n, k] = shape.weights;
  const std::string_view weight = info(format.kind).name, input = info(shape.input).name;
  const std::int64_t m = std::max<std::int64_t>(shape.m, 1);
  std::string name = fmt::format("{}_{}_m{}_n{}_k{}", weight, input, m, n, k);
  std::string keys = fmt::format(R"("weight": "{}", "m": {}, "n": {}, "k": {}, "input": "{}")", weight,
                                 shape.m == 0 ? R"({"max": 1})" : std::to_string(m), n, k, input);
  const auto add_word = [&](std::string_view key, Element element) {
    name += fmt::format("_{}_{}", key, info(element).name);
    keys += fmt::format(R"(, "{}": "{}")", key, info(element).name);
  };
  const auto add_number = [&](std::string_view key, std::int64_t value) {
    name += fmt::format("_{}{}", key, value);
    keys += fmt::format(R"(, "{}": {})", key, value);
  };
  if (shape.output != default_output(shape.input)) add_word("output", shape.output);
  if (const auto usual = default_format(format.kind).scales; usual && format.scales) {
    const auto& [element, rows, columns] = *format.scales;
    if (element != usual->element) add_word("scale", element);
    if (rows != usual->rows || columns != usual->columns) {
      name += fmt::format("_block{}x{}", rows, columns);
      keys += fmt::format(R"(, "block": [{}, {}])", rows, columns);
    }
  }
  if (shape.x_stride != k) add_number("x_stride", shape.x_stride);
  if (shape.y_stride != n) add_number("y_stride", shape.y_stride);
  if (shape.align < kDefaultAlignment) add_number("align", shape.align);
  return fmt::format(R"({{"name": "{}", "op": "linear", {}}})", name, keys);
}

}  // namespace

Element default_output(Element input) { return input == Element::F16 || input == Element::BF16 ? input : Element::F32; }

LinearMatch find_linear(const Manifest& manifest, const LinearShape& shape) {
  LinearMatch best;
  for (const Kernel& kernel : manifest.kernels) {
    if (kernel.op != "linear" || !kernel.weights || kernel.weights->format != shape.weights.format) continue;
    auto values = bind(kernel, shape);
    if (!values || !serves(kernel, shape, {kernel.variables, *values})) continue;
    if (!best.kernel || rank(kernel) < rank(*best.kernel)) best = {&kernel, *std::move(values)};
  }
  if (best.kernel) return best;
  fail(Status::NotFound, "no linear of this shape was generated; add this entry to the spec and regenerate: {}",
       spec_entry(shape));
}

}  // namespace ptxgen::model
