// How einsums are planned and compiled. tests/generator/einsum_property_test.cpp checks their results.
#include "emitters/einsum/einsum.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <random>

#include "emitters/einsum/planning/plan.hpp"
#include "ir/ptx/printer.hpp"
#include "runtime/model/plan.hpp"
#include "tests/emitters/support.hpp"

using namespace ptxgen;
using namespace test;
using namespace emitters;

namespace {

constexpr double kNoLimit = std::numeric_limits<double>::infinity();

EinsumPlan plan_of(const Problem& problem) { return plan_einsum(std::get<EinsumProblem>(problem.operation)).value(); }

bool has_text(const Problem& problem, std::string_view text) {
  return print(emit(problem, target("sm_80")).module).find(text) != std::string::npos;
}

model::Plan launch_plan(const Problem& problem, const std::vector<std::int64_t>& values) {
  return make_plan(describe(problem), {.variants = emit(problem, target("sm_80")).variants}, values, 132);
}

/// The least time over every order of pairs.
double brute_force(const Network& network, const std::vector<std::pair<int, AxisSet>>& live, const Tree& steps) {
  if (live.size() == 1) return microseconds(network, steps, network.extents);
  double best = kNoLimit;
  for (std::size_t i = 0; i < live.size(); ++i) {
    for (std::size_t j = 0; j < i; ++j) {
      auto rest = live;
      std::erase(rest, live[i]);
      std::erase(rest, live[j]);
      AxisSet needed = network.output;
      for (const auto& [tensor, axes] : rest) needed |= axes;
      Tree longer = steps;
      longer.push_back({{live[i].first, live[j].first},
                        live[i].second | live[j].second,
                        (live[i].second | live[j].second) & needed});
      rest.emplace_back(network.inputs.size() + steps.size(), longer.back().result);
      best = std::min(best, brute_force(network, rest, longer));
    }
  }
  return best;
}

}  // namespace

TEST_CASE("the exact search finds the best of all orders") {
  for (unsigned seed = 0; seed < 30; ++seed) {
    std::mt19937 random{seed};
    Network network{.inputs = std::vector<AxisSet>(5), .output = 1, .input_products = 2e7, .temporary_products = 2e7};
    for (int axis = 0; axis < 8; ++axis) {
      network.extents.push_back(2 << random() % 8);
      const std::size_t first = random() % 5;
      for (const std::size_t operand : {first, (first + 1 + random() % 4) % 5})
        network.inputs[operand] |= AxisSet{1} << axis;
    }
    std::vector<std::pair<int, AxisSet>> live;
    live.reserve(network.inputs.size());
    for (const AxisSet axes : network.inputs) live.emplace_back(live.size(), axes);
    CHECK(microseconds(network, pairwise_tree(network, kNoLimit), network.extents) ==
          doctest::Approx(brute_force(network, live, {})));
  }
}

TEST_CASE("the greedy search follows a long chain from its thin end") {
  Network network{.extents = std::vector<double>(40, 1000), .inputs = {1}, .output = AxisSet{1} << 39};
  for (int i = 38; i >= 0; --i) network.inputs.push_back(AxisSet{3} << i);
  for (const TreeStep& step : pairwise_tree(network, kNoLimit)) CHECK(volume(step.result, network.extents) == 1000);
}

TEST_CASE("private axes are summed first, and temporaries share the workspace") {
  const EinsumPlan sums = plan_of(einsum("ia,jb->ij", "f32", "[[500, 4000], [500, 4000]]"));
  REQUIRE(sums.tree.size() == 3);
  CHECK(sums.tree[0].operands.size() == 1);
  CHECK(sums.tree[1].operands.size() == 1);

  const EinsumPlan chain = plan_of(
      einsum("a,ab,bc,cd,de,ef->f", "f32", "[[900], [900, 900], [900, 900], [900, 900], [900, 900], [900, 900]]"));
  CHECK(chain.tree.size() == 5);
  CHECK(chain.most_workspace == 2 * 900 * 4);
}

TEST_CASE("a tree over the limit is sliced, at any size, and one that cannot be is refused") {
  const std::string limit = R"(, "workspace_limit": 1000000)";
  const Problem fixed = einsum("ij,jk,kl->il", "bf16", "[[2000, 2000], [2000, 2000], [2000, 2000]]", limit);
  CHECK(plan_of(fixed).pairwise);
  CHECK(launch_plan(fixed, {}).workspace_bytes <= 1000000);
  CHECK(launch_plan(fixed, {}).steps.size() > 2);

  const Problem named = einsum("ij,jk,kl->il", "f32", R"([["n", "n"], ["n", "n"], ["n", "n"]])", limit);
  for (const std::int64_t n : {1, 100, 5000}) CHECK(launch_plan(named, {n}).workspace_bytes <= 1000000);
  CHECK_THROWS(
      einsum("ij,jk,kl->il", "f32", "[[9000, 9000], [9000, 9000], [9000, 9000]]", R"(, "workspace_limit": 16)"));
}

TEST_CASE("a factor that comes last in the equation makes no temporary larger than a matrix") {
  const Problem problem = einsum("ij,jk,kl,jk->il", "f32", "[[500, 500], [500, 500], [500, 500], [500, 500]]");
  const EinsumPlan plan = plan_of(problem);
  CHECK(plan.pairwise);
  for (const TreeStep& step : plan.tree) CHECK(std::popcount(step.result) <= 2);
  CHECK(planned_flops(std::get<EinsumProblem>(problem.operation)) < 5 * 500.0 * 500 * 500);
}

TEST_CASE("no route puts a batch where a grid ends at 65,535") {
  for (const auto& [problem, route] :
       {std::pair{einsum("bij,bjk->bik", "f16", R"([["b", 64, 64], ["b", 64, 64]])", R"(, "route": "generic")"),
                  "generic"},
        {einsum("bij,bjk->bik", "f16", R"([["b", 64, 64], ["b", 64, 64]])", R"(, "route": "gemm")"), "gemm"},
        {einsum("bij->bji", "f16", R"([["b", 64, 64]])"), "transpose"}}) {
    for (const char* card : {"sm_80", "sm_90a"}) {
      const model::Code code{.variants = emit(problem, target(card)).variants};
      const model::Plan plan = make_plan(describe(problem), code, std::array<std::int64_t, 1>{1'000'000}, 132);
      CHECK(code.variants[plan.variant].route == route);
      for (const model::PlannedStep& step : plan.steps) CHECK(std::max(step.grid[1], step.grid[2]) <= 65'535);
    }
  }
}

TEST_CASE("a long dot product fills the GPU, and an empty output launches nothing") {
  const model::Plan dot = launch_plan(einsum("i,i->", "f32", "[[67108864], [67108864]]"), {});
  REQUIRE(dot.steps.size() == 2);
  CHECK(dot.steps[0].grid[0] * dot.steps[0].grid[1] >= emitters::card_for(target("sm_80")).sms * 4);
  CHECK(launch_plan(einsum("ij,jk->ik", "f32", "[[0, 4], [4, 3]]"), {}).steps.empty());
  CHECK(launch_plan(einsum("i,j,j->i", "f32", R"([["n"], [5], [5]])", R"(, "route": "tree")"), {0}).steps.empty());
}

TEST_CASE("kernels use vectors, never divide, and have 64-bit indices only where they need them") {
  CHECK(has_text(einsum("ij->j", "bf16", "[[4096, 4096]]"), "ld.global.v4.b32"));
  CHECK(has_text(einsum("ij,ij->ij", "f32", R"([["a", "b"], ["a", "b"]])"), "st.global.v4.b32"));
  for (const char* shapes :
       {"[[77, 33, 55], [55, 33]]", "[[70001, 70003, 55], [55, 70003]]", R"([["a", "b", "c"], ["c", "b"]])"}) {
    CHECK_FALSE(has_text(einsum("abc,cb->ba", "f32", shapes), "div."));
  }
  const std::string untiled = R"(, "route": "generic")";
  CHECK_FALSE(has_text(einsum("ij->ji", "u8", "[[40000, 40000]]", untiled), "index_bits=64"));
  CHECK(has_text(einsum("ij->ji", "u8", "[[70000, 70000]]", untiled), "index_bits=64"));
}

TEST_CASE("a long chain of large matrices is sliced with no step done twice") {
  const std::string labels = "abcdefghijklmnopqrstuvwxyzABCDE";
  std::string equation = "ab", shapes = "[8192, 8192]";
  for (std::size_t i = 1; i + 1 < labels.size(); ++i) {
    equation += "," + labels.substr(i, 2);
    shapes += ", [8192, 8192]";
  }
  const Problem problem = einsum(equation + "->aE", "f32", "[" + shapes + "]");
  CHECK(plan_of(problem).typical_slices > 1);
  CHECK(planned_flops(std::get<EinsumProblem>(problem.operation)) == 29 * 2 * 8192.0 * 8192 * 8192);
}

TEST_CASE("one loop nest is not chosen if it would take hours at the largest sizes") {
  const auto plan = [](int most) {
    return plan_of(einsum("ij,jk,kl->il", "f32", R"([["n", "n"], ["n", "n"], ["n", "n"]])",
                          fmt::format(R"(, "extents": {{"n": {{"typical": 4, "max": {}}}}})", most)));
  };
  CHECK_FALSE(plan(16).pairwise);
  CHECK(plan(4096).pairwise);
}

TEST_CASE("a sum that is empty at launch reads nothing, so that no infinity can reach its zeros") {
  const Problem problem = einsum("j,->", "f32", R"([["j"], []])", R"(, "route": "tree")");
  const model::Plan plan = launch_plan(problem, {0});
  const Emitted emitted = emit(problem, target("sm_80"));
  REQUIRE(plan.steps.size() == 1);
  const auto entry =
      std::ranges::find(emitted.module.entries, emitted.variants[plan.variant].steps[0].entry, &ptx::Entry::name);
  CHECK_FALSE(uses(*entry, ptx::Op::LoadGlobal));
  CHECK(uses(*entry, ptx::Op::StoreGlobal));
}

TEST_CASE("the route follows the cost, also at the sizes of a launch") {
  const auto route = [](const Problem& problem, const std::vector<std::int64_t>& values = {}) {
    const model::Code code{.variants = emit(problem, target("sm_90a")).variants};
    return code.variants[make_plan(describe(problem), code, values, 132).variant].route;
  };
  CHECK(route(einsum("nc,nc->n", "f32", "[[1000000, 2], [1000000, 2]]")) == "generic");
  CHECK(route(einsum("bij,bjk->bik", "f32", "[[100000, 3, 3], [100000, 3, 3]]")) == "generic");
  CHECK(route(einsum("ij,jk->ik", "bf16", "[[1024, 1024], [1024, 1024]]", R"(, "route": "generic")")) == "generic");

  const Problem product =
      einsum("bik,bkj->bij", "bf16", R"([["b", "i", "k"], ["b", "k", "j"]])", R"(, "extents": {"b": {"typical": 8}})");
  CHECK(route(product, {8, 1024, 1024, 1024}) == "gemm");
  CHECK(route(product, {3, 333, 777, 5001}) == "gemm");
  CHECK(route(product, {1000000, 4, 4, 4}) == "generic");
  CHECK(route(product, {1, 1, 4096, 4096}) == "generic");

  const Problem transpose = einsum("bij->bji", "f32", R"([["b", "i", "j"]])");
  CHECK(route(transpose, {4, 2000, 3001}) == "transpose");
  CHECK(route(transpose, {1000000, 4, 4}) == "generic");
}

TEST_CASE("a loop nest serves where no tree fits, though tiles would make one much faster") {
  const Problem problem =
      einsum("bi,ij,bj->b", "bf16", R"([[64, 4096], [4096, "j"], [64, "j"]])", R"(, "workspace_limit": 0)");
  CHECK(launch_plan(problem, {100}).workspace_bytes == 0);
}

TEST_CASE("a temporary is laid out so that its consumer needs no copy of it") {
  // By its larger operand, the first product would have the batch axis of the second innermost.
  const Problem problem = einsum("jkh,ij,hkl->hil", "bf16", "[[256, 512, 32], [512, 256], [32, 512, 1024]]",
                                 R"(, "intermediates": "input")");
  CHECK(emit(problem, target("sm_90a")).variants.front().steps.size() == 2);
}
