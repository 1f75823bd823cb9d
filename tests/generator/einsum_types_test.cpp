// Complex and mixed types, accumulation and floats in parts, on every route.
#include <functional>
#include <limits>

#include <fmt/format.h>

#include "einsum_property.hpp"

namespace ptxgen::generator {
namespace {

emitters::Pins in_parts(int parts, std::int64_t step = 0) {
  return {{{step, step}, {"gemm", fmt::format("parts={}", parts)}}};
}

TEST_CASE_FIXTURE(Property, "small einsums of any types, some of them empty") {
  for (int i = 0; i < rounds(360); ++i)
    check({.extents = extents(i % 6, i % 7 == 0 ? 0 : 1, 8), .inputs = 1 + random.below(5), .mixes_types = true});
}

TEST_CASE_FIXTURE(Property, "sums of any types are split over blocks, and over slices") {
  for (int i = 0; i < rounds(24); ++i)
    check({.extents = {20'000, 1 + i % 3}, .inputs = 1 + i % 2, .sum_first_label = true, .mixes_types = true});
  CHECK(in_several_steps > 0);
  for (int i = 0; i < rounds(72); ++i)
    check({.extents = extents(4, 5, 12), .inputs = 3 + i % 3, .tight_workspace = true, .mixes_types = true});
  CHECK(looped > 0);
}

TEST_CASE_FIXTURE(Tiles, "contractions and transposes of any types, in any layout") {
  forces_tiles = true;
  for (int i = 0; i < rounds(72); ++i)
    check({.extents = tile_extents(3 + i % 3, 2e5), .inputs = 2 + i % 8 / 7, .product = true, .mixes_types = true});
  CHECK(launches_of("contraction") > cases / 2);
  ran.clear();
  for (int i = 0; i < rounds(60); ++i)
    check({.extents = tile_extents(2 + i % 3, 5e4), .keep_all_labels = true, .mixes_types = true});
  CHECK(launches_of("transpose") > 0);
}

TEST_CASE_FIXTURE(Tiles, "floats are multiplied in parts, in any layout") {
  constexpr auto kTypes =
      std::to_array<std::pair<const char*, int>>({{R"("f32")", 3},
                                                  {R"("c64", "conjugate": [true, false])", 3},
                                                  {R"(["f32", "c64"], "output": "c64", "accumulate": true)", 3},
                                                  {R"("f32", "output": "c64")", 3},
                                                  {R"(["bf16", "f32"], "output": "f32")", 2},
                                                  {R"(["f16", "bf16"], "output": "f16")", 2}});
  constexpr std::array kLayouts{R"("ik,kj->ij", "shapes": [[72, 136], [136, 40]])",
                                R"("kbi,bjk->jbi", "shapes": [[37, 2, 65], [2, 19, 37]])",
                                R"("ikl,ljk->ij", "shapes": [[24, 100, 9], [9, 16, 100]])"};
  for (int i = 0; i < rounds(18); ++i) {
    const auto [types, parts] = kTypes.at(i % kTypes.size());
    pins = in_parts(parts);
    check_einsum(fmt::format(R"("route": "gemm", "dtype": {}, "equation": {})", types, kLayouts.at(i / kTypes.size())));
    CHECK(launches_of(fmt::format("parts={}", parts)) == 2);
    ran.clear();
  }
}

TEST_CASE_FIXTURE(Tiles, "a tree of 16 bits keeps a temporary as its parts") {
  for (const char* dtype : {"bf16", "f16"}) {
    pins = in_parts(2, 1);
    check_einsum(fmt::format(R"("equation": "ij,kj,kl->li", "dtype": "{}", "path": [[0, 1], [0, 1]],)"
                             R"("shapes": [[264, 24], [520, 24], [520, 328]])",
                             dtype));
  }
  CHECK(launches_of("parts=2") == 4);
}

TEST_CASE_FIXTURE(Tiles, "an output with a batch of unit stride accumulates through the workspace") {
  check_einsum(
      R"("equation": "ikc,jkc->ijc", "dtype": "f16", "shapes": [[96, 128, 24], [104, 128, 24]], "accumulate": true)");
  CHECK(launches_of("transpose") > 0);
}

TEST_CASE_FIXTURE(Tiles, "a complex product is tiled in slices if its copy does not fit") {
  check_einsum(R"("equation": "ik,kj->ij", "dtype": "c128", "shapes": [[1024, 96], [96, 128]], "route": "gemm",)"
               R"("workspace_limit": 300000, "accumulate": true)");
  CHECK(launches_of("contraction") > 2);
}

TEST_CASE_FIXTURE(Tiles, "extents without hints are right in each class of sizes") {
  for (const std::int64_t n : {3, 67, 328}) {
    check_einsum(R"("equation": "ij,jk,kl->il", "dtype": "bf16", "shapes": [["n", "n"], ["n", "n"], ["n", 64]],)"
                 R"("extents": {"n": {"max": 512}})",
                 {{"n", n}});
  }
  CHECK(launches_of("contraction") > 0);
}

TEST_CASE_FIXTURE(Tiles, "slices are as long as the workspace allows at the sizes of the launch") {
  check_einsum(R"("equation": "ij,jk,kl->il", "dtype": "f64", "shapes": [["m", 24], [24, 24], [24, 24]],)"
               R"("path": [[0, 1], [0, 1]], "workspace_limit": 65536)",
               {{"m", 1001}});
  CHECK(looped == 2);
}

/// Launches an f32 product of `side` x `terms` by `terms` x `side` in three parts, and holds it against the reference.
void check_in_parts(int side, int terms, const std::function<float(int row, int term)>& a,
                    const std::function<float(int row, int term)>& b) {
  const emitters::Problem problem = test::problem_with(fmt::format(
      R"("op": "einsum", "equation": "ik,jk->ij", "dtype": "f32", "shapes": [[{0}, {1}], [{0}, {1}]], "route": "gemm")",
      side, terms));
  const auto filled = [&](const auto& value) {
    Bytes bytes(sizeof(float) * side * terms);
    for (int i = 0; i < side * terms; ++i) store(&bytes[sizeof(float) * i], value(i / terms, i % terms));
    return bytes;
  };
  const Trial trial{problem, {}, {{"in0", filled(a)}, {"in1", filled(b)}}};
  for (const ptx::Target* target : {ptx::find_target("sm_80"), ptx::find_target("sm_90a")}) {
    const emitters::Emitted emitted = emitters::emit(problem, *target, {{{0, 0}, {"gemm", "parts=3 splits=1"}}});
    CHECK_MENTIONS(emitted.variants.front().schedule, "parts=3");
    const Device runner = test::device_for(*target);
    CHECK(trial.check(runner, runner.load(emitters::describe(problem), emitted)).failure == "");
  }
}

TEST_CASE("parts stay within the bound where every term rounds the same way") {
  const auto equal = [](int row, int /*term*/) { return 1.2345678F + 0.0371F * static_cast<float>(row); };
  check_in_parts(16, 20'000, equal, equal);
}

TEST_CASE("parts keep infinities, NaNs and the largest floats") {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  constexpr std::array kValues{
      kInfinity, -kInfinity, std::numeric_limits<float>::quiet_NaN(), std::numeric_limits<float>::max(), 0.0F, 0.5F,
      -0.3F,     0.999F};
  const auto first_term = [&](int row, int term) { return term == 0 ? kValues.at(row % kValues.size()) : 0.0F; };
  check_in_parts(16, 32, first_term, [&](int row, int term) { return row % 8 == 3 ? 0.25F : first_term(row, term); });
  const auto vast = [](int row, int term) {
    return term == 0 ? 1e25F * (1 + 0.0613F * static_cast<float>(row)) : 0.0F;
  };
  check_in_parts(16, 32, vast, vast);
}

}  // namespace
}  // namespace ptxgen::generator
