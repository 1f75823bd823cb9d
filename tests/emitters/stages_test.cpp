// The norm before a linear, and the stages after it.
#include <cmath>

#include "runtime/model/plan.hpp"
#include "tests/emitters/linear_checks.hpp"

using namespace ptxgen;
using namespace test;
using emitters::Problem;
using generator::Operands;
using generator::Trial;

namespace {

std::size_t steps_on_hopper(const Problem& problem) {
  return emit(problem, target("sm_90a")).variants.at(0).steps.size();
}

}  // namespace

TEST_CASE("one row is normed, gated and added to its residual in one launch") {
  for (const char* layout : {"apart", "halves", "interleaved"}) {
    const std::string keys =
        fmt::format(R"(, "norm": "rms", "gate": "geglu", "gate_layout": "{}", "residual": true)", layout);
    CHECK(steps_on_hopper(linear("q4_k", "bf16", 1, 14336, 4096, keys)) == 1);
    const Problem problem = linear("q4_k", "bf16", 1, 37, 768, keys);
    check_everywhere(problem, Trial{problem, {}});
  }
}

TEST_CASE("a norm takes rows whose squares overflow, rows of zeros, and rows of any length") {
  const std::array magnitudes{3e38F, 0.0F, 1e19F, 1e-20F};
  for (const auto& [m, k] : {std::pair{1, 512}, {4, 77}, {4, 13000}}) {
    const Problem problem = linear("bf16", "f32", m, 8, k, R"(, "norm": "rms", "epsilon": 1e-30)");
    Operands operands = generator::seeded_operands(problem, {});
    for (int i = 0; i < m * k; ++i)
      put(operands.at("x"), i, magnitudes[i / k] * (static_cast<float>(i * 37 % 101 - 50) / 50));
    check_everywhere(problem, Trial{problem, {}, operands});
  }
}

TEST_CASE("a residual may be y itself") {
  for (const char* more : {"", R"(, "experts": 3, "top_k": 2, "combine": true)"}) {
    for (const int m : {1, 70}) {
      const Problem problem = linear("q8_0", "bf16", m, 72, 256, std::string{R"(, "residual": true)"} + more);
      const Operands apart = generator::seeded_operands(problem, {});
      Operands in_place = apart;
      in_place["y"] = std::move(in_place.extract("residual").mapped());
      for (const char* card : {"sm_75", "sm_90a"})
        CHECK(y_of(problem, target(card), in_place) == y_of(problem, target(card), apart));
    }
  }
}

TEST_CASE("no other input may be y") {
  const Problem problem = linear("f32", "f32", 1, 64, 64, R"(, "residual": true)");
  Operands operands = generator::seeded_operands(problem, {});
  operands.erase("x");
  CHECK_THROWS_WITH(y_of(problem, target("sm_80"), operands), doctest::Contains("y overlaps x"));
}

TEST_CASE("a gate's rows may share words or scales with the other branch's") {
  for (const char* layout : {"halves", "interleaved"}) {
    for (const char* weight : {"awq", "block_fp8"}) {
      const Problem problem = linear(fmt::format(
          R"("weight": "{}", "input": "f16", "m": {{"max": 20}}, "n": {{"max": 80}}, "k": 256, "bias": true,
             "gate": "swiglu_oai", "gate_layout": "{}", "experts": 3, "top_k": 2, "combine": true)",
          weight, layout));
      check_everywhere(problem, Trial{problem, {{"m", 7}, {"n", 40}}});
    }
  }
}

TEST_CASE("the weight of a slot that names no expert is not used") {
  const Problem problem = linear("q4_0", "f32", 3, 16, 64, R"(, "experts": 12, "top_k": 12, "combine": true)");
  Operands operands = generator::seeded_operands(problem, {});
  put(operands.at("ids"), 1, -1);
  put(operands.at("route_weights"), 1, NAN);
  check_everywhere(problem, Trial{problem, {}, operands});
}

TEST_CASE("an expert's result may pass the range of an f16 output, if its weighted share does not") {
  const Problem problem =
      linear("f32", "f32", 1, 1, 1, R"(, "output": "f16", "experts": 1, "top_k": 1, "combine": true)");
  Operands operands = generator::seeded_operands(problem, {});
  put(operands.at("ids"), 0, 0);
  put(operands.at("x"), 0, 1000.0F);
  put(operands.at("w"), 0, 1000.0F);
  put(operands.at("route_weights"), 0, 0.001F);
  check_everywhere(problem, Trial{problem, {}, operands});
}

TEST_CASE("experts that are combined into f16 have biases of f16") {
  for (const int m : {1, 70}) {
    const Problem problem = linear("q8_0", "f16", m, 72, 256,
                                   R"(, "output": "f16", "bias": true, "experts": 3, "top_k": 2, "combine": true)");
    check_everywhere(problem, Trial{problem, {}});
  }
}

TEST_CASE("with steps around it, a linear's workspace still grows with m") {
  const Problem problem =
      linear(R"("weight": "q4_k", "input": "bf16", "m": {"max": 600}, "n": 2048, "k": 768, "norm": "rms",
                                    "experts": 64, "top_k": 4, "combine": true)");
  model::Kernel kernel = describe(problem);
  kernel.code.push_back({.variants = emit(problem, target("sm_90a")).variants});
  const auto bytes = [&](std::int64_t m) { return workspace_bytes(kernel, {&m, 1}); };
  for (int m = 1; m < 600; ++m) REQUIRE(bytes(m) <= bytes(m + 1));
}
