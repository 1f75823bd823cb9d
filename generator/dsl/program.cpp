#include "generator/dsl/program.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/format.h>

#include "emitters/kit/module_builder.hpp"
#include "generator/error.hpp"
#include "generator/text.hpp"

namespace ptxgen::generator {
namespace {

model::OperandRole role_of(dsl::Access access) {
  switch (access) {
    case dsl::Access::Read:
      return model::OperandRole::Input;
    case dsl::Access::Write:
      return model::OperandRole::Output;
    case dsl::Access::ReadWrite:
      return model::OperandRole::InOut;
  }
  throw std::logic_error("no such access");
}

model::Operand describe(const dsl::Operand& operand) {
  const std::optional<model::Element> element = model::find_element(operand.type);
  if (!element)
    throw InputError(fmt::format("the operand {} has the unknown type {}", quote(operand.name), quote(operand.type)));
  std::vector<model::Expr> strides(operand.shape.size(), 1);
  for (std::size_t axis = strides.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * operand.shape[axis];
  return {operand.name, role_of(operand.access), *element, operand.shape, std::move(strides), operand.alignment};
}

model::Kernel describe(const dsl::Definition& definition) {
  model::Kernel kernel{.name = definition.name,
                       .op = std::string{model::kCustomOp},
                       .variables = definition.variables,
                       .scalars = definition.scalars};
  for (const dsl::Operand& operand : definition.operands) kernel.operands.push_back(describe(operand));
  return kernel;
}

void check(const dsl::Definition& definition) {
  constexpr int kMostThreads = 1024;
  if (!definition.code) throw InputError("it has no code");
  if (definition.threads < 1 || definition.threads > kMostThreads) throw InputError("threads must be from 1 to 1024");
  for (const model::Variable& variable : definition.variables) {
    if (variable.min < 0) throw InputError(fmt::format("the variable {} could be negative", quote(variable.name)));
    if (variable.max < 1) throw InputError(fmt::format("the variable {} needs a positive max", quote(variable.name)));
  }
  model::validate_interface(describe(definition));
  for (const dsl::Operand& operand : definition.operands) {
    if (std::ranges::count(definition.scalars, operand.name) +
            std::ranges::count(definition.variables, operand.name, &model::Variable::name) !=
        0)
      throw InputError(fmt::format("{} names both an operand and a variable or a scalar", quote(operand.name)));
  }
}

/// Declares every parameter first, so that their order does not depend on the order in which the code asks for them.
class Parameters final : public dsl::Arguments {
 public:
  Parameters(emitters::EntryBuilder& k, const model::Kernel& interface) {
    for (const model::Operand& operand : interface.operands) operands_[operand.name] = k.operand(operand.name);
    for (const model::Variable& variable : interface.variables) {
      variables_[variable.name] =
          k.size(variable.name, model::Expr::variable(variable.name), variable.max).multiple_of(variable.multiple_of);
    }
    for (const std::string& name : interface.scalars) scalars_[name] = k.scalar(name);
  }

  dsl::Ptr operand(const std::string& name) const override { return find(operands_, "operand", name); }
  dsl::Value variable(const std::string& name) const override { return find(variables_, "variable", name); }
  dsl::F32 scalar(const std::string& name) const override { return find(scalars_, "scalar", name); }

 private:
  template <class Parameter>
  static Parameter find(const std::map<std::string, Parameter>& all, const char* kind, const std::string& name) {
    const auto found = all.find(name);
    if (found == all.end()) throw std::logic_error(fmt::format("the definition has no {} {}", kind, quote(name)));
    return found->second;
  }

  std::map<std::string, dsl::Ptr> operands_;
  std::map<std::string, dsl::Value> variables_, scalars_;
};

emitters::Emitted emit(const dsl::Definition& definition, const ptx::Target& target) {
  const emitters::Job job{describe(definition), model::kDefaultAlignment, emitters::card_for(target)};
  emitters::EntryBuilder k{job.interface, job.entry_prefix(), target, definition.threads};
  k.turn_to(job.interface, "_argument");  // so that no parameter is a reserved word of PTX
  const dsl::Launch launch = definition.code(k, Parameters{k, job.interface});
  if (launch.shared_bytes > target.shared_bytes) {
    throw InputError(fmt::format("it takes {} bytes of shared memory, and the target has {}", launch.shared_bytes,
                                 target.shared_bytes));
  }
  emitters::Launchable launchable = k.finish(launch.grid, launch.shared_bytes);
  if (launchable.entry.parameters.size() != launchable.step.arguments.size())
    throw InputError("its code adds a parameter, which no launch would pass; list it in the definition instead");
  return single_launch(job, "written in the DSL", std::move(launchable));
}

/// Whatever goes wrong is the definition's fault.
template <class Body>
auto blaming(const std::string& place, Body body) {
  try {
    return body();
  } catch (const std::exception& error) {
    throw InputError(fmt::format("{}: {}", place, error.what()));
  }
}

}  // namespace

BundleSource source_of_program(const std::filesystem::path& program, const std::vector<dsl::Definition>& kernels,
                               std::span<const std::string> targets) {
  BundleSource source{.name = program.stem().string(),
                      .file = program,
                      .targets = targets.empty() ? default_targets() : parse_targets(targets)};
  if (kernels.empty()) throw InputError("the program defines no kernel");
  // Names become files, and vendored files reach file systems that ignore case.
  std::set<std::string> names;
  for (const dsl::Definition& definition : kernels) {
    blaming("kernel " + quote(definition.name), [&] {
      if (!names.insert(lower_case(definition.name)).second) throw InputError("another kernel has that name");
      check(definition);
    });
    source.kernel_names.push_back(definition.name);
  }
  source.describe = [&kernels](std::size_t kernel) { return describe(kernels[kernel]); };
  source.emit = [&kernels](std::size_t kernel, const ptx::Target& target) {
    return blaming(fmt::format("kernel {} for {}", quote(kernels[kernel].name), target.name),
                   [&] { return emit(kernels[kernel], target); });
  };
  return source;
}

}  // namespace ptxgen::generator
