#include <random>

#include "tests/emitters/linear_checks.hpp"

using namespace ptxgen;
using namespace test;
using emitters::Pin;
using emitters::Problem;

TEST_CASE("pinning each part's first candidate changes nothing") {
  for (const Problem& problem :
       {linear(R"("weight": "fp4_planar", "input": "bf16", "m": {"max": 700}, "n": 4096, "k": 4096)"),
        einsum("ij,jk,kl->il", "bf16", "[[300, 512], [512, 512], [512, 64]]")}) {
    emitters::Pins pins;
    for (const emitters::Part& part : tunable_parts(problem))
      pins.push_back({part, candidates(problem, target("sm_90a"), part).front().schedule});
    const auto schedules = [&](const emitters::Pins& given) {
      std::vector<std::string> texts;
      for (const model::Variant& variant : emit(problem, target("sm_90a"), given).variants)
        texts.push_back(variant.guard.text() + variant.schedule);
      return texts;
    };
    CHECK(pins.size() > 1);
    CHECK(schedules(pins) == schedules({}));
  }
}

TEST_CASE("every candidate is legal, and a sample of them right") {
  for (const Problem& problem :
       {linear("q4_k", "bf16", 9, 72, 1024), linear("block_fp8", "f16", 2, 33, 130),
        einsum("bji,bjk->bki", "bf16", "[[2, 520, 72], [2, 520, 40]]"), einsum("abc->cab", "f32", "[[9, 40, 33]]")}) {
    const emitters::Part part = tunable_parts(problem).front();
    const std::vector<emitters::Candidate> all = candidates(problem, target("sm_90a"), part);
    CHECK(all.size() > 4);
    const generator::Trial trial{problem, {}};
    for (std::size_t i = 0; i < all.size(); ++i) {
      const Pin pin{part, all[i].schedule};
      CHECK(refusal(problem, target("sm_90a"), pin).value_or("") == "");
      if (i % (1 + all.size() / 16) == 0) check(problem, emit(problem, target("sm_90a"), emitters::Pins{pin}), trial);
    }
  }
}

TEST_CASE("a schedule with any numbers is refused, or else right") {
  const std::array values{0, 1, 2, 3, 5, 8, 16, 64, 256, 65536};
  std::mt19937 random{1};
  int accepted = 0;
  for (const Problem& problem : {linear("fp4_planar", "bf16", 9, 40, 512), linear("block_fp8", "e4m3", 70, 64, 256),
                                 linear("q8_0", "f32", 1, 9, 64, R"(, "align": 4)")}) {
    const emitters::Part part = tunable_parts(problem).front();
    const std::vector<emitters::Candidate> all = candidates(problem, target("sm_90a"), part);
    const generator::Trial trial{problem, {}};
    for (int turn = 0; turn < 150; ++turn) {
      Pin pin{part, all[random() % all.size()].schedule};
      std::string& text = pin.schedule.settings;
      const std::size_t number = text.find('=', text.rfind(' ', random() % text.size()) + 1) + 1;
      text.replace(number, text.find(' ', number) - number, std::to_string(values[random() % values.size()]));
      if (refusal(problem, target("sm_90a"), pin)) continue;
      ++accepted;
      check(problem, emit(problem, target("sm_90a"), emitters::Pins{pin}), trial);
    }
  }
  CHECK(accepted > 50);
}
