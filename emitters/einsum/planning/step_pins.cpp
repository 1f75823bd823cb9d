#include "emitters/einsum/planning/step_pins.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <stdexcept>

#include <fmt/format.h>

#include "emitters/einsum/planning/steps.hpp"
#include "emitters/kit/settings.hpp"

namespace ptxgen::emitters {
namespace {

using Kind = RouteChoice::Kind;

constexpr std::array<std::string_view, 5> kRouteNames{"auto", "generic", "transpose", "gemm", "bricks"};

/// The best shapes of tile, by the model, that are also tried at every depth and with splits.
constexpr int kShapesVaried = 4;

Settings settings_of(RouteChoice& choice) {
  if (choice.kind == Kind::Transpose)
    return {{"read_bytes", &choice.runs.read_bytes}, {"written_bytes", &choice.runs.written_bytes}};
  if (choice.kind == Kind::Bricks) {
    return {{"threads", &choice.limits.threads},
            {"sums", &choice.limits.sums},
            {"depth", &choice.limits.depth},
            {"splits", &choice.splits}};
  }
  if (choice.kind != Kind::Gemm) return {};
  return {{"rows", &choice.volumes.rows},
          {"columns", &choice.volumes.columns},
          {"depth", &choice.volumes.depth},
          {"splits", &choice.splits},
          {"parts", &choice.parts}};
}

/// The steps of the first variant, which serves the best aligned sizes.
Steps fastest_steps(const EinsumProblem& einsum, const Job& job) {
  return {einsum, plan_einsum(einsum).value(), ProblemSizes{einsum, true}, job};
}

std::string why_unsuited(const RouteChoice& choice) {
  if (choice.kind == Kind::Transpose) {
    return fmt::format(
        "the step has no such tiles; it must only rearrange, in runs that are powers of two from {} to {}",
        TileRuns::kLeastBytes, TileRuns::kMostBytes);
  }
  if (choice.kind == Kind::Bricks) {
    return fmt::format(
        "the step has no such bricks; it must sum the products of two operands, and each split needs {} terms and "
        "room in the workspace",
        kLeastSplitTerms);
  }
  return fmt::format(
      "the step has no such tiles; it must be a product that about fills rows of [{}], columns of [{}] and a depth of "
      "[{}], and each split needs {} terms and room in the workspace",
      fmt::join(kTileRows, ", "), fmt::join(kTileColumns, ", "), fmt::join(kTileDepths, ", "), kLeastSplitTerms);
}

/// Choices that lead to different kernels.
class Collection {
 public:
  Collection(const EinsumProblem& einsum, const Job& job, std::int64_t step)
      : steps_(fastest_steps(einsum, job)), step_(step) {}

  /// Gives the estimate, if the choice suits the step.
  std::optional<double> add(RouteChoice choice) {
    const std::optional<Route> route = steps_.route_of(step_, Means::TilesAndScratch, choice);
    if (!route) return std::nullopt;
    std::string kernels;
    for (const ScheduledProgram& launch : route->launches) kernels += to_string(launch) + ';';
    if (seen_.insert(kernels).second) {
      const std::string name{kRouteNames[static_cast<std::size_t>(choice.kind)]};
      candidates_.push_back({{name, to_string(settings_of(choice))}, route->microseconds});
    }
    return route->microseconds;
  }

  const std::vector<Candidate>& candidates() const { return candidates_; }

 private:
  Steps steps_;
  std::int64_t step_;
  std::set<std::string> seen_;
  std::vector<Candidate> candidates_;
};

void add_transposes(Collection& collection) {
  for (int read = TileRuns::kLeastBytes; read <= TileRuns::kMostBytes; read *= 2) {
    for (int written = TileRuns::kLeastBytes; written <= TileRuns::kMostBytes; written *= 2)
      collection.add({.kind = Kind::Transpose, .runs = {read, written}});
  }
}

void add_contractions(Collection& collection) {
  std::multimap<double, TileVolumes> shapes;
  for (const int rows : kTileRows) {
    for (const int columns : kTileColumns) {
      const TileVolumes shape{rows, columns};
      if (const auto us = collection.add({.kind = Kind::Gemm, .volumes = shape})) shapes.emplace(*us, shape);
    }
  }
  for (int parts = 1; parts <= kPartsOfF32; ++parts) collection.add({.kind = Kind::Gemm, .parts = parts});
  auto shape = shapes.begin();
  for (int i = 0; i < kShapesVaried && shape != shapes.end(); ++i, ++shape) {
    for (const int depth : kTileDepths)
      collection.add({.kind = Kind::Gemm, .volumes = {shape->second.rows, shape->second.columns, depth}});
    for (const int splits : {1, 2, 4, 8})
      collection.add({.kind = Kind::Gemm, .volumes = shape->second, .splits = splits});
  }
}

/// Limits are varied only where bricks come near the model's own choice, since each takes a search.
void add_bricks(Collection& collection) {
  const std::optional<double> us = collection.add({.kind = Kind::Bricks});
  if (!us || *us > 2 * collection.candidates().front().estimate_us) return;
  for (const int threads : {64, 128, 256}) {
    for (const int sums : {8, 16, 32, 64}) {
      for (const int depth : {8, 0}) collection.add({.kind = Kind::Bricks, .limits = {threads, sums, depth}});
    }
  }
}

}  // namespace

RouteChoice read_choice(const ScheduleText& text) {
  const auto* const name = std::ranges::find(kRouteNames, text.route);
  if (name == kRouteNames.end())
    throw std::invalid_argument("a step's route is auto, generic, transpose, gemm or bricks");
  RouteChoice choice{static_cast<Kind>(name - kRouteNames.begin())};
  if (choice.kind == Kind::Gemm) choice.parts = 1;  // Unless the pin names them, it was tuned without parts.
  read_settings(text.settings, settings_of(choice));
  return choice;
}

std::optional<std::string> refusal(const EinsumProblem& einsum, const Job& job, const Pin& pin) {
  const RouteChoice choice = read_choice(pin.schedule);
  const bool has_no_matrices = choice.kind == Kind::Generic || choice.kind == Kind::Bricks;
  if (einsum.route == EinsumRoute::Generic || (einsum.route == EinsumRoute::Gemm && has_no_matrices))
    return "the spec asks for another route";
  const Steps steps = fastest_steps(einsum, job);
  if (pin.part.last >= std::ssize(steps.tree().programs)) return "the tree has no such step";
  if (!steps.route_of(pin.part.last, Means::TilesAndScratch, choice)) return why_unsuited(choice);
  return std::nullopt;
}

std::vector<Part> tunable_parts(const EinsumProblem& problem) {
  if (problem.route == EinsumRoute::Generic) return {};
  const LoweredTree tree = lower_tree(problem, plan_einsum(problem).value(), ProblemSizes{problem, true});
  std::vector<Part> parts;
  for (std::int64_t step = 0; step < std::ssize(tree.programs); ++step) {
    if (points(tree.programs[step].kept) != 0) parts.push_back({step, step});
  }
  return parts;
}

std::vector<Candidate> candidates(const EinsumProblem& einsum, const Job& job, const Part& part) {
  Collection collection{einsum, job, part.last};
  collection.add({});
  if (einsum.route != EinsumRoute::Gemm) collection.add({Kind::Generic});
  add_transposes(collection);
  add_contractions(collection);
  if (einsum.route != EinsumRoute::Gemm) add_bricks(collection);
  return collection.candidates();
}

}  // namespace ptxgen::emitters
