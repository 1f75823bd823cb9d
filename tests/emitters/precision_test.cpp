// What each `precision` keeps of x, and what f16 products keep of the weights' range.
#include "generator/check/codec.hpp"
#include "tests/emitters/linear_checks.hpp"

using namespace ptxgen;
using namespace test;
using emitters::Problem;
using generator::Operands;
using generator::Trial;
using model::Element;

namespace {

emitters::WideRoute route_on_hopper(const Problem& problem) {
  return {operation(problem), problem.align, target("sm_90a")};
}

}  // namespace

TEST_CASE("with exact precision, identity weights give an f32 x back unchanged") {
  constexpr int kSize = 256;
  for (const int m : {1, 4, 16, 40}) {
    const Problem problem = linear("block_fp8", "f32", m, kSize, kSize, R"(, "precision": "exact")");
    Operands operands = generator::seeded_operands(problem, {});
    std::ranges::fill(operands.at("w"), 0);
    for (int i = 0; i < kSize; ++i) generator::encode(Element::E4M3, operands.at("w").data(), i * (kSize + 1), 1);
    std::ranges::fill(operands.at("scales"), 127);
    for (const char* card : {"sm_75", "sm_80", "sm_90a"})
      CHECK_MESSAGE(y_of(problem, target(card), operands) == operands.at("x"), m, " rows on ", std::string{card});
  }
}

TEST_CASE("exact precision holds where an outlier of x meets a weight of zero") {
  constexpr int kColumns = 512;
  for (const char* weight : {"tq2_0", "tq1_0", "q4_0", "q5_k", "gptq"}) {
    const Problem problem = linear(weight, "bf16", 8, 40, kColumns, R"(, "precision": "exact", "output": "f32")");
    Operands operands = generator::seeded_operands(problem, {});
    for (int row = 0; row < 8; ++row)
      generator::encode(Element::BF16, operands.at("x").data(), row * (kColumns + 9), 3e4);
    check_everywhere(problem, Trial{problem, {}, operands});
  }
}

TEST_CASE("f16 products take a k of one block") {
  for (const auto& [weight, k] : {std::pair{"q4_1", 32}, {"nvfp4_planar", 32}, {"q1_0", 128}}) {
    const Problem problem = linear(weight, "f16", 32, 64, k, R"(, "precision": "int8")");
    check_everywhere(problem, Trial{problem, {}});
  }
}

TEST_CASE("with half precision, an f32 x enters once and keeps its range") {
  constexpr int kColumns = 512;
  const std::array magnitudes{1e30F, 1e-25F, 1e5F, 1.0F};
  for (const int m : {4, 40}) {
    const Problem problem = linear("q4_k", "f32", m, 20, kColumns, R"(, "precision": "half")");
    CHECK(route_on_hopper(problem).x_parts == 1);
    Operands operands = generator::seeded_operands(problem, {});
    for (int i = 0; i < m * kColumns; ++i)
      put(operands.at("x"), i, magnitudes[i / kColumns % 4] * static_cast<float>(i * 37 % 101 - 50) / 49);
    check_everywhere(problem, Trial{problem, {}, operands});
  }
}

TEST_CASE("an f16 x is multiplied as it is") {
  for (const char* weight : {"q4_k", "q6_k", "fp4_planar", "block_fp8", "awq", "iq2_s"}) {
    const emitters::WideRoute route = route_on_hopper(linear(weight, "f16", 64, 256, 512));
    CHECK_MESSAGE((route.type == dsl::Type::F16 && !route.prepared), std::string{weight});
  }
}

TEST_CASE("f16 products take scales far outside f16's range, which may rise and fall along a row") {
  constexpr int kRows = 24, kGroups = 32;
  const Problem problem = linear("fp4_planar", "f16", 40, kRows, 32 * kGroups, R"(, "output": "f32")");
  for (const int slope : {0, 2, -2}) {
    Operands operands = generator::seeded_operands(problem, {});
    for (int i = 0; i < kRows * kGroups; ++i)
      operands.at("scales")[i] = 100 + i / kGroups * 3 + slope * (i % kGroups - kGroups / 2);
    check_everywhere(problem, Trial{problem, {}, operands});
  }
}

TEST_CASE("a huge scale on codes that are all zeros costs the other weights nothing") {
  constexpr int kRows = 24, kGroups = 16, kGroupBytes = 16;
  for (const char* input : {"f16", "bf16"}) {
    const Problem problem = linear("fp4_planar", input, 40, kRows, 32 * kGroups, R"(, "output": "f32")");
    Operands operands = generator::seeded_operands(problem, {});
    for (int row = 0; row < kRows; ++row) {
      const int group = row * kGroups + row % kGroups;
      operands.at("scales")[group] = 250;
      std::fill_n(operands.at("w").begin() + group * kGroupBytes, kGroupBytes, 0);
    }
    check_everywhere(problem, Trial{problem, {}, operands});
  }
}
