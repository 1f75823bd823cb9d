#include "emitters/linear/linear.hpp"

#include <algorithm>
#include <bit>
#include <stdexcept>

#include <fmt/format.h>

#include "emitters/linear/cost_model.hpp"
#include "emitters/matmul/skinny.hpp"
#include "emitters/module_builder.hpp"

namespace ptxgen::emitters {
namespace {

using model::Expr;
using model::OperandRole;

constexpr int kMostPlainRows = 8;

/// The problem as one bucket sees it. A block of scales that covers a whole axis grows to a size
/// that every index is known to be below.
LinearProblem narrowed(LinearProblem problem, std::int64_t most_rows) {
  problem.m.max = most_rows;
  if (auto& plane = problem.weight.scales) {
    if (plane->rows >= problem.n.max) plane->rows = std::int64_t{1} << 31;
    if (plane->columns >= problem.k.max) plane->columns = std::int64_t{1} << 31;
  }
  return problem;
}

int tile_rows(std::int64_t rows, int most) {
  return static_cast<int>(std::bit_ceil(std::min<std::uint64_t>(rows, most)));
}

}  // namespace

void describe(const LinearProblem& problem, model::Kernel& kernel) {
  const model::WeightInfo& weight = info(problem.weight.kind);
  const Expr m = declare(kernel, "m", problem.m, 0);
  const Expr n = declare(kernel, "n", problem.n, 1);
  const Expr k = declare(kernel, "k", problem.k, weight.k_multiple, weight.k_multiple);
  kernel.op = "linear";
  kernel.weights = {problem.weight, n, k};
  kernel.operands.push_back(matrix("x", OperandRole::Input, problem.input, m, k, problem.x_stride));
  kernel.operands.push_back(matrix("w", OperandRole::Weight, weight.codes, n, k));
  if (const auto& plane = problem.weight.scales) {
    kernel.operands.push_back(
        matrix("scales", OperandRole::Weight, plane->element, ceil_div(n, plane->rows), ceil_div(k, plane->columns)));
  }
  kernel.operands.push_back(matrix("y", OperandRole::Output, problem.output, m, n, problem.y_stride));
}

std::string to_string(const LinearProblem& problem) {
  std::string text = fmt::format("linear, {} x times {} weights to {}, {}, {}, {}", info(problem.input).name,
                                 info(problem.weight.kind).name, info(problem.output).name, to_string("m", problem.m),
                                 to_string("n", problem.n), to_string("k", problem.k));
  if (const auto& plane = problem.weight.scales) {
    text += fmt::format(", {} scales for {} x {}", info(plane->element).name, plane->rows, plane->columns);
  }
  if (problem.x_stride) text += fmt::format(", x_stride = {}", *problem.x_stride);
  if (problem.y_stride) text += fmt::format(", y_stride = {}", *problem.y_stride);
  return text;
}

std::vector<Bucket> plan(const LinearProblem& problem, std::int64_t align, const ptx::Target& target) {
  std::vector<Bucket> buckets;
  // Each power of two has a tile of its own, up to the largest, which then serves all the rest.
  for (std::int64_t rows = problem.m.ranged ? 1 : problem.m.max;; rows *= 2) {
    const bool skinny = !skinny_obstacle(narrowed(problem, rows), align, target);
    const int largest_tile = skinny ? kMostSkinnyRows : kMostPlainRows;
    if (rows >= largest_tile) rows = skinny ? kMostSkinnyM : problem.m.max;
    rows = std::min(rows, problem.m.max);
    const LinearProblem bucket = narrowed(problem, rows);
    const int x_rows = tile_rows(rows, largest_tile);
    buckets.push_back({rows, skinny ? LinearSchedule{best_skinny_schedule(bucket, x_rows, target)}
                                    : PlainSchedule{.x_rows = x_rows}});
    if (rows == problem.m.max) return buckets;
  }
}

Emitted emit(const Problem& problem, const ptx::Target& target, const std::vector<Bucket>& buckets) {
  const auto& linear = std::get<LinearProblem>(problem.operation);
  const model::Kernel interface = describe(problem);
  ModuleBuilder module{problem.name + ": " + to_string(linear), target};
  for (const Bucket& bucket : buckets) {
    const LinearProblem part = narrowed(linear, bucket.most_rows);
    const std::string name = fmt::format("{}_m{}", entry_prefix(problem), bucket.most_rows);
    const Expr guard = &bucket == &buckets.back() ? 1 : at_most(expression("m", linear.m), bucket.most_rows);
    if (const auto* skinny = std::get_if<SkinnySchedule>(&bucket.schedule)) {
      auto reason = skinny_obstacle(part, problem.align, target);
      if (!reason) reason = refusal(part, *skinny, target);
      if (reason)
        throw std::invalid_argument(
            fmt::format("{} cannot take the schedule {}: {}", problem.name, to_string(*skinny), *reason));
      module.add({guard, "skinny", to_string(*skinny)}, emit_skinny(interface, name, part, *skinny, target));
    } else {
      const auto& plain = std::get<PlainSchedule>(bucket.schedule);
      module.add({guard, "plain", to_string(plain)}, emit_plain(interface, name, part, plain, target));
    }
  }
  return module.finish();
}

}  // namespace ptxgen::emitters
