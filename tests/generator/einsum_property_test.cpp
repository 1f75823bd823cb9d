// Random einsums, from spec text to launch, against the reference. A failure prints a spec and the sizes to run it at.
#include <array>
#include <cstring>
#include <set>

#include <doctest/doctest.h>

#include "generator/check/coverage.hpp"
#include "generator/check/einsum_operands.hpp"
#include "generator/check/trial.hpp"
#include "random_einsum.hpp"
#include "support.hpp"

namespace ptxgen::generator {
namespace {

using Numbers = std::vector<std::int64_t>;
using test::EinsumRecipe;

/// --rand-seed=N adds to it, for other cases than the usual ones.
constexpr std::uint64_t kSeed = 2718;

/// What a caller gets who reads in0 through the view instead of launching.
Bytes read_through(const Numbers& view, const Tensor& in, const Bytes& input, const Tensor& out) {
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
  /// A GPU spends far longer compiling a case than the simulator spends running it.
  int rounds(int simulated) const { return device.is_simulated() ? simulated : (simulated + 11) / 12; }

  Numbers extents(std::int64_t count, std::int64_t least, std::int64_t most) {
    Numbers drawn(count);
    for (std::int64_t& extent : drawn) extent = least + random.below(most - least + 1);
    return drawn;
  }

  const ptx::Target& next_target() {
    constexpr std::array kNames{"sm_90a", "sm_80", "sm_90a", "sm_80", "sm_75"};
    const ptx::Target& target = *ptx::find_target(kNames[cases++ % kNames.size()]);
    return device.can_run(target) ? target : *ptx::find_target("sm_75");
  }

  void check(const EinsumRecipe& recipe) {
    const auto [keys, sizes] = test::random_einsum(recipe, random);
    const ptx::Target& target = next_target();
    const std::string place = test::spec_with(keys) + " for " + std::string{target.name} + " at " + to_string(sizes);
    INFO(place);
    try {
      check(test::problem_with(keys), sizes, target);
    } catch (const std::exception& error) {
      FAIL_CHECK(std::string{error.what()});
    }
  }

  void check(const emitters::Problem& problem, const Sizes& sizes, const ptx::Target& target) {
    const auto& einsum = std::get<emitters::EinsumProblem>(problem.operation);
    const LoadedKernel kernel = device.load(emitters::describe(problem), emitters::emit(problem, target));
    const Operands operands = seeded_operands(problem, sizes, cases);
    CHECK(Trial{problem, sizes, operands}.check(device, kernel).failure == "");

    const Numbers values = values_of(kernel.kernel().variables, sizes);
    const model::Plan plan = kernel.plan(values);
    const std::vector<Tensor> tensors = tensors_at(einsum, sizes);
    CHECK(plan.workspace_bytes <= einsum.workspace_limit);
    CHECK(plan.steps.empty() == (tensors.back().count() == 0));
    const model::Variant& variant = kernel.code().variants[plan.variant];
    if (plan.steps.size() > variant.steps.size()) ++looped;
    if (plan.steps.size() > 1) ++in_several_steps;
    if (!kernel.kernel().view) return;
    ++views;
    const Bytes viewed =
        read_through(model::view_strides(kernel.kernel(), values), tensors[0], operands.at("in0"), tensors[1]);
    CHECK(make_judge(problem, sizes, operands)(viewed).failure == "");
  }

  Device device{DeviceKind::Auto};
  Random random{kSeed + doctest::getContextOptions()->rand_seed};
  int cases = 0;
  int views = 0;
  int looped = 0;
  int in_several_steps = 0;
};

TEST_CASE_FIXTURE(Property, "small einsums of every form, some of them empty") {
  for (int i = 0; i < rounds(720); ++i) {
    check({.extents = extents(i % 6, i % 7 == 0 ? 0 : 1, 6), .inputs = 1 + random.below(5)});
  }
}

TEST_CASE_FIXTURE(Property, "a permutation or a diagonal is also a view") {
  for (int i = 0; i < rounds(120); ++i) check({.extents = extents(1 + i % 4, 1, 9), .keep_all_labels = true});
  CHECK(views == cases);
}

TEST_CASE_FIXTURE(Property, "extents on both sides of each vector, warp and block") {
  std::set<std::int64_t> edges;
  for (const std::int64_t tile : {2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384}) {
    edges.insert({tile - 1, tile, tile + 1});
    if (tile > 16) edges.insert({tile - 16, tile + 16});
  }
  for (const std::int64_t edge : edges) {
    for (int i = 0; i < rounds(12); ++i) {
      Numbers drawn{edge};
      if (random.below(4) != 0)
        drawn.push_back(edge > 600 ? 1 + random.below(4) : (2 << random.below(5)) + random.below(3) / 2);
      if (edge < 100 && random.below(2) == 0) drawn.push_back(1 + random.below(8));
      const bool summed = cases % 2 == 0;
      check({.extents = drawn,
             .inputs = 1 + random.below(2),
             .sum_first_label = summed,
             .keep_all_labels = !summed && i % 3 != 1});
    }
  }
}

TEST_CASE_FIXTURE(Property, "sums that are long enough to be split over blocks") {
  for (const std::int64_t length : {4099, 20'000, 100'003, 131'072}) {
    for (int i = 0; i < rounds(18); ++i) {
      const Numbers drawn = i % 2 == 0 ? Numbers{length} : Numbers{length, length > 20'000 ? 2 : 16};
      check({.extents = drawn, .inputs = 1 + random.below(2), .sum_first_label = true});
    }
  }
  CHECK(in_several_steps > 0);
}

TEST_CASE_FIXTURE(Property, "trees in a small workspace") {
  for (int i = 0; i < rounds(144); ++i) {
    check({.extents = extents(4, 5, 14), .inputs = 3 + random.below(4), .tight_workspace = true});
  }
  CHECK(looped > 0);
}

TEST_CASE_FIXTURE(Property, "more operands than the exact search takes") {
  for (const std::int64_t inputs : {12, 13, 40, 256}) check({.extents = extents(6, 2, 3), .inputs = inputs});
}

}  // namespace
}  // namespace ptxgen::generator
