// Linears at the ends of the bound on accuracy.
#include <algorithm>
#include <cstdint>

#include <doctest/doctest.h>

#include "generator/check/codec.hpp"
#include "linear_checks.hpp"

using namespace ptxgen;
using namespace test;
using emitters::Problem;
using generator::Operands;
using generator::Trial;
using model::Element;

namespace {

void fill(generator::Bytes& bytes, Element element, double value) {
  for (std::int64_t i = 0; i < std::ssize(bytes) / info(element).block_bytes; ++i)
    generator::encode(element, bytes.data(), i, value);
}

}  // namespace

// Equal terms with all their bits set are the worst for a sum that truncates.
TEST_CASE("a long sum of equal terms keeps the bound in one block") {
  constexpr int kRows = 8, kColumns = 1 << 17;
  const Problem problem = linear("bf16", "bf16", kRows, 8, kColumns, R"(, "output": "f32")");
  Operands operands = generator::seeded_operands(problem, {});
  fill(operands.at("x"), Element::BF16, 0x1.FEp0);
  fill(operands.at("w"), Element::BF16, 0x1.02p0);
  const Trial trial{problem, {}, operands};
  const emitters::WideSchedule unsplit{.width = 8, .warpgroups = 1, .x_stages = 2};
  for (const char* card : {"sm_80", "sm_90a"}) check(problem, emit(problem, target(card), {{kRows, unsplit}}), trial);
}

TEST_CASE("millions of equal terms keep the bound in the plain skeleton") {
  const Problem problem = linear("bf16", "bf16", 1, 1, 1 << 24, R"(, "output": "f32")");
  Operands operands = generator::seeded_operands(problem, {});
  fill(operands.at("x"), Element::BF16, 0x1.FEp0);
  fill(operands.at("w"), Element::BF16, 0x1.02p0);
  const emitters::PlainSchedule one_warp{.warps = 1, .weight_rows = 1};
  check(problem, emit(problem, target("sm_75"), {{1, one_warp}}), Trial{problem, {}, operands});
}

TEST_CASE("a weight next to the largest f32 stays finite") {
  const Problem problem = linear("block_fp8", "bf16", 40, 16, 128, R"(, "scale": "f32", "output": "f32")");
  Operands operands = generator::seeded_operands(problem, {});
  fill(operands.at("w"), Element::E4M3, 448);
  fill(operands.at("scales"), Element::F32, 0x1.FFFp127 / 448);
  fill(operands.at("x"), Element::BF16, 0x1p-20);
  check_everywhere(problem, Trial{problem, {}, operands});
}

TEST_CASE("scales whose product overflows give zeros for zero codes, and the right sum for small ones") {
  const Problem problem = linear("block_fp8", "e4m3", 64, 128, 128, R"(, "scale": "f32")");
  for (const double code : {0.0, 0x1p-9}) {
    Operands operands = generator::seeded_operands(problem, {});
    fill(operands.at("w"), Element::E4M3, code);
    fill(operands.at("x"), Element::E4M3, 0x1p-9);
    fill(operands.at("scales"), Element::F32, 0x1p100);
    fill(operands.at("x_scales"), Element::F32, code == 0 ? 0x1p100 : 0x1p33);
    const Trial trial{problem, {}, operands};
    check_everywhere(problem, trial);
    const emitters::WideSchedule swapped{.width = 128, .warpgroups = 1, .x_stages = 2, .swapped = true};
    check(problem, emit(problem, target("sm_90a"), {{64, swapped}}), trial);
  }
}
