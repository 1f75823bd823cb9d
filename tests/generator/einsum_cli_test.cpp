#include <array>

#include <doctest/doctest.h>

#include "generator/npy.hpp"
#include "generator/spec/json_document.hpp"
#include "program.hpp"

namespace ptxgen::generator {
namespace {

using model::Element;

std::string shorts(const std::vector<std::int16_t>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(std::int16_t)};
}

struct Transposer : test::Scratch {
  Transposer() {
    write("s.json", test::spec_with(R"("op": "einsum", "equation": "ij->ji", "dtype": "int16", "shapes": [["rows", 3]],
                                       "strides": ["dynamic"], "extents": {"rows": {"max": 64, "typical": 8}})"));
  }

  test::Outcome run(const std::string& arguments) const {
    return test::run_ptxgen(path(), "run s.json --kernel k --device sim " + arguments);
  }
};

TEST_CASE_FIXTURE(Transposer,
                  "run takes named extents and strides, and a file from the lowest element to the highest") {
  write("in.bin", shorts({1, 2, 3, 0, 4, 5, -6}));
  const test::Outcome outcome = run("--set rows=2 --set in0.strides=-4,1 --in in0=in.bin --out out=out.npy");
  INFO(outcome.err);
  REQUIRE(outcome.status == 0);
  CHECK_MENTIONS(read("out.npy"), "'descr': '<i2', 'fortran_order': False, 'shape': (3, 2)");
  CHECK(npy_data(read("out.npy"), {Element::I16, {3, 2}}, "out.npy") == shorts({4, 1, 5, 2, -6, 3}));

  write("empty.bin", "");
  CHECK(run("--set rows=0 --set in0.strides=3,1 --in in0=empty.bin --out out=none.bin").status == 0);
  CHECK(read("none.bin").empty());
}

TEST_CASE_FIXTURE(Transposer, "run refuses strides and extents that do not fit") {
  write("in.bin", shorts({1, 2, 3}));
  for (const auto& [settings, words] : std::initializer_list<std::pair<std::string, const char*>>{
           {"--set rows=1", "--set in0.strides is missing"},
           {"--set rows=1 --set in0.strides=3", "expected 2 whole numbers"},
           {"--set rows=1 --set in0.strides=3,1,", "expected 2 whole numbers"},
           {"--set rows=65 --set in0.strides=3,1", "rows = 65 is out of range"},
           {"--set rows=3 --set in0.strides=35184372088832,1", "2^46"},
           {"--set rows=1 --set in0.strides=3,2", "takes 10 bytes"}}) {
    const test::Outcome outcome = run(settings + " --in in0=in.bin --out out=out.bin");
    CHECK(outcome.status == 2);
    CHECK_MENTIONS(outcome.err, words);
  }
}

TEST_CASE_FIXTURE(Transposer, "explain shows the view and the typical bytes, and verify passes") {
  const test::Outcome text = test::run_ptxgen(path(), "explain s.json");
  CHECK_MENTIONS(text.out, "k: einsum, 96 bytes");
  CHECK_MENTIONS(text.out, "view: out is in0 with strides [in0.strides[1], in0.strides[0]]");
  CHECK_MENTIONS(text.out, "route generic");
  const JsonDocument document{test::run_ptxgen(path(), "explain s.json --json").out, "output"};
  CHECK((*(*document.root().find("kernels"))[0].find("view"))[0].string() == "in0.strides[1]");
  CHECK_MENTIONS(test::run_ptxgen(path(), "verify s.json --device sim").out, "5 passed, 0 failed");
}

TEST_CASE_FIXTURE(Transposer, "explain --set shows only what runs at those sizes") {
  const test::Outcome outcome = test::run_ptxgen(path(), "explain s.json --set rows=5");
  CHECK_MENTIONS(outcome.out, "k: einsum, 60 bytes");
  CHECK_MENTIONS(outcome.out, "at these sizes: route generic, workspace 0 bytes");
  CHECK_MENTIONS(outcome.out, "grid [1, 1, 1]");
  CHECK(outcome.out.find("    if ") == std::string::npos);
  for (const auto& [setting, words] : {std::pair{"rows=65", "rows = 65 is out of range"},
                                       {"row=5", "the sizes are in0.strides, rows"},
                                       {"rows=1 --set rows=2", "given twice"},
                                       {"rows", "expected a whole number"}}) {
    const test::Outcome refused = test::run_ptxgen(path(), std::string{"explain s.json --set "} + setting);
    CHECK(refused.status == 2);
    CHECK_MENTIONS(refused.err, words);
  }
}

TEST_CASE_FIXTURE(test::Scratch,
                  "run accumulates with scalars as precise as the sums, and refuses an output that overlaps") {
  write("s.json", test::spec_with(R"("op": "einsum", "equation": "ij->ij", "dtype": "f64", "shapes": [[2, 2]],
                                     "accumulate": true, "output_strides": "dynamic")"));
  const auto doubles = [](const std::array<double, 4>& values) {
    return std::string{reinterpret_cast<const char*>(values.data()), sizeof values};
  };
  write("in.bin", doubles({1, 2, 4, 8}));
  write("before.bin", doubles({0, 0, 0, 1}));
  const std::string run =
      "run s.json --kernel k --device sim --in in0=in.bin --in out=before.bin --out out=after.bin --set alpha=0.1 "
      "--set beta=1e300 --set out.strides=";
  CHECK(test::run_ptxgen(path(), run + "1,2").status == 0);
  CHECK(read("after.bin") == doubles({0.1, 0.4, 0.2, 1e300}));
  CHECK_MENTIONS(test::run_ptxgen(path(), run + "1,1").err, "the elements of 'out' would overlap");
}

}  // namespace
}  // namespace ptxgen::generator
