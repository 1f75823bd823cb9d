#include "generator/check/coverage.hpp"
#include "runtime/model/plan.hpp"
#include "tests/emitters/linear_checks.hpp"

using namespace ptxgen;
using namespace test;
using emitters::SkinnySchedule;

namespace {

std::string route(const emitters::Problem& problem, std::string_view card) {
  return emit(problem, target(card)).variants.at(0).route;
}

}  // namespace

TEST_CASE("real shapes take the skinny skeleton, and what it cannot serve the plain one") {
  CHECK(route(linear("q4_k", "q8_1", 1, 128256, 4096), "sm_80") == "skinny");
  CHECK(route(linear("fp4_planar", "bf16", 4, 5760, 2880), "sm_90a") == "skinny");
  CHECK(route(linear("block_fp8", "f32", 16, 576, 7168, R"(, "scale": "f32")"), "sm_120") == "skinny");
  CHECK(route(linear("block_fp8", "bf16", 1, 64, 80, R"(, "block": [1, 80])"), "sm_80") == "skinny");
  CHECK(route(linear("q4_k", "q8_1", 1, 4096, 4096), "sm_75") == "plain");
  CHECK(route(linear("block_fp8", "f16", 1, 130, 130), "sm_90a") == "plain");
  CHECK(route(linear("q4_k", "f16", 1, 256, 256, R"(, "align": 4)"), "sm_90a") == "plain");
}

TEST_CASE("many rows take the wide skeleton, whatever their shape and alignment") {
  for (const char* card : {"sm_80", "sm_90a", "sm_120"}) {
    for (const auto& [weight, input] : kPairings) CHECK(route(linear(weight, input, 64, 4096, 4096), card) == "wide");
    CHECK(route(linear("block_fp8", "bf16", 64, 130, 130, R"(, "block": [7, 5], "align": 2)"), card) == "wide");
  }
  CHECK(route(linear("q4_k", "bf16", 64, 4096, 4096), "sm_75") == "wide");
  CHECK(route(linear("bf16", "bf16", 64, 4096, 4096), "sm_75") == "plain");
}

TEST_CASE("a tile too small to fill the card splits k, and one of many does not") {
  const auto splits = [](int m, int n) {
    const emitters::Problem problem = linear("q4_k", "bf16", m, n, 16384);
    return std::get<emitters::WideSchedule>(plan(operation(problem), job_of(problem, target("sm_90a"))).at(0).schedule)
        .splits;
  };
  CHECK(splits(64, 512) > 1);
  CHECK(splits(4096, 16384) == 1);
}

TEST_CASE("with few rows, a small n splits k over a cluster where the target has one") {
  const emitters::Problem problem = linear("q4_k", "bf16", 1, 1024, 8192);
  const auto splits = [&](std::string_view card) {
    return std::get<SkinnySchedule>(plan(operation(problem), job_of(problem, target(card))).at(0).schedule).splits;
  };
  CHECK(splits("sm_90a") == 2);
  CHECK(splits("sm_80") == 1);
}

TEST_CASE("the workspace grows with m, and a few rows need none") {
  for (const char* keys : {R"("weight": "q4_k", "input": "bf16")", R"("weight": "q4_k", "input": "f32")",
                           R"("weight": "fp4_planar", "input": "bf16")",
                           R"("weight": "fp4_planar", "input": "bf16", "experts": 256, "top_k": 6)"}) {
    const emitters::Problem problem = linear(std::string{keys} + R"(, "m": {"max": 4096}, "n": 4096, "k": 14336)");
    for (const char* card : {"sm_80", "sm_90a"}) {
      model::Kernel kernel = describe(problem);
      kernel.code.push_back({.variants = emit(problem, target(card)).variants});
      const auto bytes = [&](std::int64_t m) { return workspace_bytes(kernel, {&m, 1}); };
      if (!operation(problem).routed()) CHECK(bytes(16) == 0);
      for (int m = 1; m < 4096; ++m) REQUIRE(bytes(m) <= bytes(m + 1));
    }
  }
}

TEST_CASE("each target copies with what it has, and states the lowest version") {
  const emitters::Problem problem = linear("q4_k", "bf16", 1, 4096, 4096);
  const emitters::Emitted ampere = emit(problem, target("sm_80")), hopper = emit(problem, target("sm_90a"));
  CHECK(uses(ampere.module.entries[0], ptx::Op::CopyAsync));
  CHECK_FALSE(ampere.variants[0].steps[0].dependent_launch);
  CHECK(ampere.module.ptx_version == 71);
  CHECK(uses(hopper.module.entries[0], ptx::Op::CopyBulk));
  CHECK(hopper.variants[0].steps[0].dependent_launch);
  CHECK(hopper.module.ptx_version == 80);
  CHECK(uses(emit(problem, target("sm_120")).module.entries[0], ptx::Op::CopyBulkToBlock));
}

// Blackwell's drivers encode the tensor maps of small tensors wrongly, and sm_120 serves a bulk copy that names a
// cluster's memory through a slow call. Code for any target without a suffix may run there.
TEST_CASE("only code that no later card runs has tensor maps, or bulk copies to a cluster") {
  const std::array problems{linear("q4_k", "bf16", 1, 4096, 4096), linear("block_fp8", "bf16", 512, 4096, 4096),
                            einsum("ij,jk->ik", "bf16", "[[1024, 1024], [1024, 1024]]")};
  for (const ptx::Target& card : ptx::targets()) {
    bool has_map = false, copies_to_cluster = false;
    for (const emitters::Problem& problem : problems) {
      for (const ptx::Entry& entry : emit(problem, card).module.entries) {
        has_map |= std::ranges::any_of(entry.parameters, &ptx::Parameter::tensor_map);
        copies_to_cluster |= uses(entry, ptx::Op::CopyBulk);
      }
    }
    CAPTURE(card.name);
    CHECK(has_map == (card.name == "sm_90a"));
    CHECK(copies_to_cluster == (card.name == "sm_90a"));
  }
}

TEST_CASE("no bucket narrows an f32 beyond f16's range, on either side of its edges") {
  constexpr int kColumns = 256;
  for (const char* weight : {"q4_k", "f16"}) {
    const emitters::Problem problem = linear(
        fmt::format(R"("weight": "{}", "input": "f32", "m": {{"max": 300}}, "n": 8, "k": {})", weight, kColumns));
    const model::Kernel kernel = describe(problem);
    for (const char* card : {"sm_80", "sm_90a"}) {
      const generator::Device device = device_for(target(card), kFewSms);
      const emitters::Emitted emitted = emit(problem, target(card));
      const generator::LoadedKernel loaded = device.load(kernel, emitted);
      for (const generator::Sizes& sizes :
           generator::checker_of(problem)->covering_sizes(describe(problem).variables, emitted.variants, 1e6)) {
        INFO(std::string{weight}, " on ", std::string{card}, " at ", generator::to_string(sizes));
        generator::Operands operands = generator::seeded_operands(problem, sizes);
        for (std::int64_t row = 0; row < sizes.at("m"); ++row)
          put(operands.at("x"), row * kColumns + row % kColumns, 1e5F);
        CHECK(generator::Trial{problem, sizes, operands}.check(device, loaded).failure == "");
      }
    }
  }
}

TEST_CASE("a refused schedule says why") {
  const emitters::Problem problem = linear("block_fp8", "f32", 16, 4096, 4096);
  const auto reason = [&](const SkinnySchedule& schedule) {
    return refusal(operation(problem), schedule, target("sm_90a")).value_or("");
  };
  CHECK(reason({.x_rows = 3}).find("x_rows") != std::string::npos);
  CHECK(reason({.k_warps = 21}).find("k_warps") != std::string::npos);
  CHECK(reason({.stages = 9}).find("shared memory") != std::string::npos);
  CHECK(reason({.x_rows = 16, .k_warps = 16, .stages = 2, .panel_bands = 1}).find("registers") != std::string::npos);
  CHECK_THROWS_AS(emit(problem, target("sm_90a"), {{16, SkinnySchedule{.stages = 9}}}), std::invalid_argument);
}

TEST_CASE("the largest sizes have a schedule on every target") {
  for (const auto& [weight, input] : kPairings) {
    for (const ptx::Target& card : ptx::targets()) {
      CHECK_NOTHROW(emit(linear(weight, input, 16, rows_for(weight, 0x7FFF'FFFF), 256), card));
      CHECK_NOTHROW(emit(linear(weight, input, 1, 1000, 0x7FFF'FF00), card));
      CHECK_NOTHROW(emit(linear(weight, input, 0x7FFF'FFFF, rows_for(weight, 1), 256), card));
    }
  }
}
