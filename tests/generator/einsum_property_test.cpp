#include "einsum_property.hpp"

#include <fmt/format.h>

namespace ptxgen::generator {
namespace {

TEST_CASE_FIXTURE(Property, "small einsums of every form, some of them empty") {
  for (int i = 0; i < rounds(720); ++i) {
    check({.extents = extents(i % 6, i % 7 == 0 ? 0 : 1, 6), .inputs = 1 + random.below(5)});
  }
}

TEST_CASE_FIXTURE(Property, "a permutation or a diagonal is also a view") {
  for (int i = 0; i < rounds(120); ++i) check({.extents = extents(1 + i % 4, 1, 9), .keep_all_labels = true});
  CHECK(views == cases);
}

TEST_CASE_FIXTURE(Property, "extents on both sides of each vector, warp and block") {
  std::set<std::int64_t> edges;
  for (const std::int64_t tile : {2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384}) {
    edges.insert({tile - 1, tile, tile + 1});
    if (tile > 16) edges.insert({tile - 16, tile + 16});
  }
  for (const std::int64_t edge : edges) {
    for (int i = 0; i < rounds(12); ++i) {
      Numbers drawn{edge};
      if (random.below(4) != 0)
        drawn.push_back(edge > 600 ? 1 + random.below(4) : (2 << random.below(5)) + random.below(3) / 2);
      if (edge < 100 && random.below(2) == 0) drawn.push_back(1 + random.below(8));
      const bool summed = cases % 2 == 0;
      check({.extents = drawn,
             .inputs = 1 + random.below(2),
             .sum_first_label = summed,
             .keep_all_labels = !summed && i % 3 != 1});
    }
  }
}

TEST_CASE_FIXTURE(Property, "sums that are long enough to be split over blocks") {
  for (const std::int64_t length : {4099, 20'000, 100'003, 131'072}) {
    for (int i = 0; i < rounds(18); ++i) {
      const Numbers drawn = i % 2 == 0 ? Numbers{length} : Numbers{length, length > 20'000 ? 2 : 16};
      check({.extents = drawn, .inputs = 1 + random.below(2), .sum_first_label = true});
    }
  }
  CHECK(in_several_steps > 0);
}

TEST_CASE_FIXTURE(Property, "trees in a small workspace") {
  for (int i = 0; i < rounds(144); ++i) {
    check({.extents = extents(4, 5, 14), .inputs = 3 + random.below(4), .tight_workspace = true});
  }
  CHECK(looped > 0);
}

TEST_CASE_FIXTURE(Property, "more operands than the exact search takes") {
  for (const std::int64_t inputs : {12, 13, 40, 256}) check({.extents = extents(6, 2, 3), .inputs = inputs});
}

TEST_CASE_FIXTURE(Property, "more batches than a grid's second axis has") {
  check_einsum(R"("equation": "bij,bjk->bik", "dtype": "f32", "shapes": [[65537, 2, 2], [65537, 2, 2]])");
}

TEST_CASE_FIXTURE(Property, "thirty labels, and an operand with many axes that cannot be fused") {
  const std::string labels = "abcdefghijklmnopqrstuvwxyzABCD";
  std::vector<std::string> links;
  for (std::size_t i = 0; i + 1 < labels.size(); ++i) links.push_back(labels.substr(i, 2));
  check_einsum(fmt::format(R"("equation": "{}->aD", "dtype": "f64", "shapes": [{}])", fmt::join(links, ","),
                           fmt::join(std::vector<std::string>(links.size(), "[2, 2]"), ", ")));

  const std::string axes = labels.substr(0, 16);
  check_einsum(fmt::format(R"("equation": "{}->{}", "dtype": "i32", "shapes": [[{}]])", axes,
                           std::string(axes.rbegin(), axes.rend()), fmt::join(Numbers(axes.size(), 2), ", ")));
}

TEST_CASE_FIXTURE(Property, "an input may overlap itself, or repeat along an axis, on any route") {
  for (const char* route : {"generic", "tree", "gemm"}) {
    check_einsum(fmt::format(R"("equation": "bij,bjk->bik", "dtype": "f32", "shapes": [[2, 2, 2], [2, 2, 2]],)"
                             R"("strides": [[3, 1, 1], [2, 0, 1]], "route": "{}")",
                             route));
  }
}

TEST_CASE_FIXTURE(Property, "a product over an empty axis writes zeros, on any route") {
  for (const char* route : {"generic", "tree", "gemm"}) {
    const std::string keys = fmt::format(R"("equation": "ij,jk->ik", "dtype": "f32", "route": "{}", )", route);
    check_einsum(keys + R"("shapes": [[2, 0], [0, 3]])");
    check_einsum(keys + R"("shapes": [[2, "j"], ["j", 3]])", {{"j", 0}});
  }
}

TEST_CASE_FIXTURE(Property, "f32 keeps the bits that TF32 would drop, on any route") {
  constexpr int kSide = 64;
  // Rounded to TF32, its square is off by more than twice the bound.
  constexpr float kValue = 3.14F;
  Bytes diagonal(sizeof kValue * kSide * kSide);
  for (int i = 0; i < kSide; ++i) store(&diagonal[sizeof kValue * i * (kSide + 1)], kValue);
  for (const char* route : {"generic", "tree", "gemm"}) {
    const emitters::Problem problem = test::problem_with(fmt::format(
        R"("op": "einsum", "equation": "ij,jk->ik", "dtype": "f32", "shapes": [[{0}, {0}], [{0}, {0}]], "route": "{1}")",
        kSide, route));
    const Trial trial{problem, {}, {{"in0", diagonal}, {"in1", diagonal}}};
    for (const ptx::Target* target : {ptx::find_target("sm_80"), ptx::find_target("sm_90a")}) {
      const Device runner = test::device_for(*target);
      CHECK(trial.check(runner, runner.load(emitters::describe(problem), emitters::emit(problem, *target))).failure ==
            "");
    }
  }
}

}  // namespace
}  // namespace ptxgen::generator
