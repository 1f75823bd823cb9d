// How einsums are planned and compiled. tests/generator/einsum_property_test.cpp checks their results.
#include "emitters/einsum/einsum.hpp"

#include <algorithm>

#include "emitters/einsum/planning/plan.hpp"
#include "ir/ptx/printer.hpp"
#include "runtime/model/plan.hpp"
#include "tests/emitters/support.hpp"

using namespace ptxgen;
using namespace test;
using namespace emitters;

namespace {

EinsumPlan plan_of(const Problem& problem) { return plan_einsum(std::get<EinsumProblem>(problem.operation)).value(); }

bool has_text(const Problem& problem, std::string_view text) {
  return print(emit(problem, target("sm_80")).module).find(text) != std::string::npos;
}

model::Plan launch_plan(const Problem& problem, const std::vector<std::int64_t>& values) {
  return make_plan(describe(problem), {.variants = emit(problem, target("sm_80")).variants}, values, 132);
}

}  // namespace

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

TEST_CASE("a tree over the limit is sliced, at any size") {
  const std::string limit = R"(, "workspace_limit": 1000000)";
  const Problem fixed = einsum("ij,jk,kl->il", "bf16", "[[2000, 2000], [2000, 2000], [2000, 2000]]", limit);
  CHECK(plan_of(fixed).pairwise);
  CHECK(launch_plan(fixed, {}).workspace_bytes <= 1000000);
  CHECK(launch_plan(fixed, {}).steps.size() > 2);

  const Problem named = einsum("ij,jk,kl->il", "f32", R"([["n", "n"], ["n", "n"], ["n", "n"]])", limit);
  const model::Code code{.variants = emit(named, target("sm_80")).variants};
  for (const std::int64_t n : {1, 100, 5000})
    CHECK(make_plan(describe(named), code, std::array{n}, 132).workspace_bytes <= 1000000);
}

TEST_CASE("a tree that cannot be sliced enough is refused, with a limit that it fits") {
  const auto within = [](const std::string& limit) {
    return einsum("ij,jk,kl->il", "f32", "[[9000, 9000], [9000, 9000], [9000, 9000]]",
                  R"(, "workspace_limit": )" + limit);
  };
  std::string refusal;
  try {
    within("16");
  } catch (const std::exception& error) {
    refusal = error.what();
  }
  REQUIRE(refusal.find("workspace_limit") != std::string::npos);
  const std::string limit = refusal.substr(refusal.find("it fits ") + 8);
  CHECK(plan_of(within(limit)).most_workspace <= std::stod(limit));
}

TEST_CASE("large products of f32 and complex numbers, and trees of 16 bits, are on tensor cores") {
  const auto products = [](const char* equation, const char* dtype, const char* shapes) {
    const Emitted emitted = emit(einsum(equation, dtype, shapes), target("sm_90a"));
    CHECK(std::ranges::none_of(emitted.module.entries, [](const ptx::Entry& entry) {
      return entry.comment.front().find("atom=fma") != std::string::npos;
    }));
    return std::ranges::count_if(emitted.module.entries, [](const ptx::Entry& entry) {
      return uses(entry, ptx::Op::WarpgroupMmaShared) || uses(entry, ptx::Op::MmaM16N8K8);
    });
  };
  for (const char* dtype : {"f32", "c64", "c128"})
    CHECK(products("ij,jk->ik", dtype, "[[4096, 4096], [4096, 4096]]") == 1);
  for (const char* dtype : {"f16", "bf16"})
    CHECK(products("ij,jk,kl->il", dtype, "[[2048, 2048], [2048, 2048], [2048, 2048]]") == 2);
  // The temporary is written as its parts, so nothing is copied.
  CHECK(launch_plan(einsum("ij,jk,kl->il", "bf16", "[[2048, 2048], [2048, 2048], [2048, 2048]]"), {}).steps.size() ==
        2);
}

TEST_CASE("small matrices, short inner axes and a batch with unit stride take one launch of bricks") {
  for (const Problem& problem : {einsum("bij,bjk->bik", "bf16", "[[90000, 16, 16], [90000, 16, 16]]"),
                                 einsum("nij,nj->ni", "f32", "[[3000000, 3, 3], [3000000, 3]]"),
                                 einsum("bix,iox->box", "c64", "[[32, 48, 1024], [48, 48, 1024]]")}) {
    const model::Variant variant = emit(problem, target("sm_90a")).variants.at(0);
    CHECK(variant.route == "bricks");
    CHECK(variant.steps.size() == 1);
  }
}

TEST_CASE("extents without hints get tiles and few launches at every size") {
  const Problem product = einsum("bsk,kn->bsn", "bf16", R"([["b", "s", 384], [384, 1536]])");
  const model::Code tiles{.variants = emit(product, target("sm_90a")).variants};
  for (const std::int64_t rows : {64, 128, 1000, 4096}) {
    CHECK(
        tiles.variants[make_plan(describe(product), tiles, std::array<std::int64_t, 2>{1, rows}, 132).variant].route ==
        "gemm");
  }

  const auto step = [](const std::string& d) {
    return einsum("awA,astb,wsSx,xtTy,byB->ASTB", "f64",
                  fmt::format("[[{0}, 5, {0}], [{0}, 2, 2, {0}], [5, 2, 2, 5], [5, 2, 2, 5], [{0}, 5, {0}]]", d));
  };
  const Problem named = step(R"("d")");
  const model::Code code{.variants = emit(named, target("sm_80")).variants};
  for (const std::int64_t d : {16, 255, 4096}) {
    const model::Plan plan = make_plan(describe(named), code, std::array{d}, 132);
    CHECK(plan.steps.size() <= 2 * launch_plan(step(std::to_string(d)), {}).steps.size() + 2);
    CHECK(plan.workspace_bytes <= 256 << 20);
  }
}

TEST_CASE("named extents are sliced for copies only at sizes that fill the slices") {
  const auto launches = [](const char* dtype, const std::vector<std::int64_t>& sizes) {
    return launch_plan(einsum("bij,bjk->bik", dtype, R"([["b", "m", "k"], ["b", "k", "n"]])"), sizes).steps.size();
  };
  CHECK(launches("c64", {10'000'000, 2, 2, 2}) == 1);
  CHECK(launches("f32", {1, 32, 100'000'000, 32}) <= 2);

  const Problem square = einsum("ij,jk->ik", "c128", R"([["n", "n"], ["n", "n"]])");
  const model::Code code{.variants = emit(square, target("sm_90a")).variants};
  const model::Plan plan = make_plan(describe(square), code, std::array<std::int64_t, 1>{8192}, 132);
  CHECK(code.variants[plan.variant].route == "gemm");
  CHECK(plan.steps.size() < 100);
}

TEST_CASE("only a few products of a long chain are in parts") {
  std::string equation = "ab", shapes = "[2048, 2048]";
  for (char label = 'b'; label < 'k'; ++label) {
    equation += {',', label, static_cast<char>(label + 1)};
    shapes += ", [2048, 2048]";
  }
  const Emitted emitted = emit(einsum(equation + "->ak", "f32", "[" + shapes + "]"), target("sm_90a"));
  const auto is_in_parts = [&](const model::Step& step) {
    return uses(*std::ranges::find(emitted.module.entries, step.entry, &ptx::Entry::name), ptx::Op::WarpgroupMmaShared);
  };
  CHECK(std::ranges::count_if(emitted.variants.front().steps, is_in_parts) == 4);
}

TEST_CASE("a factor that comes last in the equation makes no temporary larger than a matrix") {
  const Problem problem = einsum("ij,jk,kl,jk->il", "f32", "[[500, 500], [500, 500], [500, 500], [500, 500]]");
  const EinsumPlan plan = plan_of(problem);
  CHECK(plan.pairwise);
  for (const TreeStep& step : plan.tree) CHECK(step.result.size() <= 2);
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
  const auto routes_of = [](const Problem& problem) {
    return [kernel = describe(problem), code = model::Code{.variants = emit(problem, target("sm_90a")).variants}](
               const std::vector<std::int64_t>& values) {
      return code.variants[make_plan(kernel, code, values, 132).variant].route;
    };
  };
  const auto route = [&](const Problem& problem) { return routes_of(problem)({}); };
  CHECK(route(einsum("nc,nc->n", "f32", "[[1000000, 2], [1000000, 2]]")) == "generic");
  CHECK(route(einsum("bij,bjk->bik", "f32", "[[100000, 3, 3], [100000, 3, 3]]")) == "generic");
  CHECK(route(einsum("ij,jk->ik", "bf16", "[[1024, 1024], [1024, 1024]]", R"(, "route": "generic")")) == "generic");

  const auto product = routes_of(
      einsum("bik,bkj->bij", "bf16", R"([["b", "i", "k"], ["b", "k", "j"]])", R"(, "extents": {"b": {"typical": 8}})"));
  CHECK(product({8, 1024, 1024, 1024}) == "gemm");
  CHECK(product({3, 333, 777, 5001}) == "gemm");
  CHECK(product({1000000, 4, 4, 4}) == "generic");
  CHECK(product({1, 1, 4096, 4096}) == "generic");

  const auto transpose = routes_of(einsum("bij->bji", "f32", R"([["b", "i", "j"]])"));
  CHECK(transpose({4, 2000, 3001}) == "transpose");
  CHECK(transpose({1000000, 4, 4}) == "generic");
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
