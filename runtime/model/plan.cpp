#include "runtime/model/plan.hpp"

#include <algorithm>
#include <limits>

#include "runtime/model/fail.hpp"
#include "runtime/model/overlap.hpp"

namespace ptxgen::model {
namespace {

constexpr std::array<std::int64_t, 3> kMaxGrid = {std::numeric_limits<std::int32_t>::max(), 65535, 65535};
constexpr std::int64_t kMaxTensorExtent = std::int64_t{1} << 32;
constexpr std::int64_t kTensorStrideLimit = std::int64_t{1} << 40;

void check_count(const Kernel& kernel, Values values) {
  if (values.size() == kernel.variables.size()) return;
  fail(Status::InvalidArgument, "kernel '{}' has {} launch variable(s), but {} value(s) were given", kernel.name,
       kernel.variables.size(), values.size());
}

void check_value(const Kernel& kernel, const Variable& variable, std::int64_t value) {
  if (value < variable.min || value > variable.max) {
    fail(Status::InvalidArgument, "{} = {} is out of range: kernel '{}' was generated for {} from {} to {}",
         variable.name, value, kernel.name, variable.name, variable.min, variable.max);
  }
  if (value % variable.multiple_of != 0) {
    fail(Status::InvalidArgument, "{} = {} is not a multiple of {}, as kernel '{}' requires", variable.name, value,
         variable.multiple_of, kernel.name);
  }
}

Scope checked_scope(const Kernel& kernel, Values values) {
  check_count(kernel, values);
  for (std::size_t i = 0; i < values.size(); ++i) check_value(kernel, kernel.variables[i], values[i]);
  return {kernel.variables, values};
}

bool mentions(const Expr& expr, const std::string& name) {
  if (const auto* node = expr.operation()) return mentions(node->left, name) || mentions(node->right, name);
  return expr.name() && *expr.name() == name;
}

void check_own_addresses(const Operand& operand, const Layout& layout) {
  if (!has_launch_strides(operand) ||
      std::ranges::any_of(layout.strides, [](std::int64_t stride) { return stride <= 0; }))
    return;
  if (self_overlap(layout.shape, layout.strides) == Overlap::None) return;
  fail(Status::InvalidArgument,
       "the elements of '{}' would overlap with shape [{}] and strides [{}]; make each stride step over all shorter "
       "ones",
       operand.name, fmt::to_string(fmt::join(layout.shape, ", ")), fmt::to_string(fmt::join(layout.strides, ", ")));
}

Layout lay_out(const Operand& operand, const Scope& scope) {
  Layout layout;
  for (const Expr& extent : operand.shape) layout.shape.push_back(extent.evaluate(scope));
  for (const Expr& stride : operand.strides) layout.strides.push_back(stride.evaluate(scope));
  if (std::ranges::any_of(layout.shape, [](std::int64_t extent) { return extent < 0; })) {
    fail(Status::BadBundle, "operand '{}' has a negative extent at these sizes", operand.name);
  }
  if (std::ranges::count(layout.shape, 0) != 0) return layout;

  // Constant expressions, for their checked arithmetic.
  const auto [below, above] =
      reach_of({layout.shape.begin(), layout.shape.end()}, {layout.strides.begin(), layout.strides.end()});
  const int block = info(operand.element).block_values;
  if (*below.constant() % block != 0 || *above.constant() % block != 0) {
    fail(Status::BadBundle, "operand '{}' does not fill whole blocks of {} values at these sizes", operand.name, block);
  }
  layout.origin = *bytes_of(operand.element, below).constant();
  layout.bytes = *bytes_of(operand.element, below + above).constant();
  if (layout.bytes > kMaxOperandBytes) {
    fail(Status::InvalidArgument, "at these sizes operand '{}' spans {} bytes, above the limit of 2^46", operand.name,
         layout.bytes);
  }
  if (is_written(operand.role)) check_own_addresses(operand, layout);
  return layout;
}

std::size_t choose_variant(const Kernel& kernel, const Code& code, const Scope& scope) {
  for (std::size_t i = 0; i < code.variants.size(); ++i) {
    if (code.variants[i].guard.evaluate(scope) != 0) return i;
  }
  fail(Status::BadBundle, "no variant of kernel '{}' for {} serves these sizes", kernel.name, code.target);
}

std::int64_t variant_workspace(const Variant& variant, const Scope& scope) {
  const std::int64_t bytes = variant.workspace_bytes.evaluate(scope);
  if (bytes < 0) fail(Status::BadBundle, "the workspace has {} bytes at these sizes", bytes);
  return bytes;
}

/// Evaluates the map of the tensor that starts `offset` bytes into the argument's buffer.
PlannedTensor plan_tensor(const Step& step, const Argument& argument, std::int64_t offset, const Scope& scope,
                          const Plan& plan) {
  const auto require = [&](bool condition, std::string_view rule) {
    if (condition) return;
    fail(Status::BadBundle, "at these sizes the tensor map in argument {} of '{}' {}",
         &argument - step.arguments.data(), step.entry, rule);
  };
  const bool in_operand = argument.kind == Argument::Kind::Operand;
  const std::int64_t origin = in_operand ? plan.operands[argument.operand].origin : 0;
  const std::int64_t bytes = in_operand ? plan.operands[argument.operand].bytes : plan.workspace_bytes;
  constexpr std::string_view kOutside = "reaches outside its buffer";
  const TensorMap& map = *argument.tensor_map;
  require(offset % kTensorAlignment == 0, "starts at an offset that is no multiple of 16");
  require(offset >= -origin && offset <= bytes - origin - map.element_bytes, kOutside);

  PlannedTensor tensor;
  std::int64_t room = bytes - origin - offset - map.element_bytes;
  for (std::size_t axis = 0; axis < map.shape.size(); ++axis) {
    const std::int64_t extent = map.shape[axis].evaluate(scope);
    require(extent > 0 && extent <= kMaxTensorExtent, "has an extent outside 1 to 2^32");
    tensor.shape[axis] = extent;
    std::int64_t stride = map.element_bytes;
    if (axis > 0) {
      stride = map.strides[axis - 1].evaluate(scope);
      require(stride >= 0 && stride < kTensorStrideLimit && stride % kTensorAlignment == 0,
              "has a stride that is no multiple of 16 below 2^40");
      tensor.strides[axis - 1] = stride;
    }
    require(stride == 0 || extent - 1 <= room / stride, kOutside);
    room -= (extent - 1) * stride;
  }
  return tensor;
}

std::optional<PlannedStep> plan_step(const Step& step, std::size_t index, const Scope& scope, const Plan& plan) {
  std::array<std::int64_t, 3> grid{};
  for (std::size_t axis = 0; axis < grid.size(); ++axis) grid[axis] = step.grid[axis].evaluate(scope);
  if (std::ranges::count(grid, 0) != 0) return std::nullopt;

  PlannedStep planned{index};
  for (std::size_t axis = 0; axis < grid.size(); ++axis) {
    if (grid[axis] < 0 || grid[axis] > kMaxGrid[axis]) {
      fail(Status::InvalidArgument, "at these sizes '{}' needs {} blocks along {}, where CUDA allows 1 to {}",
           step.entry, grid[axis], "xyz"[axis], kMaxGrid[axis]);
    }
    planned.grid[axis] = static_cast<std::uint32_t>(grid[axis]);
  }
  for (const Argument& argument : step.arguments) {
    const std::int64_t value = argument.value.evaluate(scope);
    if (argument.kind == Argument::Kind::U32 && (value < 0 || value > std::numeric_limits<std::uint32_t>::max())) {
      fail(Status::InvalidArgument, "at these sizes argument {} of '{}' is {}, which does not fit a u32",
           planned.arguments.size(), step.entry, value);
    }
    planned.arguments.push_back(value);
    if (argument.tensor_map) planned.tensors.push_back(plan_tensor(step, argument, value, scope, plan));
  }
  return planned;
}

void plan_steps(const Variant& variant, const Scope& scope, Plan& plan) {
  for (std::size_t i = 0; i < variant.steps.size(); ++i) {
    if (auto step = plan_step(variant.steps[i], i, scope, plan)) plan.steps.push_back(*std::move(step));
  }
}

/// Appends the variant's steps, once for each round of its loops.
void plan_rounds(const Kernel& kernel, const Variant& variant, const Scope& outer, Plan& plan) {
  std::vector<Variable> variables(outer.variables.begin(), outer.variables.end());
  std::vector<std::int64_t> counts;
  auto launches = static_cast<double>(variant.steps.size());
  for (const Loop& loop : variant.loops) {
    const std::int64_t count = counts.emplace_back(loop.count.evaluate(outer));
    if (count < 0) fail(Status::BadBundle, "loop '{}' has {} rounds at these sizes", loop.name, count);
    launches *= static_cast<double>(count);
    variables.push_back({loop.name});
  }
  if (variant.steps.empty() || std::ranges::count(counts, 0) != 0) return;
  if (launches > kMaxLaunches) {
    fail(Status::InvalidArgument,
         "at these sizes kernel '{}' needs {:.0f} launches, and the limit is {}; generate it with a larger "
         "workspace_limit, or with typical extents nearer to these",
         kernel.name, launches, kMaxLaunches);
  }

  std::vector<std::int64_t> values(outer.values.begin(), outer.values.end());
  values.resize(variables.size());
  const auto indices = std::span(values).last(counts.size());
  for (std::int64_t round = 0; round < static_cast<std::int64_t>(launches) / std::ssize(variant.steps); ++round) {
    std::int64_t rest = round;
    for (std::size_t i = counts.size(); i-- > 0; rest /= counts[i]) indices[i] = rest % counts[i];
    plan_steps(variant, {variables, values, outer.sm_count}, plan);
  }
}

}  // namespace

bool has_launch_strides(const Operand& operand) {
  return std::ranges::all_of(operand.strides, [](const Expr& stride) { return stride.name() != nullptr; });
}

OperandReach reach_of(const std::vector<Expr>& shape, const std::vector<Expr>& strides) {
  OperandReach reach{0, 1};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const Expr steps = shape[axis] - 1;
    reach.below = reach.below - steps * min(strides[axis], 0);
    reach.above = reach.above + steps * max(strides[axis], 0);
  }
  return reach;
}

std::vector<Layout> operand_layouts(const Kernel& kernel, Values values) {
  const Scope scope = checked_scope(kernel, values);
  std::vector<Layout> layouts;
  layouts.reserve(kernel.operands.size());
  for (const Operand& operand : kernel.operands) layouts.push_back(lay_out(operand, scope));
  return layouts;
}

std::vector<std::int64_t> view_strides(const Kernel& kernel, Values values) {
  const Scope scope = checked_scope(kernel, values);
  if (!kernel.view) fail(Status::NotFound, "kernel '{}' has no view; launch it to get its output", kernel.name);
  std::vector<std::int64_t> strides;
  strides.reserve(kernel.view->size());
  for (const Expr& stride : *kernel.view) strides.push_back(stride.evaluate(scope));
  return strides;
}

std::int64_t workspace_bytes(const Kernel& kernel, Values values) {
  const Scope scope = checked_scope(kernel, values);
  std::int64_t bytes = 0;
  for (const Code& code : kernel.code) {
    bytes = std::max(bytes, variant_workspace(code.variants[choose_variant(kernel, code, scope)], scope));
  }
  return bytes;
}

BankGeometry weight_geometry(const Kernel& kernel, Values values) {
  if (kernel.weights.empty())
    fail(Status::InvalidArgument, "kernel '{}' has no weights to check or admit", kernel.name);
  check_count(kernel, values);
  const Scope scope{kernel.variables, values};
  BankGeometry geometry;
  for (const auto& [format, n, k, matrices, gated] : kernel.weights) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      const Variable& variable = kernel.variables[i];
      if (mentions(n, variable.name) || mentions(k, variable.name)) check_value(kernel, variable, values[i]);
    }
    geometry.parts.push_back({format, n.evaluate(scope), k.evaluate(scope), matrices, gated});
  }
  return geometry;
}

bool may_serve_rows(const Kernel& kernel, const Code& code, std::size_t variant, std::int64_t m) {
  const auto rows = std::ranges::find(kernel.variables, "m", &Variable::name);
  if (rows == kernel.variables.end()) return true;
  if (m < rows->min || m > rows->max) return false;
  // Nothing if it depends on another variable.
  const auto holds = [&](const Variant& any) -> std::optional<bool> {
    for (const Variable& other : kernel.variables) {
      if (other.name != rows->name && mentions(any.guard, other.name)) return std::nullopt;
    }
    return any.guard.evaluate({{&*rows, 1}, {&m, 1}}) != 0;
  };
  return holds(code.variants[variant]) != false &&
         std::ranges::none_of(std::span{code.variants}.first(variant),
                              [&](const Variant& earlier) { return holds(earlier) == true; });
}

Plan make_plan(const Kernel& kernel, const Code& code, Values values, int sm_count) {
  Plan plan{operand_layouts(kernel, values)};
  if (!kernel.weights.empty()) plan.weights = weight_geometry(kernel, values);

  const Scope scope{kernel.variables, values, sm_count};
  plan.variant = choose_variant(kernel, code, scope);
  const Variant& variant = code.variants[plan.variant];
  plan.workspace_bytes = variant_workspace(variant, scope);
  if (variant.loops.empty()) {
    plan_steps(variant, scope, plan);
  } else {
    plan_rounds(kernel, variant, scope, plan);
  }
  return plan;
}

}  // namespace ptxgen::model
