#include <algorithm>
#include <cmath>
#include <set>

#include <doctest/doctest.h>
#include <fmt/format.h>

#include "generator/bench/fixture.hpp"
#include "generator/check/einsum/coverage.hpp"
#include "generator/check/einsum/reference.hpp"
#include "support.hpp"

namespace ptxgen::generator {
namespace {

using emitters::EinsumProblem;

EinsumProblem einsum(std::string_view dtype, std::string_view keys) {
  const std::string all = fmt::format(R"("op": "einsum", "dtype": "{}", {})", dtype, keys);
  return std::get<EinsumProblem>(test::problem_with(all).operation);
}

template <class T>
Bytes bytes_of(const std::vector<T>& values) {
  const auto* const first = reinterpret_cast<const std::uint8_t*>(values.data());
  return {first, first + values.size() * sizeof(T)};
}

Bytes floats(const std::vector<float>& values) { return bytes_of(values); }

TEST_CASE("a product of matrices, and the squares of its terms") {
  const EinsumProblem problem = einsum("f32", R"("equation": "ij,jk->ki", "shapes": [[2, 2], [2, 3]])");
  const Operands operands{{"in0", floats({1, 2, 3, -4})}, {"in1", floats({5, 6, 7, 8, 9, 10})}};
  const std::vector<Exact> exact = contract_floats(problem, {}, operands, {{0, 2}, {1}});
  REQUIRE(exact.size() == 2);
  CHECK((exact[0].value == 15 - 32 && exact[0].squares == 15 * 15 + 32 * 32));
  CHECK((exact[1].value == 21 - 40 && exact[1].squares == 21 * 21 + 40 * 40));

  const EinsumReference reference{problem, {}, operands};
  CHECK(reference.judge(floats({21, -17, 24, -18, 27, -19})).failure == "");
  // The last bound is 8e-5 * (45.2 + 19).
  CHECK(reference.judge(floats({21, -17, 24, -18, 27, -19.005})).failure == "");
  CHECK_MENTIONS(reference.judge(floats({21, -17, 24, -18, 27, -19.006})).failure, "1 of 6 wrong; out[2, 1]");
}

TEST_CASE("diagonals, broadcasts and strides of either sign") {
  // in0 is [[3, 4], [1, 2]].
  const EinsumProblem problem = einsum("f32", R"("equation": "ii,ij,->j", "shapes": [[2, 2], [1, "n"], []],
                                                 "strides": [[-2, 1], "dynamic", null], "output_strides": [2])");
  const Sizes sizes{{"n", 2}, {"in1.strides[0]", 99}, {"in1.strides[1]", -1}};
  const EinsumReference reference{
      problem, sizes, {{"in0", floats({1, 2, 3, 4})}, {"in1", floats({10, 100})}, {"in2", floats({-2})}}};
  Bytes output = floats({-1000, 0, -100});
  CHECK_MENTIONS(reference.judge(output).failure, "the gap at offset 1");
  std::fill_n(output.begin() + 4, 4, kPoison);
  CHECK(reference.judge(output).failure == "");
  std::fill_n(output.begin() + 8, 4, kPoison);
  CHECK_MENTIONS(reference.judge(output).failure, "offset 2 of out was not written");
}

TEST_CASE("integers wrap, and f64 is summed in more bits than it has") {
  const std::string_view dot = R"("equation": "i,i", "shapes": [[3], [3]])";
  const EinsumReference bytes{
      einsum("i8", dot),
      {},
      {{"in0", bytes_of<std::int8_t>({100, -3, 1})}, {"in1", bytes_of<std::int8_t>({3, 5, -30})}}};
  CHECK(bytes.judge(Bytes{255}).failure == "");
  CHECK_MENTIONS(bytes.judge(Bytes{254}).failure, "out[] is 0xfe, not 0xff");

  const Operands doubles{{"in0", bytes_of<double>({0x1p60, 1, -0x1p60})}, {"in1", bytes_of<double>({1, 1, 1})}};
  CHECK(contract_floats(einsum("f64", dot), {}, doubles, {}).at(0).value == 1);
}

TEST_CASE("complex numbers, a conjugate, and what the output held before") {
  const EinsumProblem problem =
      einsum("c64", R"("equation": "i,i", "shapes": [[1], [1]], "conjugate": [true, false], "accumulate": true)");
  // 2 (1 - 2i) (3 + 4i) - (10 + 20i)
  const EinsumReference reference{problem,
                                  {},
                                  {{"in0", floats({1, 2})},
                                   {"in1", floats({3, 4})},
                                   {"out", floats({10, 20})},
                                   {"alpha", floats({2})},
                                   {"beta", floats({-1})}}};
  CHECK(reference.judge(floats({12, -24})).failure == "");
  CHECK_MENTIONS(reference.judge(floats({12, -24.01})).failure, "not 12-24i");
}

TEST_CASE("narrow integers keep their signs in a wider output") {
  const emitters::Problem problem = test::problem_with(
      R"("op": "einsum", "equation": "i,i", "shapes": [[1], [1]], "dtype": ["i8", "u8"], "output": "i32")");
  const EinsumReference reference{
      std::get<EinsumProblem>(problem.operation), {}, {{"in0", Bytes{254}}, {"in1", Bytes{254}}}};
  CHECK(reference.judge(bytes_of<std::int32_t>({-2 * 254})).failure == "");
}

TEST_CASE("an empty sum is zero") {
  const EinsumReference reference{einsum("f32", R"("equation": "ij->j", "shapes": [[0, 2]])"), {}, {{"in0", {}}}};
  CHECK(reference.judge(floats({0, 0})).failure == "");
  CHECK(!reference.judge(floats({0, 1e-20})).ok());
}

TEST_CASE("a chain is not one loop nest") {
  const std::vector<std::string_view> shapes(8, "[20, 20]");
  const EinsumProblem problem =
      einsum("u64", fmt::format(R"("equation": "ab,bc,cd,de,ef,fg,gh,hi", "shapes": [{}])", fmt::join(shapes, ", ")));
  Operands operands;
  for (int i = 0; i < 8; ++i) operands[fmt::format("in{}", i)] = bytes_of(std::vector<std::uint64_t>(400, 1));
  const Verdict verdict =
      EinsumReference{problem, {}, operands}.judge(bytes_of(std::vector<std::uint64_t>(400, 1'280'000'000)));
  CHECK(verdict.failure == "");
  CHECK(verdict.compared == 400);
}

TEST_CASE("a sample of a large output has its last element") {
  const EinsumProblem problem = einsum("u8", R"("equation": "i,j", "shapes": [[300], [500]])");
  const EinsumReference reference{problem, {}, {{"in0", Bytes(300, 2)}, {"in1", Bytes(500, 3)}}, 10'000};
  Bytes output(300 * 500, 6);
  const Verdict verdict = reference.judge(output);
  CHECK((verdict.ok() && verdict.compared > 50 && verdict.compared < 500));
  output.back() = 7;
  CHECK_MENTIONS(reference.judge(output).failure, "out[299, 499]");
}

TEST_CASE("seeded inputs keep the product of 256 factors in range") {
  const std::string keys = fmt::format(R"("equation": "{}->i", "shapes": [{}])", fmt::join(std::vector(256, 'i'), ","),
                                       fmt::join(std::vector<std::string_view>(256, "[3]"), ","));
  const EinsumProblem halves = einsum("f16", keys);
  for (const Exact& exact : contract_floats(halves, {}, seeded_inputs(halves, {}, 0), {{0, 1, 2}})) {
    CHECK((std::abs(exact.value) > 0.25 && std::abs(exact.value) < 4));
  }
  const EinsumProblem bytes = einsum("u8", keys);
  for (const std::uint64_t bits : contract_integers(bytes, {}, seeded_inputs(bytes, {}, 0), {{0, 1, 2}}))
    CHECK(bits % 256 != 0);
}

TEST_CASE("the bench's last copy of the operands is whole and aligned, also with negative strides") {
  const emitters::Problem problem = test::problem_with(
      R"("op": "einsum", "dtype": "f16", "equation": "ij,j->i", "shapes": [["n", 37], [37]], "strides": [null, [-1]])");
  Bench bench{Device{DeviceKind::Sim}, 300'000};
  const LoadedKernel kernel =
      bench.device().load(emitters::describe(problem), emitters::emit(problem, *ptx::find_target("sm_80")));
  const Verdict verdict = BenchFixture{bench, problem}.check(kernel);
  CHECK(verdict.failure == "");
  CHECK(verdict.compared == 1024);
}

TEST_CASE("verify tries empty, odd and aligned extents, and strides of each kind") {
  const EinsumProblem problem = einsum("f32", R"("equation": "ij->i", "shapes": [["m", "n"]], "strides": ["dynamic"],
                                                 "extents": {"m": {"max": 70, "multiple_of": 2}})");
  std::set<std::string> found;
  for (const Sizes& sizes : covering_sizes(problem, 1e8)) {
    CHECK((sizes.at("m") <= 70 && sizes.at("m") % 2 == 0));
    found.insert(fmt::format("{}x{} {},{}", sizes.at("m"), sizes.at("n"), sizes.at("in0.strides[0]"),
                             sizes.at("in0.strides[1]")));
  }
  for (const char* wanted : {"2x1 1,1", "0x19 19,1", "34x0 0,1", "34x19 1,34", "34x19 19,-1", "32x16 16,1",
                             "32x16 17,1", "32x16 32,1", "32x8192 8192,1"}) {
    CHECK_MESSAGE(found.contains(wanted), std::string{wanted});
  }
}

}  // namespace
}  // namespace ptxgen::generator
