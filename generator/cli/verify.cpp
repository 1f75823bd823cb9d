#include <algorithm>
#include <cstdio>
#include <optional>
#include <set>

#include <fmt/format.h>

#include "generator/check/checker.hpp"
#include "generator/check/coverage.hpp"
#include "generator/check/model_weights.hpp"
#include "generator/check/trial.hpp"
#include "generator/cli/progress.hpp"
#include "generator/cli/selection.hpp"
#include "generator/error.hpp"

namespace ptxgen::generator {
namespace {

// How far into a range it is worth going, in products: about a second's work on each device.
constexpr double kSimulatedProducts = 0x1p26;
constexpr double kGpuProducts = 0x1p38;

/// What one launch is checked with.
struct Case {
  Sizes sizes;
  const WeightSource* weights = nullptr;  ///< Or else random ones.

  bool operator==(const Case&) const = default;
};

/// A ranged n or k can only be that of the weights.
std::vector<model::Variable> pinned_to(const LayerShape& shape, std::vector<model::Variable> variables) {
  for (model::Variable& variable : variables) {
    if (variable.name != "m") variable.min = variable.max = variable.name == "n" ? shape.n : shape.k;
  }
  return variables;
}

Sizes with_one_row(const std::vector<model::Variable>& pinned) {
  Sizes sizes;
  for (const model::Variable& variable : pinned) sizes[variable.name] = variable.name == "m" ? 1 : variable.max;
  return sizes;
}

/// Checks one problem's kernels. Its targets share a trial wherever they follow one another with the same case.
class Verifier {
 public:
  Verifier(const Device& device, const emitters::Problem& problem, const ModelWeights* model, Progress& progress)
      : device_(device), problem_(problem), model_(model), progress_(progress) {
    if (model) sources_ = model->sources_for(problem);
  }

  /// Prints one line.
  bool verify(const emitters::Emitted& emitted) {
    const std::string title = fmt::format("{} {}", problem_.name, emitted.module.target->name);
    const LoadedKernel kernel = device_.load(emitters::describe(problem_), emitted);
    const auto& variables = kernel.kernel().variables;

    Verdict total;
    std::set<Sizes> all_sizes;
    std::set<std::optional<std::size_t>> variants;
    for (const Case& next : cases_for(variables, emitted.variants)) {
      std::string place = next.sizes.empty() ? title : fmt::format("{} at {}", title, to_string(next.sizes));
      if (next.weights) place += " on " + next.weights->text();
      const Verdict verdict = check(kernel, next, place);
      if (!verdict.ok()) {
        progress_.print(stdout, fmt::format("FAIL {}: {}\n", place, verdict.failure));
        return false;
      }
      total.compared += verdict.compared;
      total.worst = std::max(total.worst, verdict.worst);
      all_sizes.insert(next.sizes);
      variants.insert(variant_at(variables, emitted.variants, next.sizes));
    }
    const std::string coverage = variables.empty() ? ""
                                                   : fmt::format("{} of {} variants at {} sizes, ", variants.size(),
                                                                 emitted.variants.size(), all_sizes.size());
    progress_.print(stdout, fmt::format("ok   {}: {}{}{} outputs, worst error {:.0f}% of its bound\n", title, origin(),
                                        coverage, total.compared, 100 * total.worst));
    return true;
  }

 private:
  /// A model's first layer meets every variant. The others may be hundreds, so each gets one launch.
  std::vector<Case> cases_for(const std::vector<model::Variable>& variables,
                              std::span<const model::Variant> variants) const {
    const WeightSource* const first = sources_.empty() ? nullptr : sources_.data();
    std::vector<Case> cases;
    for (Sizes& sizes :
         checker_of(problem_)->covering_sizes(first ? pinned_to(first->shape, variables) : variables, variants,
                                              device_.is_simulated() ? kSimulatedProducts : kGpuProducts)) {
      cases.push_back({std::move(sizes), first});
    }
    for (const WeightSource& source : sources_) {
      if (&source != first) cases.push_back({with_one_row(pinned_to(source.shape, variables)), &source});
    }
    return cases;
  }

  std::string origin() const {
    if (!model_) return "";
    if (sources_.empty()) return "random data, as no layer of the model fits, ";
    return sources_.size() == 1 ? sources_[0].text() + ", " : fmt::format("{} layers of the model, ", sources_.size());
  }

  Verdict check(const LoadedKernel& kernel, const Case& next, const std::string& place) {
    if (!trial_ || case_ != next) {
      trial_.reset();  // A stack of experts may take gigabytes.
      case_ = next;
      Operands weights = next.weights ? model_->read(*next.weights, problem_) : Operands{};
      trial_.emplace(problem_, next.sizes, seeded_operands(problem_, next.sizes, 0, std::move(weights)));
    }
    try {
      return trial_->check(device_, kernel);
    } catch (const model::Error& error) {
      throw SystemError(fmt::format("{}: {}", place, error.what()));
    }
  }

  const Device& device_;
  const emitters::Problem& problem_;
  const ModelWeights* model_;
  Progress& progress_;
  std::vector<WeightSource> sources_;
  Case case_;
  std::optional<Trial> trial_;
};

/// Refuses the wrong model before any kernel has taken its time.
void check_model_fits(const ModelWeights& model, const std::vector<Spec>& specs) {
  bool is_used = false;
  for (const Spec& spec : specs) {
    for (const emitters::Problem& problem : spec.problems) is_used |= !model.sources_for(problem).empty();
  }
  if (!is_used) model.checkpoint().fail("none of its weights fits any of these kernels; import it to get some that do");
}

}  // namespace

Exit verify(const Options& options, Emitter emit) { return verify(read_selected(options), options, emit); }

Exit verify(const std::vector<Spec>& specs, const Options& options, Emitter emit) {
  std::optional<ModelWeights> model;
  if (options.model) check_model_fits(model.emplace(*options.model), specs);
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
      Verifier verifier{device, problem, model ? &*model : nullptr, progress};
      for (const ptx::Target* target : targets) {
        ++(verifier.verify(emit(problem, *target, spec.pins_of(problem, *target))) ? passed : failed);
      }
      progress.advance();
    }
  }
  progress.print(stdout, fmt::format("{} passed, {} failed\n", passed, failed));
  return failed == 0 ? Exit::Done : Exit::Difference;
}

}  // namespace ptxgen::generator
