// Experts, groups and gates.
#include <cmath>

#include "tests/emitters/linear_checks.hpp"

using namespace ptxgen;
using namespace test;
using emitters::Problem;
using emitters::WideSchedule;
using generator::Operands;
using generator::Trial;

TEST_CASE("any routing is right in every skeleton, and an id out of range gives zeros even with a bias") {
  constexpr int kExperts = 5, kTopK = 2;
  const std::array<int (*)(int), 4> routings{
      [](int) { return kExperts - 1; }, [](int slot) { return slot % 2 == 0 ? -1 : kExperts; },
      [](int slot) { return slot % (kExperts + 1); }, [](int slot) { return slot == 0 ? 3 : 1; }};
  for (const int m : {2, 70}) {
    const Problem problem = linear("q4_k", "bf16", m, 72, 256,
                                   fmt::format(R"(, "experts": {}, "top_k": {}, "bias": true)", kExperts, kTopK));
    for (const auto expert_of : routings) {
      Operands operands = generator::seeded_operands(problem, {});
      for (int slot = 0; slot < m * kTopK; ++slot) put(operands.at("ids"), slot, expert_of(slot));
      check_everywhere(problem, Trial{problem, {}, operands});
    }
  }
}

TEST_CASE("an expert's tiles may be narrow, have one row each, or be cut in parts") {
  constexpr int kTokens = 45;
  for (const char* input : {"bf16", "f32", "e4m3"}) {
    const Problem problem =
        linear("block_fp8", input, kTokens, 136, 384, R"(, "experts": 3, "top_k": 1, "bias": true, "output": "bf16")");
    Operands operands = generator::seeded_operands(problem, {});
    // Lists of 35, 8 and 1 rows, and an id out of range.
    for (int row = 0; row < kTokens; ++row) put(operands.at("ids"), row, row < 35 ? 0 : std::max(1, row - 41));
    const Trial trial{problem, {}, operands};
    for (const WideSchedule& schedule :
         {WideSchedule{.width = 32, .narrow_width = 8}, WideSchedule{.width = 32, .splits = 3, .narrow_width = 16},
          WideSchedule{.width = 8, .unlisted = true}, WideSchedule{.width = 8, .splits = 2, .unlisted = true}})
      check(problem, emit(problem, target("sm_90a"), {{kTokens, schedule}}), trial);
  }
}

TEST_CASE("there may be more experts, and more tokens, than a block has threads") {
  const WideSchedule schedule{.width = 16, .warpgroups = 1};
  for (const auto& [experts, m] : {std::pair{2500, 30}, {3, 1100}}) {
    const Problem problem =
        linear("fp4_planar", "bf16", m, 8, 32, fmt::format(R"(, "experts": {}, "top_k": 2)", experts));
    check(problem, emit(problem, target("sm_90a"), {{m, schedule}}), Trial{problem, {}});
  }
}

// On a GPU, this fails if ptxas moves reads of the sums above the wait for them.
TEST_CASE("a routed tile with one step of k waits for its products") {
  for (const auto& [weight, input] : kPairings) {
    if (std::string_view{weight} == "fp8") continue;
    const int k = std::max(64, static_cast<int>(default_format(*model::find_weight_kind(weight)).k_multiple()));
    const Problem problem = linear(weight, input, 33, 64, k, R"(, "experts": 3, "top_k": 1)");
    const WideSchedule schedule{.width = 32, .warpgroups = 1, .w_stages = 2, .x_stages = 2};
    check(problem, emit(problem, target("sm_90a"), {{33, schedule}}), Trial{problem, {}});
  }
}

TEST_CASE("groups take tensor copies, in clusters too") {
  const auto check_groups = [](const char* weight, const char* input, const WideSchedule& schedule) {
    const Problem problem = linear(weight, input, 150, 136, 512, R"(, "groups": 3, "bias": true, "output": "bf16")");
    const emitters::Emitted emitted = emit(problem, target("sm_90a"), {{150, schedule}});
    CHECK_FALSE(emitters::WideRoute(operation(problem), problem.align, target("sm_90a")).gathered);
    check(problem, emitted, Trial{problem, {}});
  };
  check_groups("block_fp8", "bf16", {.width = 64, .warpgroups = 1, .store_rows = 64, .cluster = 2});
  check_groups("block_fp8", "e4m3", {.row_tiles = 2, .x_stages = 2, .store_rows = 64, .swapped = true});
  check_groups("q4_k", "f32", {.width = 64, .warpgroups = 1, .splits = 2, .cluster_sums = true});
  check_groups("fp4_planar", "f16", {.width = 64, .shuffled = true});
}

TEST_CASE("a gate saturates far from zero, with a limit and without") {
  constexpr int kColumns = 256;
  const std::array magnitudes{1e-6F, 1.0F, 30.0F, 1e4F, 1e12F};
  for (const char* limit : {"", R"(, "limit": 7)"}) {
    for (const int m : {5, 40}) {
      const Problem problem = linear("q8_0", "f32", m, 40, kColumns, std::string{R"(, "gate": "swiglu")"} + limit);
      Operands operands = generator::seeded_operands(problem, {});
      for (int i = 0; i < m * kColumns; ++i)
        put(operands.at("x"), i, magnitudes[i / kColumns % 5] * static_cast<float>(i * 37 % 101 - 50) / 49);
      check_everywhere(problem, Trial{problem, {}, operands});
    }
  }
}

TEST_CASE("a gate's branches share a fragment, in tiles of any height") {
  for (const char* more : {R"(, "output": "bf16")", R"(, "output": "f32")", R"(, "experts": 2, "top_k": 1)"}) {
    const Problem problem = linear("q4_k", "bf16", 150, 168, 512, std::string{R"(, "gate": "swiglu")"} + more);
    const Trial trial{problem, {}};
    for (const WideSchedule& schedule : {WideSchedule{.width = 96, .warpgroups = 3, .store_rows = 48},
                                         WideSchedule{.width = 64, .row_tiles = 2, .store_rows = 64}})
      check(problem, emit(problem, target("sm_90a"), {{150, schedule}}), trial);
  }
}

TEST_CASE("a gate's limit does not hide a NaN") {
  for (const int m : {2, 40}) {
    const Problem problem = linear("q8_0", "f32", m, 40, 256, R"(, "gate": "swiglu", "limit": 7)");
    Operands operands = generator::seeded_operands(problem, {});
    put(operands.at("x"), 300, NAN);
    check_everywhere(problem, Trial{problem, {}, operands});
  }
}
