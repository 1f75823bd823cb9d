#include "generator/cli/run_arguments.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <filesystem>
#include <set>
#include <span>
#include <system_error>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "generator/error.hpp"
#include "generator/spec/tuning.hpp"
#include "generator/text.hpp"

namespace ptxgen::generator {
namespace {

/// Takes a flag's NAME=VALUE arguments, which must give each of `names` exactly once.
Assignments assign(const model::Kernel& kernel, std::string_view flag, const std::vector<std::string>& arguments,
                   const std::vector<std::string>& names, std::string_view what) {
  const auto refusal = [&](const std::string& cause) {
    std::string usage;
    for (const std::string& name : names) usage += fmt::format(" {} {}={}", flag, name, what);
    return InputError(fmt::format("{}; kernel \"{}\" takes{}", cause, kernel.name,
                                  names.empty() ? fmt::format(" no {}", flag) : usage));
  };
  Assignments assignments;
  for (const std::string& argument : arguments) {
    const std::size_t equals = argument.find('=');
    const std::string name = argument.substr(0, equals);
    if (equals == std::string::npos || equals + 1 == argument.size() || std::ranges::count(names, name) == 0) {
      throw refusal(fmt::format("{} {} is not valid", flag, quote(argument)));
    }
    if (!assignments.emplace(name, argument.substr(equals + 1)).second) {
      throw refusal(fmt::format("{} {} is given twice", flag, name));
    }
  }
  for (const std::string& name : names) {
    if (!assignments.contains(name)) throw refusal(fmt::format("{} {} is missing", flag, name));
  }
  return assignments;
}

/// The variables in0.strides[0], in0.strides[1] and so on are set together, as in0.strides.
std::string setting_of(const model::Variable& variable) { return variable.name.substr(0, variable.name.find('[')); }

/// Nothing unless all of `text` is whole numbers between commas.
std::vector<std::int64_t> parse_numbers(std::string_view text) {
  std::vector<std::int64_t> numbers;
  for (const char *at = text.data(), *const last = at + text.size();;) {
    const auto [end, error] = std::from_chars(at, last, numbers.emplace_back());
    if (error != std::errc{} || (end != last && *end != ',')) return {};
    if (end == last) return numbers;
    at = end + 1;
  }
}

/// The values of the variables that are set together as `name`.
std::vector<std::int64_t> parse_setting(const model::Kernel& kernel, const std::string& name, std::string_view text) {
  std::vector<std::int64_t> numbers = parse_numbers(text);
  const auto count = std::ranges::count(kernel.variables, name, setting_of);
  if (std::ssize(numbers) == count) return numbers;
  throw InputError(fmt::format("--set {}: found {}; expected {}", name, quote(text),
                               count == 1 ? "a whole number" : fmt::format("{} whole numbers between commas", count)));
}

template <class Float>
double parse_scalar(const std::string& name, std::string_view text) {
  Float number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error == std::errc{} && end == text.data() + text.size() && std::isfinite(number)) return number;
  throw InputError(fmt::format("--set {}: found {}; expected a finite number that fits an f{}", name, quote(text),
                               8 * sizeof(Float)));
}

void check_not_replaced(const std::string& source, const Assignments& outputs) {
  for (const auto& [name, path] : outputs) {
    std::error_code absent;
    if (!std::filesystem::is_regular_file(path, absent) || !std::filesystem::equivalent(path, source, absent)) continue;
    throw InputError(fmt::format("--out {} would replace {}, which this run reads; name another file", name, source));
  }
}

/// Even if there is none yet: every later command would read the output as one.
void check_not_tuning_file(const std::filesystem::path& spec, const Assignments& outputs) {
  const std::filesystem::path tuning = tuning_path(spec);
  check_not_replaced(tuning, outputs);
  for (const auto& [name, path] : outputs) {
    const std::filesystem::path file = std::filesystem::absolute(path);
    std::error_code absent;
    if (file.filename() != tuning.filename() ||
        !std::filesystem::equivalent(file.parent_path(), std::filesystem::absolute(tuning).parent_path(), absent)) {
      continue;
    }
    throw InputError(fmt::format("--out {} would be taken for the spec's tuning file; name another file", name));
  }
}

void check_distinct(const Assignments& outputs) {
  std::map<std::filesystem::path, std::string> names;
  for (const auto& [name, path] : outputs) {
    std::error_code error;
    const auto [other, is_new] =
        names.emplace(std::filesystem::weakly_canonical(std::filesystem::absolute(path), error), name);
    if (is_new || error || std::filesystem::is_character_file(path, error)) continue;
    throw InputError(fmt::format("--out {} and --out {} are both {}; name another file", other->second, name, path));
  }
}

}  // namespace

LaunchSettings read_settings(const model::Kernel& kernel, const Options& options) {
  std::vector<std::string> names(kernel.variables.size());
  std::ranges::transform(kernel.variables, names.begin(), setting_of);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  const std::size_t sizes = names.size();
  names.insert(names.end(), kernel.scalars.begin(), kernel.scalars.end());
  const Assignments settings = assign(kernel, "--set", options.settings, names, "VALUE");
  LaunchSettings result;
  for (const std::string& name : std::span(names).first(sizes)) {
    std::ranges::copy(parse_setting(kernel, name, settings.at(name)), std::back_inserter(result.values));
  }
  const auto parse = kernel.scalar_element == model::Element::F64 ? parse_scalar<double> : parse_scalar<float>;
  for (const std::string& name : kernel.scalars) result.scalars.push_back(parse(name, settings.at(name)));
  return result;
}

Sizes given_sizes(const model::Kernel& kernel, const Options& options) {
  Sizes sizes;
  for (const std::string& argument : options.settings) {
    const std::string name = argument.substr(0, argument.find('='));
    auto variable = std::ranges::find(kernel.variables, name, setting_of);
    if (variable == kernel.variables.end()) continue;
    for (const std::int64_t value :
         parse_setting(kernel, name, argument.substr(std::min(name.size() + 1, argument.size())))) {
      if (!sizes.emplace(variable++->name, value).second)
        throw InputError(fmt::format("--set {} is given twice", name));
    }
  }
  return sizes;
}

void check_sizes_are_known(const std::vector<Spec>& specs, const Options& options) {
  if (options.settings.empty()) return;
  std::vector<model::Kernel> kernels;
  for (const Spec& spec : specs) {
    for (const emitters::Problem& problem : spec.problems) kernels.push_back(emitters::describe(problem));
  }
  std::set<std::string> names;
  for (const model::Kernel& kernel : kernels)
    std::ranges::transform(kernel.variables, std::inserter(names, names.end()), setting_of);
  for (const std::string& argument : options.settings) {
    if (names.contains(argument.substr(0, argument.find('=')))) continue;
    throw InputError(
        fmt::format("--set {} is not valid; {}", quote(argument),
                    names.empty() ? "all sizes are fixed" : fmt::format("the sizes are {}", fmt::join(names, ", "))));
  }
}

OperandPaths operand_files(const model::Kernel& kernel, const Options& options) {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  for (const model::Operand& operand : kernel.operands) {
    if (operand.role != model::OperandRole::Output) inputs.push_back(operand.name);
    if (is_written(operand.role)) outputs.push_back(operand.name);
  }
  Assignments files = assign(kernel, "--in", options.inputs, inputs, "FILE");
  Assignments results = assign(kernel, "--out", options.outputs, outputs, "FILE");
  check_not_replaced(options.specs.front(), results);
  check_not_tuning_file(options.specs.front(), results);
  for (const auto& [name, path] : files) check_not_replaced(path, results);
  check_distinct(results);
  return {std::move(files), std::move(results)};
}

}  // namespace ptxgen::generator
