#include <doctest/doctest.h>

#include "generator/bytes.hpp"
#include "generator/npy.hpp"
#include "generator/spec/json_document.hpp"
#include "program.hpp"

namespace ptxgen::generator {
namespace {

constexpr std::string_view kKernel =
    R"("op": "linear", "weight": "fp4_planar", "m": {"max": 2}, "n": 2, "k": 32, "input": "f32", "y_stride": 3)";
constexpr std::string_view kRun = "run s.json --kernel k --device sim --in w=w.bin --in scales=scales.bin ";

std::string floats(const std::vector<float>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)};
}

/// Row 0 of w is all 1, and row 1 is 4 and -12 in turn. Row 0 of x is all 1, and row 1 is 0.5 then zeros.
struct Workplace : test::Scratch {
  Workplace() {
    write("s.json", test::spec_with(kKernel));
    write("w.bin", std::string(16, '\x22') + std::string(16, '\xF4'));
    write("scales.bin", "\x7F\x80");
    std::vector<float> x(32, 1);
    x.push_back(0.5);
    x.resize(64);
    write("x.bin", floats(x));
  }

  test::Outcome ptxgen(std::string_view arguments) const { return test::run_ptxgen(path(), arguments); }

  /// The message of a command that must end in status 2 and leave the disk alone.
  std::string refusal(std::string_view arguments) const {
    CAPTURE(arguments);
    const auto before = snapshot();
    const test::Outcome outcome = ptxgen(arguments);
    CHECK(outcome.status == 2);
    CHECK(snapshot() == before);
    return outcome.err;
  }

  const std::string y = floats({32, -128}) + std::string(4, '\xFF') + floats({0.5, 2});
};

TEST_CASE_FIXTURE(Workplace, "bad usage ends in status 2, and help in 0") {
  CHECK(ptxgen("--help").status == 0);
  CHECK_MENTIONS(ptxgen("run --help").out, "OPERAND=FILE");
  CHECK_MENTIONS(refusal(""), "generate");
  CHECK_MENTIONS(refusal("compile s.json"), "compile");
  CHECK_MENTIONS(refusal("generate s.json"), "--output");
  CHECK_MENTIONS(refusal("explain s.json w.bin"), "w.bin");
  CHECK_MENTIONS(refusal("generate absent.json -o out"), "absent.json: cannot read");
  CHECK_MENTIONS(refusal("generate s.json -o out --target sm_70"), "sm_75, sm_80");
  CHECK_MENTIONS(refusal("bench --m 4,0 s.json"), "--m: found 0");
  CHECK_MENTIONS(refusal("bench --set seq=4 s.json"), "--set \"seq=4\" is not valid");
  CHECK_MENTIONS(refusal("verify s.json --device tpu"), "sim");
  CHECK_MENTIONS(refusal("verify s.json --kernel other"), "the names are k");
}

TEST_CASE_FIXTURE(Workplace, "--version prints the version, and each command's help has examples") {
  const test::Outcome version = ptxgen("--version");
  CHECK(version.status == 0);
  CHECK(version.out == "ptxgen " PTXGEN_VERSION "\n");
  for (const char* command : {"", "generate", "explain", "run", "verify", "bench", "schema"}) {
    CHECK_MENTIONS(ptxgen(fmt::format("{} --help", command)).out, fmt::format("Examples:\n  ptxgen {}", command));
  }
}

TEST_CASE_FIXTURE(Workplace, "generate writes a bundle, which --check then watches") {
  CHECK(ptxgen("generate s.json -o out --check").status == 1);
  CHECK(!has("out"));
  CHECK(ptxgen("generate s.json -o out").status == 0);
  CHECK((has("out/s/manifest.json") && has("out/s/sm_80/k.ptx") && has("out/s/sm_90a/k.ptx")));
  CHECK(ptxgen("generate s.json -o out --check").status == 0);

  write("out/s/sm_80/k.ptx", read("out/s/sm_80/k.ptx") + " ");
  const auto before = snapshot();
  const test::Outcome stale = ptxgen("generate --target sm_80 --target SM_75 s.json -o out --check");
  CHECK(stale.status == 1);
  CHECK_MENTIONS(stale.out, "changed: out/s/sm_80/k.ptx");
  CHECK_MENTIONS(stale.out, "missing: out/s/sm_75/k.ptx");
  CHECK_MENTIONS(stale.out, "orphaned: out/s/sm_90a/k.ptx");
  CHECK(snapshot() == before);
}

TEST_CASE_FIXTURE(Workplace, "generate writes nothing if any spec is bad, or if two would share a folder") {
  write("bad.json", test::spec_with(R"("op": "quantize", "m": 1, "k": 33, "input": "f32", "output": "q8_1")"));
  write("other/S.json", read("s.json"));
  write("manifest/manifest.json", read("s.json"));
  CHECK_MENTIONS(refusal("generate s.json bad.json -o out"), "bad.json: /kernels/0/k: ");
  CHECK_MENTIONS(refusal("generate s.json other/S.json -o out"), "s.json and other/S.json would share");
  CHECK_MENTIONS(refusal("generate manifest/manifest.json -o ."), "rename the spec");
  CHECK_MENTIONS(refusal("generate s.json -o w.bin"), "w.bin: cannot create this folder");
}

TEST_CASE_FIXTURE(Workplace, "generate keeps another tool's manifest.json") {
  write("out/s/manifest.json", R"({"name": "a web app"})");
  CHECK_MENTIONS(refusal("generate s.json -o out"), "out/s/manifest.json: this is not a bundle's manifest");
}

TEST_CASE_FIXTURE(Workplace, "explain gives operands, work and launch shapes") {
  CHECK_MENTIONS(ptxgen("explain s.json").out, "k: linear, 306 bytes, 256 flops at the largest sizes");
  const JsonDocument document{ptxgen("explain s.json --json").out, "output"};
  const JsonNode kernel = (*document.root().find("kernels"))[0];
  CHECK(kernel.find("flops")->integer(0, 1000) == 256);
  CHECK(kernel.find("operands")->size() == 4);
  const JsonNode variant = (*(*kernel.find("code"))[1].find("variants"))[0];
  CHECK((*variant.find("steps"))[0].find("grid")->size() == 3);
}

TEST_CASE_FIXTURE(Workplace, "run multiplies raw files, and leaves 0xFF between the rows") {
  for (const char* target : {"", "--target sm_75"}) {
    CHECK(ptxgen(fmt::format("{} --set m=2 --in x=x.bin --out y=y.bin {}", kRun, target)).status == 0);
    CHECK(read("y.bin") == y);
  }
  CHECK(ptxgen(fmt::format("{} --set m=0 --in x=/dev/null --out y=y.bin", kRun)).status == 0);
  CHECK(read("y.bin").empty());
}

TEST_CASE_FIXTURE(Workplace, "run reads and writes .npy files") {
  write("x.npy", npy_header({model::Element::F32, {2, 32}}) + read("x.bin"));
  CHECK(ptxgen(fmt::format("{} --set m=2 --in x=x.npy --out y=y.npy", kRun)).status == 0);
  CHECK(read("y.npy") == npy_header({model::Element::F32, {5}}) + y);
}

TEST_CASE_FIXTURE(Workplace, "run refuses bad operands and weights, and keeps the old output") {
  write("y.bin", "old");
  const auto refused = [&](std::string_view rest) { return refusal(fmt::format("{} --out y=y.bin {}", kRun, rest)); };
  CHECK_MENTIONS(refused("--in x=x.bin"), "--set m is missing");
  CHECK_MENTIONS(refused("--in x=x.bin --set m=3"), "from 0 to 2");
  CHECK_MENTIONS(refused("--in x=x.bin --set m=1.5"), "expected a whole number");
  CHECK_MENTIONS(refused("--in x=x.bin --set m=2 --set n=2"), "takes --set m=VALUE");
  CHECK_MENTIONS(refused("--in x=x.bin --set m=1"), "takes 128 bytes, but the file has more");
  CHECK_MENTIONS(refused("--in x=w.bin --set m=1"), "but the file has 32");
  CHECK_MENTIONS(refused("--set m=2"), "--in x is missing");
  CHECK_MENTIONS(refused("--in x=x.bin --in x=x.bin --set m=2"), "given twice");
  write("scales.bin", "\x7F\xFF");
  CHECK_MENTIONS(refused("--in x=x.bin --set m=2"), "reserved");
}

TEST_CASE_FIXTURE(Workplace, "run takes alpha from --set, and explain lists it") {
  write("s.json", test::spec_with(R"("op": "linear", "weight": "fp8", "m": 1, "n": 1, "k": 2, "input": "e4m3")"));
  write("w.bin", "\x40\x48");
  const std::string run = "run s.json --kernel k --device sim --in w=w.bin --in x=w.bin --out y=y.bin ";
  CHECK(ptxgen(run + "--set alpha=-0.375").status == 0);
  CHECK(read("y.bin") == floats({-7.5}));
  CHECK_MENTIONS(refusal(run), "--set alpha is missing");
  for (const char* value : {"half", "1,2", "nan", "1e39"}) {
    CHECK_MENTIONS(refusal(run + "--set alpha=" + value), "expected a finite number");
  }
  CHECK_MENTIONS(ptxgen("explain s.json").out, "alpha  scalar f32");
}

TEST_CASE_FIXTURE(Workplace, "run writes two outputs, each to a file of its own") {
  write("s.json", test::spec_with(R"("op": "quantize", "m": 1, "k": 4, "input": "f32", "output": "e4m3")"));
  write("x.bin", floats({1344, -3, 51, 57}));
  const std::string run = "run s.json --kernel k --device sim --in x=x.bin --out y=y.bin --out y_scales=";
  CHECK_MENTIONS(refusal(run + "./y.bin"), "--out y and --out y_scales are both");
  CHECK(ptxgen(run + "scales.bin").status == 0);
  CHECK(read("y.bin") == "\x7E\xB8\x58\x5A");  // The ties 17 and 19 go to 16 and 20.
  CHECK(read("scales.bin") == floats({3}));
}

TEST_CASE_FIXTURE(Workplace, "run takes an operand that is read and written from one file to another") {
  write("s.json", test::spec_with(R"("op": "scatter", "m": 1, "n": 3, "k": 2, "input": "f32")"));
  write("x.bin", floats({7, 8}));
  write("ids.bin", std::string{"\1\0\0\0", 4});
  write("old.bin", floats({1, 2, 3, 4, 5, 6}));
  const std::string run = "run s.json --kernel k --device sim --in x=x.bin --in ids=ids.bin --in y=old.bin --out y=";
  CHECK_MENTIONS(refusal(run + "old.bin"), "--out y would replace");
  CHECK(ptxgen(run + "new.bin").status == 0);
  CHECK(read("new.bin") == floats({1, 2, 7, 8, 5, 6}));
}

TEST_CASE_FIXTURE(Workplace, "run never replaces a file that it reads") {
  for (const char* file : {"./w.bin", "x.bin", "s.json"}) {
    CHECK_MENTIONS(refusal(fmt::format("{} --set m=2 --in x=x.bin --out y={}", kRun, file)), "--out y would replace");
  }
  CHECK(ptxgen(fmt::format("{} --set m=0 --in x=/dev/null --out y=/dev/null", kRun)).status == 0);
}

TEST_CASE_FIXTURE(Workplace, "a failure of the system or the device ends in status 3") {
  CHECK(ptxgen(fmt::format("{} --set m=2 --in x=x.bin --out y=/dev/full", kRun)).status == 3);
  CHECK(test::run_ptxgen(path(), "verify s.json --device cuda", "CUDA_VISIBLE_DEVICES=").status == 3);
  CHECK(test::run_ptxgen(path(), "bench s.json", "CUDA_VISIBLE_DEVICES=").status == 3);
  CHECK(test::run_ptxgen(path(), "report", "CUDA_VISIBLE_DEVICES=").status == 3);
}

TEST_CASE_FIXTURE(Workplace, "verify falls back to the simulator, and takes each target") {
  const test::Outcome outcome = test::run_ptxgen(path(), "verify s.json", "CUDA_VISIBLE_DEVICES=");
  CHECK(outcome.status == 0);
  CHECK_MENTIONS(outcome.out, "on the simulator");
  CHECK_MENTIONS(outcome.out, "5 passed, 0 failed");
}

}  // namespace
}  // namespace ptxgen::generator
