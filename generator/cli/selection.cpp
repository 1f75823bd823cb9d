#include "generator/cli/selection.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "generator/error.hpp"
#include "generator/spec/tuning.hpp"
#include "generator/text.hpp"

namespace ptxgen::generator {
namespace {

void check_kernel_exists(const std::string& name, const std::vector<Spec>& specs, const Options& options) {
  constexpr std::size_t kShown = 40;
  std::vector<std::string_view> names;
  for (const Spec& spec : specs) {
    for (const emitters::Problem& problem : spec.problems) names.push_back(problem.name);
  }
  if (std::ranges::count(names, name) != 0) return;
  if (names.size() > kShown) {
    names.resize(kShown);
    names.emplace_back("...");
  }
  throw InputError(fmt::format("{}: no kernel is named {}; the names are {}", fmt::join(options.specs, ", "),
                               quote(name), fmt::join(names, ", ")));
}

/// A pattern such as *.json names a spec's tuning file too.
bool belongs_to_a_spec(const std::string& file, const Options& options) {
  const auto owns = [&](const std::string& spec) {
    std::error_code absent;
    return std::filesystem::equivalent(tuning_path(spec), file, absent);
  };
  if (!is_tuning_file(file)) return false;
  if (std::ranges::any_of(options.specs, owns)) return true;
  throw InputError(fmt::format("{}: this is a tuning file; name its spec, which finds it", file));
}

}  // namespace

std::vector<Spec> read_selected(const Options& options) {
  const Targets targets = parse_targets(options.targets);
  std::vector<Spec> specs;
  for (const std::string& file : options.specs) {
    if (belongs_to_a_spec(file, options)) continue;
    Spec& spec = specs.emplace_back(read_spec(file));
    const Targets declared = spec.targets;
    if (!targets.empty()) spec.targets = targets;
    for (const std::string& warning : apply_tuning(spec, declared))
      fmt::print(stderr, "ptxgen: warning: {}\n", warning);
  }
  if (options.kernels.empty()) return specs;

  for (const std::string& name : options.kernels) check_kernel_exists(name, specs, options);
  for (Spec& spec : specs) {
    std::erase_if(spec.problems,
                  [&](const auto& problem) { return std::ranges::count(options.kernels, problem.name) == 0; });
  }
  std::erase_if(specs, [](const Spec& spec) { return spec.problems.empty(); });
  return specs;
}

void check_rows(const Options& options) {
  for (const std::int64_t m : options.rows) {
    if (m < 1) throw InputError(fmt::format("--m: found {}; expected positive row counts between commas", m));
  }
}

std::size_t count_kernels(const std::vector<Spec>& specs) {
  std::size_t count = 0;
  for (const Spec& spec : specs) count += spec.problems.size();
  return count;
}

Targets runnable_targets(const Spec& spec, const Options& options, const Device& device) {
  Targets runnable;
  std::vector<std::string_view> refused;
  for (const ptx::Target* target : spec.targets) {
    if (device.can_run(*target)) {
      runnable.push_back(target);
    } else {
      refused.push_back(target->name);
    }
  }
  if (runnable.empty() || (!refused.empty() && !options.targets.empty())) {
    throw SystemError(
        fmt::format("{}: {} cannot run code for {}; choose another --target, or for run and verify --device sim",
                    spec.file.string(), device.name(), fmt::join(refused, " or ")));
  }
  return runnable;
}

}  // namespace ptxgen::generator
