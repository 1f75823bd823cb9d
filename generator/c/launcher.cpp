#include "generator/c/launcher.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <utility>

#include <fmt/format.h>

#include "generator/c/loader.hpp"
#include "runtime/model/plan.hpp"
#include "runtime/model/requirements.hpp"

namespace ptxgen::generator::c {
namespace {

using model::Argument;
using model::Expr;

/// How each model::Operator's call opens.
constexpr auto kCalls =
    std::to_array<std::string_view>({"add64(&call, ", "sub64(&call, ", "mul64(&call, ", "div64(&call, ",
                                     "rem64(&call, ", "ceil_div64(&call, ", "min64(", "max64(", "at_most("});

/// Longer operands get a name, which also keeps parentheses within what compilers nest.
constexpr std::size_t kLongestOperand = 72;

/// The text of one C function, which has a `call_state call`.
class Function {
 public:
  Function(const Interface& interface, std::string_view signature)
      : text_(fmt::format("\n{} {{\n", signature)), scopes_(1) {
    names_[std::string{model::kSmCount}] = "kernel->sm_count";
    line("call_state call = begin_call(\"{}\");", interface.kernel().name);
    for (const auto& [name, min, max, step] : interface.kernel().variables) {
      names_[name] = interface.parameter(name);
      line("check_range(&call, \"{}\", {}, {}, {}, {});", name, names_[name], min, max, step);
    }
  }

  template <class... Values>
  void line(fmt::format_string<Values...> format, Values&&... values) {
    text_.append(2 * scopes_.size(), ' ');
    text_ += fmt::format(format, std::forward<Values>(values)...) + "\n";
  }

  void block(std::string_view head, const std::function<void()>& body) {
    line("{} {{", head);
    scopes_.emplace_back();
    body();
    scopes_.pop_back();
    line("}}");
  }

  void leave_unless(std::string_view condition, std::string_view message) {
    line("if (!require(&call, {}, \"{}\")) return call.status;", condition, message);
  }

  void bind(const std::string& name, std::string text) { names_[name] = std::move(text); }

  /// May first add lines, so use it once in a statement: compilers order a call's arguments as they please.
  std::string value(const Expr& expr) {
    if (const auto number = expr.constant()) return *number == INT64_MIN ? "INT64_MIN" : std::to_string(*number);
    if (expr.name()) return names_.at(*expr.name());
    const std::string left = operand(expr.operation()->left);
    const std::string right = operand(expr.operation()->right);
    return fmt::format("{}{}, {})", kCalls.at(static_cast<std::size_t>(expr.operation()->op)), left, right);
  }

  template <class Expressions>
  std::string values(const Expressions& expressions, std::string_view cast = "") {
    std::string text;
    for (const Expr& expr : expressions) text += fmt::format("{}{}{}", text.empty() ? "" : ", ", cast, operand(expr));
    return text;
  }

  std::string finish() && {
    line("return call.status;");
    return std::move(text_) + "}\n";
  }

 private:
  std::string operand(const Expr& expr) {
    std::string text = value(expr);
    if (text.size() <= kLongestOperand) return text;
    for (const auto& scope : scopes_) {
      if (const auto known = scope.find(text); known != scope.end()) return known->second;
    }
    const std::string& name = scopes_.back()[text] = fmt::format("t{}", temporaries_++);
    line("const int64_t {} = {};", name, text);
    return name;
  }

  std::string text_;
  std::map<std::string, std::string> names_;
  std::vector<std::map<std::string, std::string>> scopes_;  ///< The temporaries of each open block, by their value.
  int temporaries_ = 0;
};

std::string print_address(Function& c, const model::Kernel& kernel, const Argument& argument) {
  const std::string base = argument.kind == Argument::Kind::Operand
                               ? argument_name(kernel, kernel.operands[argument.operand].name)
                               : "workspace";
  return argument.value.constant() == 0 ? base : fmt::format("{} + (CUdeviceptr){}", base, c.value(argument.value));
}

/// Declares what parameter `index` is read from, and gives its address.
std::string print_argument(Function& c, const model::Kernel& kernel, const Argument& argument, std::size_t index) {
  if (argument.kind == Argument::Kind::Scalar) return "&" + argument_name(kernel, kernel.scalars[argument.operand]);
  if (const auto& map = argument.tensor_map) {
    c.line("const cuuint64_t shape{}[] = {{{}}};", index, c.values(map->shape, "(cuuint64_t)"));
    c.line("const cuuint64_t strides{}[] = {{{}}};", index,
           map->strides.empty() ? "0" : c.values(map->strides, "(cuuint64_t)"));
    c.line("const cuuint32_t box{}[] = {{{}}};", index, fmt::join(map->box, ", "));
    c.line("unsigned char room{}[256];", index);
    c.line("void* const map{0} = encode_map(&call, room{0}, CU_TENSOR_MAP_DATA_TYPE_UINT{1}, {2}, {3},", index,
           8 * map->element_bytes, map->box.size(), print_address(c, kernel, argument));
    c.line("    shape{0}, strides{0}, box{0}, CU_TENSOR_MAP_SWIZZLE_{1});", index,
           map->swizzle == 0 ? "NONE" : fmt::format("{}B", map->swizzle));
    return fmt::format("map{}", index);
  }
  if (argument.is_pointer()) {
    c.line("CUdeviceptr argument{} = {};", index, print_address(c, kernel, argument));
  } else if (argument.kind == Argument::Kind::U32) {
    c.line("uint32_t argument{} = to_u32(&call, {});", index, c.value(argument.value));
  } else {
    c.line("int64_t argument{} = {};", index, c.value(argument.value));
  }
  return fmt::format("&argument{}", index);
}

void print_step(Function& c, const model::Kernel& kernel, const model::Code& code, const model::Step& step) {
  c.block(fmt::format("if (set_grid(&call, {}))", c.values(step.grid)), [&] {
    std::vector<std::string> addresses;
    addresses.reserve(step.arguments.size());
    for (const Argument& argument : step.arguments) {
      addresses.push_back(print_argument(c, kernel, argument, addresses.size()));
    }
    if (addresses.empty()) addresses.emplace_back("NULL");
    const auto entries = shared_bytes_by_entry(code);
    c.line("void* parameters[] = {{{}}};", fmt::join(addresses, ", "));
    c.line("enqueue(&call, kernel->functions[{}], {}, {}, {:d}, parameters);",
           std::distance(entries.begin(), entries.find(step.entry)), fmt::join(step.block, ", "), step.shared_bytes,
           step.dependent_launch);
  });
}

void print_steps(Function& c, const model::Kernel& kernel, const model::Code& code, const model::Variant& variant) {
  const auto print_round = [&] {
    for (const model::Step& step : variant.steps) print_step(c, kernel, code, step);
  };
  if (variant.loops.empty() && variant.steps.size() <= 1) return print_round();

  Expr rounds = 1;
  for (const model::Loop& loop : variant.loops) rounds = rounds * loop.count;
  if (!variant.loops.empty()) {
    c.line("const int64_t rounds = {};", c.value(rounds));
    c.leave_unless(fmt::format("rounds <= {}", model::kMaxLaunches / std::max<std::size_t>(variant.steps.size(), 1)),
                   "these sizes need too many launches; raise workspace_limit");
  }
  // Sizes that only a late step cannot take are refused before the first is enqueued.
  c.block("for (call.rehearsing = 1; call.rehearsing >= 0; --call.rehearsing)", [&] {
    if (variant.loops.empty()) return print_round();
    c.block("for (int64_t turn = 0; turn < rounds; ++turn)", [&] {
      // No variable of a manifest has an empty name, so this one hides none.
      c.bind("", "turn");
      Expr rest = Expr::variable("");
      for (std::size_t i = variant.loops.size(); i-- > 0; rest = rest / variant.loops[i].count) {
        c.line("const int64_t index{} = {};", i, c.value(rest % variant.loops[i].count));
        c.line("(void)index{};", i);
        c.bind(variant.loops[i].name, fmt::format("index{}", i));
      }
      print_round();
    });
  });
}

/// Runs `body` for the first variant whose guard holds. It must leave the function.
void print_variants(Function& c, const model::Code& code, const std::function<void(const model::Variant&)>& body) {
  for (const model::Variant& variant : code.variants) {
    if (variant.guard.constant() == 1) return body(variant);
    c.block(fmt::format("if ({} != 0)", c.value(variant.guard)), [&] { body(variant); });
  }
  c.line("require(&call, 0, \"no variant serves these sizes\");");
}

/// Holds if each stride steps over all shorter ones, so that no two elements share an address.
Expr strides_nest(const model::Operand& operand) {
  Expr nest = 1;
  for (std::size_t axis = 0; axis < operand.shape.size(); ++axis) {
    Expr span = 1;
    for (std::size_t other = 0; other < operand.shape.size(); ++other) {
      const Expr& stride = operand.strides[other];
      if (other != axis) span = span + at_most(stride, operand.strides[axis]) * (operand.shape[other] - 1) * stride;
    }
    nest = min(nest, max(at_most(operand.shape[axis], 1), at_most(span, operand.strides[axis])));
  }
  return nest;
}

/// Fills `buffers` for the operands, and leaves the last for the workspace.
void print_buffers(Function& c, const model::Kernel& kernel) {
  c.line("buffer_info buffers[] = {{");
  for (const model::Operand& operand : kernel.operands) {
    c.line("    {{\"{0}\", {1}, {2}, {3:d}, {4:d}, 0, 0}},", operand.name, argument_name(kernel, operand.name),
           operand.alignment, is_written(operand.role), operand.may_be_output);
  }
  c.line("    {{\"the workspace\", workspace, {}, 1, 0, 0, 0}}}};", model::kWorkspaceAlignment);
  for (std::size_t i = 0; i < kernel.operands.size(); ++i) {
    const model::Operand& operand = kernel.operands[i];
    Expr least_extent = 1;
    for (const Expr& extent : operand.shape)
      least_extent = extent.constant() > 0 ? least_extent : min(least_extent, extent);
    if (std::ranges::count(operand.shape, 0, &Expr::constant) != 0) continue;
    const auto print_span = [&] {
      const auto [below, above] = model::reach_of(operand.shape, operand.strides);
      c.line("buffers[{}].bytes = {};", i, c.value(bytes_of(operand.element, below + above)));
      if (below.constant() != 0) c.line("buffers[{}].below = {};", i, c.value(bytes_of(operand.element, below)));
      if (is_written(operand.role) && operand.shape.size() > 1 && model::has_launch_strides(operand))
        c.leave_unless(c.value(strides_nest(operand)) + " != 0",
                       "each stride of " + operand.name + " must step over all shorter ones");
    };
    least_extent.constant() ? print_span() : c.block(fmt::format("if ({} > 0)", c.value(least_extent)), print_span);
  }
}

}  // namespace

std::string print_workspace_function(const Interface& interface) {
  Function c{interface, interface.workspace_signature()};
  c.leave_unless("bytes != NULL", "bytes is null");
  c.line("int64_t most = 0;");
  for (const model::Code& code : interface.kernel().code) {
    const auto is_zero = [](const model::Variant& variant) { return variant.workspace_bytes.constant() == 0; };
    if (std::ranges::all_of(code.variants, is_zero)) continue;
    c.block(fmt::format("do /* {} */", code.target), [&] {
      print_variants(c, code, [&](const model::Variant& variant) {
        if (!is_zero(variant)) c.line("most = max64(most, {});", c.value(variant.workspace_bytes));
        c.line("break;");
      });
    });
    c.line("while (0);");
  }
  c.line("*bytes = (size_t)most;");
  return std::move(c).finish();
}

std::string print_launch_function(const Interface& interface) {
  const model::Kernel& kernel = interface.kernel();
  Function c{interface, interface.launch_signature()};
  c.leave_unless("kernel && kernel->loaded", "it is not loaded");
  c.line("choose_stream(&call, stream, flags, {:d}, kernel->driver_version >= {});",
         std::ranges::count(kernel.operands, model::OperandRole::Weight, &model::Operand::role) != 0,
         model::kProgrammaticEdgesDriver);
  print_buffers(c, kernel);
  const std::vector<const model::Code*> codes = best_first(kernel);
  for (std::size_t i = 0; i < codes.size(); ++i) {
    c.block(fmt::format("if (kernel->code == {}) /* {} */", i, codes[i]->target), [&] {
      print_variants(c, *codes[i], [&](const model::Variant& variant) {
        const std::size_t last = kernel.operands.size();
        c.line("/* {} */", variant.route);
        c.line("buffers[{}].bytes = {};", last, c.value(variant.workspace_bytes));
        c.line("check_buffers(&call, buffers, {}, workspace_bytes);", last + 1);
        print_steps(c, kernel, *codes[i], variant);
        c.line("return call.status;");
      });
    });
  }
  return std::move(c).finish();
}

}  // namespace ptxgen::generator::c
