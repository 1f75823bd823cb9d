#include "generator/c/interface.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "runtime/model/requirements.hpp"

namespace ptxgen::generator::c {
namespace {

constexpr std::size_t kLineLength = 120;

std::string with_underscores(std::string_view text) {
  std::string name{text};
  std::ranges::replace_if(name, [](char next) { return !model::is_identifier(std::string{'_', next}); }, '_');
  return name;
}

std::string list(const std::vector<model::Expr>& expressions) {
  std::vector<std::string> texts(expressions.size());
  std::ranges::transform(expressions, texts.begin(), &model::Expr::text);
  return fmt::format("[{}]", fmt::join(texts, ", "));
}

}  // namespace

std::string prefix_of(std::string_view stem) {
  const std::string name = with_underscores(stem);
  return model::is_identifier(name) && !name.starts_with('_') ? name : "spec_" + name;
}

// Users of the DSL choose these names, and could pick a keyword, a macro or a local variable of the launch function.
std::string argument_name(const model::Kernel& kernel, const std::string& name) {
  return kernel.op == model::kCustomOp ? name + "_argument" : name;
}

Interface::Interface(std::string_view prefix, const model::Kernel& kernel)
    : name_(fmt::format("{}_{}", prefix, kernel.name)), kernel_(kernel) {}

std::string Interface::symbol(std::string_view suffix) const { return fmt::format("{}_{}", name_, suffix); }

std::string Interface::parameter(std::string_view variable) const {
  if (variable.ends_with(']')) return with_underscores(variable.substr(0, variable.size() - 1));
  // Users name an einsum's extents, and could pick a keyword, a macro or an operand.
  const bool safe = variable == "m" || variable == "n" || variable == "k";
  return fmt::format("{}{}", variable, safe ? "" : "_extent");
}

std::string Interface::load_signature() const { return signature("load", {symbol("kernel* kernel")}); }

std::string Interface::unload_signature() const { return signature("unload", {symbol("kernel* kernel")}); }

std::string Interface::workspace_signature() const {
  std::vector<std::string> parameters;
  add_variables(parameters);
  parameters.emplace_back("size_t* bytes");
  return signature("workspace", parameters);
}

std::string Interface::launch_signature() const {
  std::vector<std::string> parameters{"const " + symbol("kernel* kernel")};
  for (const model::Operand& operand : kernel_.operands)
    parameters.push_back("CUdeviceptr " + argument_name(kernel_, operand.name));
  add_variables(parameters);
  const char* const type = kernel_.scalar_element == model::Element::F64 ? "double " : "float ";
  for (const std::string& scalar : kernel_.scalars) parameters.push_back(type + argument_name(kernel_, scalar));
  parameters.insert(parameters.end(),
                    {"CUdeviceptr workspace", "size_t workspace_bytes", "unsigned flags", "CUstream stream"});
  return signature("launch", parameters);
}

std::string Interface::declarations() const {
  std::size_t functions = 1;
  for (const model::Code& code : kernel_.code) functions = std::max(functions, shared_bytes_by_entry(code).size());
  return fmt::format(R"c(
{1}
typedef struct {0} {{
  CUmodule loaded;
  CUfunction functions[{2}];
  int code, sm_count, driver_version;
}} {0};

{3};
{4};
{5};
{6};
)c",
                     symbol("kernel"), comment(), functions, load_signature(), unload_signature(),
                     workspace_signature(), launch_signature());
}

std::string Interface::signature(std::string_view suffix, const std::vector<std::string>& parameters) const {
  std::string text = fmt::format("CUresult {}({}", symbol(suffix), parameters.front());
  std::size_t line_start = 0;
  for (std::size_t i = 1; i < parameters.size(); ++i) {
    const bool fits = text.size() - line_start + parameters[i].size() + 5 <= kLineLength;
    if (!fits) line_start = text.size() + 2;
    text += (fits ? ", " : ",\n    ") + parameters[i];
  }
  return text + ")";
}

void Interface::add_variables(std::vector<std::string>& parameters) const {
  for (const model::Variable& variable : kernel_.variables) parameters.push_back("int64_t " + parameter(variable.name));
}

std::string Interface::comment() const {
  std::string text = fmt::format("/* {}: {}", kernel_.name, kernel_.op);
  for (const model::Operand& operand : kernel_.operands) {
    text += fmt::format("\n *   {}: {}, {} {}, strides {}, aligned to {}", operand.name, name_of(operand.role),
                        info(operand.element).name, list(operand.shape), list(operand.strides), operand.alignment);
  }
  for (const auto& [name, min, max, step] : kernel_.variables) {
    text += fmt::format("\n *   {}: {} to {}{}", name, min, max, step > 1 ? fmt::format(" in steps of {}", step) : "");
  }
  if (kernel_.view) text += fmt::format("\n *   With the strides {}, in0 already is out.", list(*kernel_.view));
  return text + " */";
}

}  // namespace ptxgen::generator::c
