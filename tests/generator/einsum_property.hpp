// Random einsums, from spec text to launch, against the reference. A failure prints a spec and the sizes to run it at.
#pragma once

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <map>
#include <set>

#include <doctest/doctest.h>

#include "generator/check/coverage.hpp"
#include "generator/check/einsum/operands.hpp"
#include "generator/check/trial.hpp"
#include "random_einsum.hpp"
#include "support.hpp"
#include "tests/devices.hpp"
#include "tests/fenced_memory.hpp"

namespace ptxgen::generator {

using Numbers = std::vector<std::int64_t>;
using test::EinsumRecipe;

/// --rand-seed=N adds to it, for other cases than the usual ones.
inline constexpr std::uint64_t kSeed = 2718;

/// What a caller gets who reads in0 through the view instead of launching.
inline Bytes read_through(const Numbers& view, const Tensor& in, const Bytes& input, const Tensor& out) {
  Bytes output(out.bytes(), kPoison);
  for (std::int64_t i = 0; i < out.count(); ++i) {
    std::int64_t from = in.origin();
    std::int64_t to = 0;
    std::int64_t rest = i;
    for (std::size_t axis = 0; axis < view.size(); rest /= out.shape[axis++]) {
      from += rest % out.shape[axis] * view[axis];
      to += rest % out.shape[axis] * out.strides[axis];
    }
    std::memcpy(&output.at(to * out.element_bytes()), &input.at(from * in.element_bytes()), in.element_bytes());
  }
  return output;
}

struct Property {
  /// A GPU spends far longer compiling a case than the simulator spends running it, and so does a sanitized build.
  bool runs_all() const { return device.is_simulated() && !std::getenv("PTXGEN_SANITIZED"); }
  int rounds(int all) const { return runs_all() ? all : (all + 11) / 12; }

  Numbers extents(std::int64_t count, std::int64_t least, std::int64_t most) {
    Numbers drawn(count);
    for (std::int64_t& extent : drawn) extent = least + random.below(most - least + 1);
    return drawn;
  }

  const ptx::Target& next_target() {
    constexpr std::array kNames{"sm_90a", "sm_80", "sm_90a", "sm_80", "sm_75"};
    return *ptx::find_target(kNames[cases++ % kNames.size()]);
  }

  void check(const EinsumRecipe& recipe) {
    const auto [keys, sizes] = test::random_einsum(recipe, random);
    const ptx::Target& target = next_target();
    const std::string place = test::spec_with(keys) + " for " + std::string{target.name} + " at " + to_string(sizes);
    INFO(place);
    try {
      emitters::Problem problem = test::problem_with(keys);
      if (forces_tiles) std::get<emitters::EinsumProblem>(problem.operation).route = emitters::EinsumRoute::Gemm;
      check(problem, sizes, target);
    } catch (const std::exception& error) {
      FAIL_CHECK(std::string{error.what()});
    }
  }

  void check(const emitters::Problem& problem, const Sizes& sizes, const ptx::Target& target) {
    const auto& einsum = std::get<emitters::EinsumProblem>(problem.operation);
    const emitters::Emitted emitted = emitters::emit(problem, target, pins);
    const Device runner = test::device_for(target);
    const LoadedKernel kernel = runner.load(emitters::describe(problem), emitted);
    const Operands operands = seeded_operands(problem, sizes, cases);
    std::optional<test::FencedMemory> fenced;
    if (!runner.is_simulated()) fenced.emplace(runner.context());
    const Trial trial{problem, sizes, operands};
    CHECK(trial.check(runner, kernel, fenced ? fenced->allocator() : runtime::Allocator{}).failure == "");

    const Numbers values = values_of(kernel.kernel().variables, sizes);
    const model::Plan plan = kernel.plan(values);
    const std::vector<Tensor> tensors = tensors_at(einsum, sizes);
    CHECK(plan.workspace_bytes <= einsum.workspace_limit);
    CHECK(plan.steps.empty() == (tensors.back().count() == 0));
    const model::Variant& variant = kernel.code().variants[plan.variant];
    if (plan.steps.size() > variant.steps.size()) ++looped;
    if (plan.steps.size() > 1) ++in_several_steps;
    routes.insert(variant.route);
    for (const model::PlannedStep& step : plan.steps) {
      const ptx::Entry& entry =
          *std::ranges::find(emitted.module.entries, variant.steps[step.index].entry, &ptx::Entry::name);
      ran.push_back(entry.comment.front());
      most_blocks = std::max(most_blocks, step.grid[0]);
      const bool is_product = ran.back().find("contraction") != std::string::npos;
      if (is_product && std::ranges::count(entry.parameters, "continues", &ptx::Parameter::name) != 0) ++continued;
      for (const ptx::Op op : watched) launches_with[op] += uses(entry, op) ? 1 : 0;
    }
    if (!kernel.kernel().view) return;
    ++views;
    const Bytes viewed =
        read_through(model::view_strides(kernel.kernel(), values), tensors[0], operands.at("in0"), tensors[1]);
    CHECK(make_judge(problem, sizes, operands)(viewed).failure == "");
  }

  /// On each kind of target.
  void check_einsum(const std::string& keys, const Sizes& sizes = {}) {
    for (const char* name : {"sm_80", "sm_90a"}) {
      const ptx::Target& target = *ptx::find_target(name);
      INFO(keys, " for ", target.name, " at ", to_string(sizes));
      check(test::problem_with(R"("op": "einsum", )" + keys), sizes, target);
    }
  }

  Device device{DeviceKind::Auto};
  Random random{kSeed + doctest::getContextOptions()->rand_seed};
  /// As "route": "gemm" does, but also for what the reader would refuse it for.
  bool forces_tiles = false;
  emitters::Pins pins;
  std::vector<ptx::Op> watched;

  std::map<ptx::Op, int> launches_with;
  std::set<std::string> routes;
  std::vector<std::string> ran;  ///< The schedule of each launch.
  int cases = 0;
  int views = 0;
  int continued = 0;  ///< Contractions that could add to an earlier slice.
  std::uint32_t most_blocks = 0;
  int looped = 0;
  int in_several_steps = 0;
};

struct Tiles : Property {
  /// Mostly whole vectors, on both sides of a tile. Their product is at most `most`.
  Numbers tile_extents(std::int64_t count, double most) {
    constexpr std::array kExtents{2,  3,  7,  8,  12, 16,  17,  20,  24,  32,  36,
                                  48, 64, 64, 72, 96, 100, 128, 136, 200, 256, 264};
    while (true) {
      Numbers drawn(count);
      double product = 1;
      for (std::int64_t& extent : drawn)
        product *= static_cast<double>(extent = kExtents.at(random.below(kExtents.size())));
      if (product <= most) return drawn;
    }
  }

  std::ptrdiff_t launches_of(std::string_view words) const {
    return std::ranges::count_if(ran, [&](const std::string& text) { return text.find(words) != std::string::npos; });
  }
};

}  // namespace ptxgen::generator
