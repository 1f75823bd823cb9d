#include <doctest/doctest.h>

#include "generator/check/device.hpp"
#include "generator/spec/json_document.hpp"
#include "program.hpp"
#include "tests/skip.hpp"

namespace ptxgen::generator {
namespace {

TEST_CASE("bench gives a checked row for each kernel that is asked for, and each doubling of a ranged m") {
  if (Device{DeviceKind::Auto}.is_simulated()) test::skip_program("no GPU");
  const test::Scratch folder;
  folder.write("s.json", R"({"targets": ["sm_75", "sm_80", "sm_90a"], "kernels": [
    {"name": "a", "op": "linear", "weight": "fp4_planar", "m": {"max": 3}, "n": 2048, "k": 2048, "input": "bf16"},
    {"name": "b", "op": "quantize", "m": 64, "k": 4096, "input": "f32", "output": "q8_1"},
    {"name": "c", "op": "quantize", "m": 1, "k": 32, "input": "f32", "output": "q8_1"}]})");
  const test::Outcome outcome = test::run_ptxgen(folder.path(), "bench s.json --json --kernel a --kernel b");
  INFO(outcome.err);
  REQUIRE(outcome.status == 0);

  const JsonDocument document{outcome.out, "output"};
  const JsonNode rows = *document.root().find("rows");
  std::vector<std::string> found;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    found.push_back(fmt::format("{} {}", rows[i].find("name")->string(), rows[i].find("m")->integer(1, 64)));
    CHECK((rows[i].find("us") && rows[i].find("floor_us")));
  }
  CHECK(found == std::vector<std::string>{"a 1", "a 2", "a 3", "b 64"});
}

TEST_CASE("bench times an einsum against a copy, and gives it no m") {
  if (Device{DeviceKind::Auto}.is_simulated()) test::skip_program("no GPU");
  const test::Scratch folder;
  folder.write("s.json", test::spec_with(R"("op": "einsum", "equation": "ij,j->i", "dtype": "f16",
                                            "shapes": [["n", 4099], [4099]], "strides": [null, [-1]])"));
  const test::Outcome outcome = test::run_ptxgen(folder.path(), "bench s.json --json");
  INFO(outcome.err);
  REQUIRE(outcome.status == 0);
  const JsonDocument document{outcome.out, "output"};
  const JsonNode row = (*document.root().find("rows"))[0];
  CHECK(row.find("m")->is_null());
  CHECK((row.find("us") && row.find("floor_us")));
}

TEST_CASE("the floor of an f32 or f64 product counts its flops, unless cuBLAS has no rate for them") {
  if (Device{DeviceKind::Auto}.is_simulated()) test::skip_program("no GPU");
  for (const std::string dtype : {"f32", "f64"}) {
    const test::Scratch folder;
    folder.write("s.json", test::spec_with(R"("op": "einsum", "equation": "ij,jk->ik", "dtype": ")" + dtype +
                                           R"(", "shapes": [[512, 512], [512, 512]])"));
    const test::Outcome outcome = test::run_ptxgen(folder.path(), "bench s.json --json");
    INFO(outcome.err);
    REQUIRE(outcome.status == 0);
    CHECK((outcome.out.find(R"("floor_counts_flops": true)") == std::string::npos) ==
          (outcome.err.find("no " + dtype + " product") != std::string::npos));
  }
}

TEST_CASE("bench takes the row counts that it is given, and has cuBLAS's time or says why not") {
  if (Device{DeviceKind::Auto}.is_simulated()) test::skip_program("no GPU");
  const test::Scratch folder;
  folder.write("s.json", test::spec_with(R"("op": "linear", "weight": "fp8", "m": {"max": 64}, "n": 2048, "k": 2048,
                                            "input": "e4m3")"));
  const test::Outcome outcome = test::run_ptxgen(folder.path(), "bench --m 3,65,40 s.json --cublas --json");
  INFO(outcome.err);
  REQUIRE(outcome.status == 0);
  CHECK_MENTIONS(outcome.err, "skip k at m=65");
  const JsonDocument document{outcome.out, "output"};
  const JsonNode rows = *document.root().find("rows");
  REQUIRE(rows.size() == 2);
  CHECK(rows[1].find("m")->integer(1, 64) == 40);
  CHECK(rows[1].find("cublas_us")->is_null() == (outcome.err.find("no FP8 product of m = 40") != std::string::npos));
}

}  // namespace
}  // namespace ptxgen::generator
