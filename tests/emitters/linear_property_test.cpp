// Random linears with random legal schedules, against the reference: on the GPU if there is one, else in the simulator.
// --rand-seed=S gives the first case's seed, and PTXGEN_CASES their number.
#include <cstdlib>
#include <set>

#include "generator/check/trial.hpp"
#include "tests/devices.hpp"
#include "tests/emitters/random_linear.hpp"
#include "tests/emitters/support.hpp"
#include "tests/fenced_memory.hpp"

using namespace ptxgen;
using namespace test;
using generator::Device;
using generator::DeviceKind;

namespace {

constexpr unsigned kUsualCases = 400;
constexpr int kAnySm = 1000;

/// Few multiprocessors give each block several tasks, and many leave some with none.
int sm_count_for(unsigned seed) { return std::array{2, 2, 1, 3, 5, 132}[seed % 6]; }

}  // namespace

TEST_CASE("any linear is right with any legal schedule, and stays within its operands") {
  const char* asked = std::getenv("PTXGEN_CASES");
  const unsigned first = doctest::getContextOptions()->rand_seed, cases = asked ? std::stoul(asked) : kUsualCases;
  const Device card{DeviceKind::Auto};
  std::optional<FencedMemory> fenced;
  if (!card.is_simulated()) fenced.emplace(card.context());

  unsigned checked = 0;
  for (unsigned seed = first; seed < first + cases; ++seed) {
    const RandomLinear drawn = random_linear(seed, card.is_simulated() ? kAnySm : card.context().device().capability);
    INFO("seed ", seed, " on ", drawn.target->name, ": ", drawn.keys);
    INFO((drawn.schedule ? route_of(*drawn.schedule) + " " + to_string(*drawn.schedule) : "the cost model's choice"));
    const emitters::Emitted emitted =
        drawn.schedule ? emit(drawn.problem, *drawn.target, {{operation(drawn.problem).m.max, *drawn.schedule}})
                       : emit(drawn.problem, *drawn.target);
    const Device device = device_for(*drawn.target, sm_count_for(seed));
    const generator::Verdict verdict = generator::Trial{drawn.problem, drawn.sizes, seed}.check(
        device, device.load(describe(drawn.problem), emitted),
        device.is_simulated() ? runtime::Allocator{} : fenced->allocator());
    CHECK(verdict.failure == "");
    CHECK(verdict.compared > 0);
    ++checked;
  }
  MESSAGE(checked, " cases on ", card.name());
  CHECK(checked > 0);
}

TEST_CASE("the usual cases vary every setting of every skeleton") {
  std::map<std::string, std::set<int>> values;
  for (unsigned seed = 0; seed < kUsualCases; ++seed) {
    std::optional<emitters::LinearSchedule> schedule = random_linear(seed, kAnySm).schedule;
    if (!schedule) continue;
    for (const auto& [name, field] : std::visit([](auto& any) { return settings_of(any); }, *schedule))
      values[fmt::format("{} {}", route_of(*schedule), name)].insert(std::visit([](auto* at) { return +*at; }, field));
  }
  for (const char* setting : {"plain warps", "skinny splits", "wide teams"}) CHECK(values.contains(setting));
  for (const auto& [setting, seen] : values) CHECK_MESSAGE(seen.size() > 1, std::string{setting});
}
