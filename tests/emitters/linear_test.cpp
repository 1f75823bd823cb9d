#include "tests/emitters/linear_checks.hpp"

using namespace ptxgen;
using namespace test;
using emitters::Problem;
using generator::Operands;
using generator::Trial;

TEST_CASE("a row of f32 weights may end in the middle of a run") {
  for (const int k : {4, 268}) {
    const emitters::Problem problem = linear("f32", "f16", 1, 16, k);
    check_everywhere(problem, generator::Trial{problem, {}, 1});
  }
}

TEST_CASE("E4M3 times E4M3 is right with x as the row operand") {
  using emitters::WideSchedule;
  for (const char* weight : {"block_fp8", "fp8"}) {
    for (const char* output : {R"(, "output": "bf16")", R"(, "output": "f32")"}) {
      const Problem problem = linear(weight, "e4m3", 270, 136, 1232, output);
      for (WideSchedule schedule :
           {WideSchedule{.row_tiles = 2, .x_stages = 2, .store_rows = 64, .cluster = 2},
            WideSchedule{.width = 64, .warpgroups = 1, .row_tiles = 2, .splits = 3, .store_rows = 128},
            WideSchedule{.width = 64, .splits = 2, .cluster_sums = true}}) {
        schedule.swapped = true;
        check(problem, emit(problem, target("sm_90a"), {{270, schedule}}), Trial{problem, {}});
      }
    }
  }
}

TEST_CASE("x is shuffled for FP4 whatever its type, and wherever k ends") {
  const emitters::WideSchedule schedule{.width = 48, .warpgroups = 1, .x_stages = 2, .shuffled = true};
  for (const char* input : {"bf16", "f32", "e4m3"}) {
    const Problem problem =
        linear(fmt::format(R"("weight": "fp4_planar", "input": "{}", "m": 29, "n": 70, "k": {{"max": 1024}})", input));
    for (const char* card : {"sm_80", "sm_90a"}) {
      const emitters::Emitted emitted = emit(problem, target(card), {{29, schedule}});
      for (const int k : {32, 256, 288, 736}) check(problem, emitted, Trial{problem, {{"k", k}}});
    }
  }
}

TEST_CASE("rows of weights may begin anywhere in a piece") {
  // Rows of 630, 54, 66 and 102 bytes.
  for (const auto& [weight, k] : {std::pair{"q6_k", 768}, {"q4_0", 96}, {"q5_0", 96}, {"q8_0", 96}}) {
    for (const int m : {1, 8, 40}) {
      const Problem problem = linear(weight, "bf16", m, 75, k);
      check_everywhere(problem, Trial{problem, {}});
    }
  }
}

TEST_CASE("a cluster adds the sums of many panels, also if some of its warps have no step") {
  for (const int k : {768, 1536, 2816}) {
    for (const char* more : {"", R"(, "gate": "swiglu")", R"(, "groups": 3)"}) {
      const Problem problem = linear("q4_k", "bf16", 11, 171, k, more);
      const emitters::SkinnySchedule schedule{.x_rows = 8, .k_warps = k == 768 ? 2 : 3, .panel_bands = 2, .splits = 2};
      check(problem, emit(problem, target("sm_90a"), {{11, schedule}}), Trial{problem, {}});
    }
  }
}

TEST_CASE("two teams share any number of steps") {
  int turn = 0;
  for (const auto& [weight, input] : kPairings) {
    const Problem problem = linear(weight, input, 11, rows_for(weight, 150), std::array{512, 768, 5376}[turn++ % 3]);
    const emitters::WideRoute route{operation(problem), problem.align, target("sm_90a")};
    if (route.pipelined) continue;
    emitters::WideSchedule schedule{.width = 24,
                                    .warpgroups = 1 + turn % 2,
                                    .splits = 2,
                                    .w_stages = 4,
                                    .x_boxes = route.step_columns / route.box_columns,
                                    .cluster_sums = true,
                                    .teams = 2};
    if (refusal(operation(problem), route, schedule, target("sm_90a")))
      schedule.warpgroups = 1;  // for want of registers
    check(problem, emit(problem, target("sm_90a"), {{11, schedule}}), Trial{problem, {}});
  }
}

TEST_CASE("a split may be empty when k is given at launch") {
  const Problem problem =
      linear(R"("weight": "q4_k", "input": "bf16", "m": 20, "n": {"max": 300}, "k": {"max": 4096})");
  for (const bool cluster_sums : {false, true}) {
    const emitters::WideSchedule schedule{.width = 24, .splits = 4, .cluster_sums = cluster_sums};
    check(problem, emit(problem, target("sm_90a"), {{20, schedule}}), Trial{problem, {{"n", 131}, {"k", 512}}});
  }
}

TEST_CASE("the wide skeleton covers every tile of more rows than one band has") {
  const Problem problem = linear("fp4_planar", "bf16", 2400, 136, 32);
  for (const int cluster : {1, 2}) {
    const emitters::WideSchedule schedule{.warpgroups = 1, .store_rows = 64, .cluster = cluster};
    check(problem, emit(problem, target("sm_90a"), {{2400, schedule}}), Trial{problem, {}});
  }
}

TEST_CASE("ranged sizes are right on both sides of every bucket's edge") {
  for (const char* keys : {R"("weight": "q4_k", "input": "q8_1", "m": {"max": 40}, "n": 40, "k": 512)",
                           R"("weight": "fp4_planar", "input": "f32", "m": {"max": 2000000}, "n": 17, "k": 96)"}) {
    const Problem problem = linear(keys);
    for (const int m : {1, 2, 3, 4, 5, 8, 9, 16, 17, 40}) check_everywhere(problem, Trial{problem, {{"m", m}}});
  }
  const Problem any =
      linear(R"("weight": "block_fp8", "input": "f16", "m": {"max": 9}, "n": {"max": 999}, "k": {"max": 999})");
  for (const int size : {1, 7, 129, 300})
    check_everywhere(any, Trial{any, {{"m", 1 + size % 9}, {"n", size}, {"k", size}}});
}

TEST_CASE("each row of x keeps its own range") {
  constexpr int kColumns = 512;
  const std::array magnitudes{1e30F, 1e-25F, 1e5F, 1.0F, 1e-12F};
  for (const char* weight : {"block_fp8", "fp4_planar", "q4_k"}) {
    for (const int m : {2, 5, 40}) {
      const Problem problem = linear(weight, "f32", m, 20, kColumns);
      Operands operands = generator::seeded_operands(problem, {});
      for (int i = 0; i < m * kColumns; ++i)
        put(operands.at("x"), i, magnitudes[i / kColumns % 5] * static_cast<float>(i * 37 % 101 - 50) / 49);
      check_everywhere(problem, Trial{problem, {}, operands});
    }
  }
}

TEST_CASE("every code is right with every scale byte that cannot overflow") {
  // Row r of the weights has scale byte r, and row c of x picks out code c.
  const auto check_codes = [](const Problem& problem, int codes, const auto& byte_at) {
    const auto& sizes = operation(problem);
    Operands operands = generator::seeded_operands(problem, {});
    std::ranges::fill(operands.at("x"), 0);
    for (int code = 0; code < codes; ++code) put(operands.at("x"), code * (sizes.k.max + 1), 1.0F);
    for (std::size_t i = 0; i < operands.at("w").size(); ++i) operands.at("w")[i] = byte_at(i);
    for (int row = 0; row < sizes.n.max; ++row) operands.at("scales")[row] = row;
    const Trial trial{problem, {}, operands};
    check_everywhere(problem, trial);
    const emitters::WideSchedule wide{.width = 32, .warpgroups = 1, .x_stages = 2, .shuffled = codes == 16};
    for (const char* card : {"sm_80", "sm_90a"}) check(problem, emit(problem, target(card), {{codes, wide}}), trial);
  };
  check_codes(linear("fp4_planar", "f32", 16, 253, 32), 16, [](std::size_t i) { return i % 8 * 0x22 + 0x10; });
  check_codes(linear("block_fp8", "f32", 256, 247, 256, R"(, "block": [1, 256])"), 256,
              [](std::size_t i) { return i % 128 == 127 ? 0 : i % 256; });
}

TEST_CASE("block_fp8 takes f16 scales in every skeleton") {
  for (const char* input : {"bf16", "e4m3"}) {
    for (const int m : {2, 40}) {
      const Problem problem = linear("block_fp8", input, m, 40, 384, R"(, "scale": "f16", "block": [16, 128])");
      check_everywhere(problem, Trial{problem, {}});
    }
  }
}

TEST_CASE("every activation is right after a bias, in every skeleton and behind a split") {
  for (const std::string_view name : emitters::Activation::kNames) {
    const std::string keys = fmt::format(R"(, "bias": true, "output": "f32", "activation": "{}")", name);
    for (const int m : {2, 24}) {
      const Problem problem = linear("bf16", "bf16", m, 40, 512, keys);
      const Trial trial{problem, {}};
      check_everywhere(problem, trial);
      const emitters::WideSchedule split{.width = 24, .warpgroups = 1, .splits = 2};
      check(problem, emit(problem, target("sm_90a"), {{m, split}}), trial);
    }
  }
}

TEST_CASE("a scale block may end anywhere among the groups that share an accumulator") {
  for (const int m : {1, 2, 4, 8}) {
    for (int columns = 32; columns <= 512; columns += 32) {
      const Problem problem =
          linear("block_fp8", "bf16", m, 16, columns < 256 ? 256 : 512, fmt::format(R"(, "block": [16, {}])", columns));
      check(problem, emit(problem, target("sm_80")), Trial{problem, {}});
    }
  }
}

TEST_CASE("f32 input keeps more than a bf16's bits, and a large value times a zero weight adds nothing") {
  constexpr int kColumns = 1024;
  for (const int m : {1, 4, 8, 40}) {
    const Problem problem = linear("q4_k", "f32", m, 16, kColumns);
    Operands operands = generator::seeded_operands(problem, {});
    // d = 2^-10, dmin = 2^-7 and every scale and minimum is 63, so the codes 15, 1 and 8 are +7, -7 and 0 steps.
    generator::Bytes& w = operands.at("w");
    constexpr std::array<std::uint8_t, 4> kFactors{0x00, 0x14, 0x00, 0x20};
    for (std::size_t i = 0; i < w.size(); ++i) {
      const std::size_t at = i % 144;
      w[i] = at < 4 ? kFactors[at] : at < 16 ? 0xFF : at < 18 ? 0x88 : at % 2 == 0 ? 0xFF : 0x11;
    }
    for (int i = 0; i < m * kColumns; ++i)
      put(operands.at("x"), i, i % kColumns == 0 ? 9999.7F : i % 2 == 0 ? 1.0035F : 0.9985F);
    check_everywhere(problem, Trial{problem, {}, operands});
  }
}

TEST_CASE("quantize is right for every input, layout and target") {
  using enum model::Element;
  for (const model::Element input : {F32, F16, BF16}) {
    for (const model::Element output : {Q8_1, Q8_1Tail}) {
      const Problem problem{
          .name = "k", .align = 4, .operation = emitters::QuantizeProblem{{9, true}, {1056}, input, output}};
      check_everywhere(problem, Trial{problem, {{"m", 3}}});
    }
  }
}
