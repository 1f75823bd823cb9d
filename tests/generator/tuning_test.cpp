// Tuning files, as the commands read them.
#include "generator/spec/tuning.hpp"

#include <doctest/doctest.h>

#include "program.hpp"

namespace ptxgen::generator {
namespace {

constexpr std::string_view kLinear =
    R"({"name": "up", "op": "linear", "weight": "q4_k", "input": "bf16", "m": {"max": 40}, "n": 48, "k": 512})";
constexpr std::string_view kProduct =
    R"({"name": "mm", "op": "einsum", "equation": "ij,jk->ik", "dtype": "bf16", "shapes": [[96, 512], [512, 80]]})";

std::string entry(std::string_view kernel, std::string_view part, std::string_view route, std::string_view schedule) {
  return fmt::format(R"({{"kernel": {}, "target": "sm_90a", {}, "route": "{}", "schedule": "{}"}})", kernel, part,
                     route, schedule);
}

struct Project : test::Scratch {
  Project() { write("s.json", fmt::format(R"({{"targets": ["sm_90a"], "kernels": [{}, {}]}})", kLinear, kProduct)); }

  void pin(const std::vector<std::string>& entries) const {
    write("s.tuning.json", fmt::format(R"({{"version": 1, "entries": [{}]}})", fmt::join(entries, ",")));
  }
  test::Outcome run(std::string_view arguments) const { return test::run_ptxgen(path(), arguments); }
};

TEST_CASE_FIXTURE(Project, "a pin serves just its rows, in every command, and the later of two holds") {
  pin({entry(kLinear, R"("m": [3, 21])", "wide", "columns=24 groups=1"),
       entry(kLinear, R"("m": [6, 7])", "plain", "warps=2 x_rows=8"),
       entry(kProduct, R"("step": 0)", "gemm", "rows=64 columns=48 splits=2")});
  const test::Outcome explained = run("explain s.json");
  CHECK(explained.err.empty());
  for (const char* part : {"m <= 2: route skinny", "m <= 5: route wide", "m <= 7: route plain", "m <= 21: route wide",
                           "warps=2 weight_rows=4 x_rows=8", "columns=24 groups=1 row_tiles=1", "splits=2"})
    CHECK_MENTIONS(explained.out, part);
  CHECK(run("verify s.json --device sim").status == 0);
  REQUIRE(run("generate s.json ./s.tuning.json -o out --depfile s.d").status == 0);
  CHECK_MENTIONS(read("out/s/manifest.json"), "warps=2 weight_rows=4 x_rows=8");
  CHECK(read("s.d") == "out/s/manifest.json: s.json s.tuning.json\ns.tuning.json:\n");

  std::filesystem::remove(*this / "s.tuning.json");
  CHECK(run("generate s.json -o out --check").status == 1);
}

TEST_CASE_FIXTURE(Project, "a person's pin holds over a measured entry that follows it") {
  pin({entry(kLinear, R"("m": [1, 40])", "plain", "warps=2"),
       entry(kLinear, R"("m": [1, 40], "us": 3)", "plain", "warps=8")});
  CHECK_MENTIONS(run("explain s.json").out, "warps=2");
}

TEST_CASE_FIXTURE(Project, "an entry follows its kernel through another name, spelling or range of m") {
  pin({entry(R"({"op": "linear", "weight": "Q4_K", "input": "bfloat16", "output": "bf16", "m": 1,
                 "n": 48, "k": 512.0})",
             R"("m": [30, 99])", "Plain", "warps=2")});
  const test::Outcome explained = run("explain s.json");
  CHECK(explained.err.empty());
  CHECK_MENTIONS(explained.out, "otherwise: route plain");
}

TEST_CASE_FIXTURE(Project, "an outdated entry is ignored with a warning") {
  const std::string untuned = run("explain s.json").out;
  const auto warning = [&](const std::string& outdated) {
    pin({outdated});
    const test::Outcome outcome = run("explain s.json");
    CHECK(outcome.status == 0);
    CHECK(outcome.out == untuned);
    CHECK_MENTIONS(outcome.err, "warning: s.tuning.json: /entries/0 is ignored");
    return outcome.err;
  };
  std::string other{kLinear};
  other.replace(other.find("48"), 2, "64");
  CHECK_MENTIONS(warning(entry(other, R"("m": [1, 1])", "plain", "")), "no such kernel");
  CHECK_MENTIONS(warning(entry(kLinear, R"("m": [41, 50])", "plain", "")), "no such kernel");
  CHECK_MENTIONS(warning(entry(kLinear, R"("m": [1, 1])", "narrow", "")), "plain, skinny or wide");
  CHECK_MENTIONS(warning(entry(kLinear, R"("m": [1, 1])", "skinny", "lanes=2")), "no setting \"lanes\"");
  CHECK_MENTIONS(warning(entry(kLinear, R"("m": [1, 1])", "skinny", "stages=-1")), "stages needs a number");
  CHECK_MENTIONS(warning(entry(kLinear, R"("m": [1, 1])", "skinny", "k_warps=3")), "k_warps");
  CHECK_MENTIONS(warning(entry(kLinear, R"("m": [1, 1])", "plain", "warps=2 warps=8")), "repeats");
  other.replace(other.find("q4_k"), 4, "q9_k");
  CHECK_MENTIONS(warning(entry(other, R"("m": [1, 1])", "plain", "")), "q9_k");
  for (const char* target : {"sm_90", "sm_999"}) {
    std::string elsewhere = entry(kLinear, R"("m": [1, 1])", "plain", "");
    CHECK_MENTIONS(warning(elsewhere.replace(elsewhere.find("sm_90a"), 6, target)), target);
  }
  CHECK_MENTIONS(warning(entry(kProduct, R"("step": 1)", "auto", "")), "no such step");
  CHECK_MENTIONS(warning(entry(kProduct, R"("step": 0)", "transpose", "")), "no such tiles");
  CHECK_MENTIONS(warning(entry(kProduct, R"("step": 0)", "gemm", "rows=65")), "no such tiles");
}

TEST_CASE_FIXTURE(Project, "a malformed tuning file is refused, with the place") {
  const auto refusal = [&] {
    const test::Outcome outcome = run("generate s.json -o out");
    CHECK(outcome.status == 2);
    CHECK_FALSE(has("out"));
    return outcome.err;
  };
  pin({entry(kLinear, R"("m": [9, 1])", "plain", "")});
  CHECK_MENTIONS(refusal(), "s.tuning.json: /entries/0/m");
  pin({entry(kLinear, R"("step": 0)", "plain", "")});
  CHECK_MENTIONS(refusal(), "only an einsum");
  write("s.tuning.json", R"({"version": 2, "schedules": []})");
  CHECK_MENTIONS(refusal(), "/version");
  write("s.tuning.json", "<<<<<<< ours");
  CHECK_MENTIONS(refusal(), "s.tuning.json");
}

TEST_CASE_FIXTURE(Project, "a tuning file is no spec, but a spec may have such a name") {
  pin({});
  CHECK_MENTIONS(run("explain s.tuning.json").err, "name its spec");
  write("s.tuning.json", read("s.json"));
  CHECK(run("generate s.json s.tuning.json -o out").status == 0);
  CHECK(has("out/s.tuning/manifest.json"));
}

TEST_CASE("the tuning files of every format version apply whole") {
  Spec spec = read_spec("tests/generator/saved/version1.json");
  CHECK(apply_tuning(spec, spec.targets).empty());
  std::size_t pins = 0;
  for (const auto& [kernel, own] : spec.pins) pins += own.size();
  CHECK(pins == read_tuning(spec.file).size());
  CHECK(pins > 0);
}

}  // namespace
}  // namespace ptxgen::generator
