// The tiles that are left over after the whole waves.
#include "emitters/linear/wide/last_wave.hpp"

#include "tests/emitters/linear_checks.hpp"

using namespace ptxgen;
using namespace test;
using emitters::Problem;
using emitters::WideSchedule;
using generator::Trial;

TEST_CASE("the shares of the last wave fit one wave, and their slots the workspace") {
  constexpr int kWave = 132;
  for (const int splits : {2, 3, 16}) {
    for (const std::int64_t steps : {1, 2, 3, 7, 20, 57, 448}) {
      for (std::int64_t tiles = 1; tiles <= 2 * kWave; ++tiles) {
        const emitters::LastWave<std::int64_t> last{tiles, steps, kWave, splits};
        if (last.tiles == 0) continue;
        const std::int64_t shares = tile::ceil_div(last.tiles * last.span, last.share);
        REQUIRE(last.tiles == tiles % kWave);
        REQUIRE(last.span >= steps);
        REQUIRE(last.share < steps);
        REQUIRE(shares <= kWave);
        REQUIRE(shares + last.tiles <= last.tiles * (splits + 1));
      }
    }
  }
}

TEST_CASE("whole tiles and parts are right together, on a card of any size") {
  // 134 tiles, and 217, whose shares lie in two tiles.
  for (const int n : {64 * 67, 64 * 108 + 8}) {
    const Problem problem = linear("q4_0", "bf16", 13, n, 1280, R"(, "bias": true)");
    const WideSchedule schedule{.width = 8, .warpgroups = 1, .splits = 4};
    const emitters::Emitted emitted = emit(problem, target("sm_90a"), {{13, schedule}});
    const Trial trial{problem, {}};
    for (const int sms : {3, 132}) {
      const generator::Device device = device_for(target("sm_90a"), sms);
      CHECK(trial.check(device, device.load(describe(problem), emitted)).failure == "");
    }
  }
}

TEST_CASE("the workspace holds the parts at every m") {
  const Problem problem = linear(R"("weight": "q4_k", "input": "f16", "m": {"max": 60}, "n": 200, "k": 1024)");
  const WideSchedule schedule{.width = 16, .splits = 3, .cluster = 2};
  const emitters::Emitted emitted = emit(problem, target("sm_90a"), {{60, schedule}});
  for (const int m : {1, 16, 17, 60}) check(problem, emitted, Trial{problem, {{"m", m}}});
}
