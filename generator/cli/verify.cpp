#include <algorithm>
#include <cstdio>
#include <optional>
#include <set>

#include <fmt/format.h>

#include "generator/check/coverage.hpp"
#include "generator/check/trial.hpp"
#include "generator/cli/progress.hpp"
#include "generator/cli/selection.hpp"
#include "generator/error.hpp"

namespace ptxgen::generator {
namespace {

// How far into a range it is worth going, in products: about a second's work on each device.
constexpr double kSimulatedProducts = 0x1p26;
constexpr double kGpuProducts = 0x1p38;

/// Checks one problem's kernels. Its targets share a trial wherever they follow one another at the same sizes.
class Verifier {
 public:
  Verifier(const Device& device, const emitters::Problem& problem, Progress& progress)
      : device_(device), problem_(problem), progress_(progress) {}

  /// Prints one line.
  bool verify(const emitters::Emitted& emitted) {
    const std::string title = fmt::format("{} {}", problem_.name, emitted.module.target->name);
    const LoadedKernel kernel = device_.load(emitters::describe(problem_), emitted);
    const auto& variables = kernel.kernel().variables;
    const std::vector<Sizes> all_sizes = covering_sizes(problem_, variables, emitted.variants,
                                                        device_.is_simulated() ? kSimulatedProducts : kGpuProducts);

    Verdict total;
    std::set<std::optional<std::size_t>> variants;
    for (const Sizes& sizes : all_sizes) {
      const std::string place = sizes.empty() ? title : fmt::format("{} at {}", title, to_string(sizes));
      const Verdict verdict = check(kernel, sizes, place);
      if (!verdict.ok()) {
        progress_.print(stdout, fmt::format("FAIL {}: {}\n", place, verdict.failure));
        return false;
      }
      total.compared += verdict.compared;
      total.worst = std::max(total.worst, verdict.worst);
      variants.insert(variant_at(variables, emitted.variants, sizes));
    }
    const std::string coverage = variables.empty() ? ""
                                                   : fmt::format("{} of {} variants at {} sizes, ", variants.size(),
                                                                 emitted.variants.size(), all_sizes.size());
    progress_.print(stdout, fmt::format("ok   {}: {}{} outputs, worst error {:.0f}% of its bound\n", title, coverage,
                                        total.compared, 100 * total.worst));
    return true;
  }

 private:
  Verdict check(const LoadedKernel& kernel, const Sizes& sizes, const std::string& place) {
    if (!trial_ || trial_->sizes() != sizes) trial_.emplace(problem_, sizes);
    try {
      return trial_->check(device_, kernel);
    } catch (const model::Error& error) {
      throw SystemError(fmt::format("{}: {}", place, error.what()));
    }
  }

  const Device& device_;
  const emitters::Problem& problem_;
  Progress& progress_;
  std::optional<Trial> trial_;
};

}  // namespace

Exit verify(const Options& options, Emitter emit) {
  const std::vector<Spec> specs = read_selected(options);
  const Device device{options.device};
  Progress progress{"verifying", count_kernels(specs)};
  int passed = 0;
  int failed = 0;
  for (const Spec& spec : specs) {
    const Targets targets = runnable_targets(spec, options, device);
    progress.print(stdout, fmt::format("{} on {}\n", spec.file.string(), device.name()));
    for (const ptx::Target* target : spec.targets) {
      if (device.can_run(*target)) continue;
      progress.print(stdout, fmt::format("skip {}: this device cannot run it\n", target->name));
    }
    for (const emitters::Problem& problem : spec.problems) {
      Verifier verifier{device, problem, progress};
      for (const ptx::Target* target : targets) {
        ++(verifier.verify(emit(problem, *target)) ? passed : failed);
      }
      progress.advance();
    }
  }
  progress.print(stdout, fmt::format("{} passed, {} failed\n", passed, failed));
  return failed == 0 ? Exit::Done : Exit::Difference;
}

}  // namespace ptxgen::generator
