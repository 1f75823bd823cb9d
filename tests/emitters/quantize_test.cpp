// Quantising, against the reference: on the GPU if there is one, else in the simulator.
#include <cmath>
#include <limits>

#include "generator/check/codec.hpp"
#include "tests/emitters/linear_checks.hpp"

namespace ptxgen::emitters {
namespace {

using generator::Trial;
using enum model::Element;

void check_on(const char* card, const Problem& problem, const Trial& trial) {
  INFO("at ", generator::to_string(trial.sizes()));
  test::check(problem, emit(problem, test::target(card)), trial);
}

/// Each row is one block, and each kind of fitted scale is tried.
void check_rows(const std::vector<float>& x, std::int64_t k) {
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(x.data());
  for (const E4m3Scale scale : {E4m3Scale::Fitted, E4m3Scale::PowerOfTwo}) {
    const Problem problem{.name = "k", .operation = QuantizeProblem{{std::ssize(x) / k}, {k}, F32, E4M3, k, scale}};
    check_on("sm_75", problem, Trial{problem, {}, {{"x", generator::Bytes(bytes, bytes + x.size() * sizeof(float))}}});
  }
}

TEST_CASE("quantize to e4m3 is right for any block, row length, input and alignment") {
  std::size_t turn = 0;
  for (const std::int64_t block : {1, 7, 12, 32, 128, 512, 600, 5000}) {
    for (const std::int64_t k : {5, 130, 1280}) {
      const model::Element input = std::array{F32, F16, BF16, BF16}[turn % 4];
      const Problem problem{
          .name = "k",
          .align = turn % 5 == 4 ? 1 : 16,
          .operation =
              QuantizeProblem{{3}, {k}, input, E4M3, block, turn % 2 == 0 ? E4m3Scale::PowerOfTwo : E4m3Scale::Fitted}};
      check_on(std::array{"sm_75", "sm_80", "sm_90a"}[turn / 2 % 3], problem, Trial{problem, {}, turn});
      ++turn;
    }
  }
}

TEST_CASE("quantize to e4m3 takes m and k at launch") {
  for (const std::int64_t block : {128, 1000}) {
    const Problem problem{.name = "k", .operation = QuantizeProblem{{40, true}, {4096, true}, BF16, E4M3, block}};
    for (const std::int64_t k : {1, 136, 1029}) check_on("sm_90a", problem, Trial{problem, {{"m", 19}, {"k", k}}});
  }
}

TEST_CASE("every e4m3 code is reached, from both sides of each tie") {
  std::vector<float> x{448};
  for (std::uint8_t code = 0; code < 0x7E; ++code) {
    const std::array<std::uint8_t, 2> pair{code, static_cast<std::uint8_t>(code + 1)};
    const std::vector<double> ends = generator::decode_run(E4M3, pair.data(), 2);
    const auto tie = static_cast<float>((ends[0] + ends[1]) / 2);
    x.insert(x.end(), {static_cast<float>(ends[0]), tie * (1 - 0x1p-20F), tie, -tie * (1 + 0x1p-20F)});
  }
  check_rows(x, std::ssize(x));
}

TEST_CASE("zeros, extremes, infinities and NaN keep to their own blocks") {
  using Limits = std::numeric_limits<float>;
  std::vector<float> x;
  for (const float value : {0.0F, -0.0F, Limits::denorm_min(), Limits::min(), 1e-36F, 224.0F,
                            std::nextafter(224.0F, 256.0F), -Limits::max(), Limits::infinity(), -Limits::quiet_NaN()}) {
    x.resize(x.size() + 40);
    x[x.size() - 3] = value;
    x[x.size() - 38] = std::isfinite(value) ? value / 3 : 1;
  }
  check_rows(x, 40);
}

TEST_CASE("quantize to e4m3 with a given scale is right for any row length and input") {
  for (const model::Element input : {F32, F16, BF16}) {
    const Problem ranged{.name = "k",
                         .operation = QuantizeProblem{{40, true}, {4096, true}, input, E4M3, 128, E4m3Scale::Given}};
    for (const std::int64_t k : {1, 136, 1029}) check_on("sm_90a", ranged, Trial{ranged, {{"m", 19}, {"k", k}}});
    const Problem fixed{.name = "k", .operation = QuantizeProblem{{3}, {130}, input, E4M3, 128, E4m3Scale::Given}};
    check_on("sm_75", fixed, Trial{fixed, {}, 1});
  }
}

TEST_CASE("with any given scale, large values saturate and a NaN stays one") {
  using Limits = std::numeric_limits<float>;
  const std::vector x{0.0F,
                      -0.0F,
                      Limits::denorm_min(),
                      0.001F,
                      -17.0F,
                      447.0F,
                      465.0F,
                      -480.0F,
                      Limits::max(),
                      -Limits::infinity(),
                      Limits::quiet_NaN(),
                      -Limits::quiet_NaN()};
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(x.data());
  const Problem problem{.name = "k",
                        .operation = QuantizeProblem{{1}, {std::ssize(x)}, F32, E4M3, 128, E4m3Scale::Given}};
  for (const float value : {1.0F, -0.3F, 0.0F, Limits::denorm_min(), Limits::max(), Limits::quiet_NaN()}) {
    generator::Bytes scale(sizeof value);
    test::put(scale, 0, value);
    check_on("sm_80", problem,
             Trial{problem, {}, {{"x", generator::Bytes(bytes, bytes + x.size() * sizeof(float))}, {"scale", scale}}});
  }
}

TEST_CASE("Q8_1 blocks whose sum is beyond f16 are quantised and multiplied right") {
  constexpr int kColumns = 256;
  constexpr float kValue = 2100;
  constexpr std::uint16_t kInfinity = 0x7C00;
  const Problem quantize{.name = "k", .operation = QuantizeProblem{{1}, {kColumns}, F32, Q8_1}};
  generator::Bytes x(kColumns * sizeof kValue);
  for (int i = 0; i < kColumns; ++i) test::put(x, i, kValue);
  test::check_everywhere(quantize, Trial{quantize, {}, {{"x", x}}});

  const generator::Q8Fields fields = generator::q8_fields(Q8_1);
  // These formats have a minimum or an offset, which a kernel multiplies by the sum.
  for (const char* weight : {"q4_k", "q4_0", "q5_1"}) {
    for (const int m : {1, 8, 40}) {
      const Problem problem = test::linear(weight, "q8_1", m, 16, kColumns);
      generator::Operands operands = generator::seeded_operands(problem, {});
      generator::Bytes& blocks = operands.at("x");
      std::ranges::fill(blocks, 127);
      for (std::size_t at = 0; at < blocks.size(); at += info(Q8_1).block_bytes) {
        generator::encode(F16, &blocks[at + fields.d], 0, kValue / 127);
        generator::store(&blocks[at + fields.sum], kInfinity);
      }
      test::check_everywhere(problem, Trial{problem, {}, operands});
    }
  }
}

}  // namespace
}  // namespace ptxgen::emitters
