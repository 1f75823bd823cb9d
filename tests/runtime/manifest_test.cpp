#include "runtime/model/manifest.hpp"

#include <array>

#include "runtime/model/plan.hpp"
#include "support.hpp"

namespace ptxgen::model {
namespace {

using test::fixture_file;
using test::replaced;
using Sizes = std::array<std::int64_t, 2>;

Kernel fixture_kernel() { return parse_manifest(fixture_file("manifest.json")).kernels.at(0); }

TEST_CASE("an older manifest is written as the present version, and says the same") {
  const auto kernels_of = [](const std::string& json) { return json.substr(json.find("\"kernels\"")); };
  for (const char* fixture : {test::kFixture, test::kWindowFixture, test::kPickFixture}) {
    const std::string json = fixture_file("manifest.json", fixture);
    const std::string written = to_json(parse_manifest(json));
    CHECK(written.starts_with("{\n  \"version\": 4,"));
    // A gate was known only by its weights, and is now a stage too.
    const bool gated = json.find("\"gated\"") != std::string::npos;
    CHECK(kernels_of(gated ? replaced(written, "      \"stages\": [\"gate\"],\n", "") : written) == kernels_of(json));
    CHECK(to_json(parse_manifest(written)) == written);
  }
  CHECK(fixture_kernel().tensors.at(0) == "blk.0.gr\u00F6\u00DFe");
  CHECK(parse_manifest(to_json({})).kernels.empty());
}

TEST_CASE("weights may be a stack, and have a gate") {
  const std::string json = fixture_file("manifest.json", test::kPickFixture);
  const Manifest manifest = parse_manifest(json);
  CHECK(weight_geometry(manifest.kernels.at(0), std::array<std::int64_t, 1>{}).text() == "gated q8_0 [3, 1, 32]");
  CHECK_REFUSED(BadBundle, "weights/matrices: must be positive",
                parse_manifest(replaced(json, R"("matrices": 3)", R"("matrices": 0)"), Edits::Accept));
  CHECK_REFUSED(BadBundle, "and again for a gate",
                parse_manifest(replaced(json, R"("gated": true)", R"("gated": false)"), Edits::Accept));
}

TEST_CASE("the hash is FNV-1a") {
  CHECK(content_hash("") == 0xCBF29CE484222325);
  CHECK(content_hash("foobar") == 0x85944171F73967E8);
  CHECK(content_hash("\xFF") == 0xAF64724C8602EB6E);
}

TEST_CASE("an edit is noticed, but a change of white space is none") {
  const std::string json = to_json({{fixture_kernel()}});
  const std::string edited = replaced(json, R"("max": 32)", R"("max": 64)");
  CHECK_REFUSED(BadBundle, "edited or damaged; regenerate", parse_manifest(edited));
  CHECK(parse_manifest(edited, Edits::Accept).kernels.at(0).variables.at(0).max == 64);
  CHECK_REFUSED(BadBundle, "newer", parse_manifest(replaced(json, R"("version": 4)", R"("version": 5)")));
  CHECK_REFUSED(BadBundle, "/fnv1a64: must be 16",
                parse_manifest(replaced(json, R"("fnv1a64": ")", R"("fnv1a64": "0)")));

  std::string reformatted;
  for (const char c : json) reformatted += c == '\n' ? "\r\n\t" : std::string(1, c);
  CHECK(to_json(parse_manifest(reformatted)) == json);
}

TEST_CASE("a faulty manifest is refused, with its place") {
  struct Fault {
    const char* from;
    const char* to;
    const char* words;
  };
  const std::string json = fixture_file("manifest.json");
  for (const Fault& fault : std::initializer_list<Fault>{
           {R"("version": 2)", R"("version": 5, "novel": 1)", "version 5, which is newer"},
           {R"("version": 2)", R"("version": 1)", "version 1, which no release wrote"},
           {R"("fnv1a64": "1a00e349d4e5b0ff",)", "", "'fnv1a64' is missing"},
           {R"("version": 2,)", "", "'version' is missing"},
           {R"("op": "linear")", R"("op": "linear", "novel": 1)", "/kernels/0: unknown key 'novel'"},
           {R"("op": "linear")", R"("op": "linear", "op": "linear")", "repeats a key"},
           {R"("op": "linear")", R"("op": 3)", "/kernels/0/op: must be a string"},
           {R"("name": "gather")", R"("name": "9 lives")", "/kernels/0/name: must be a C identifier"},
           {R"("max": 32)", R"("max": 32.5)", "/variables/0/max: must be an integer"},
           {R"("max": 32)", R"("max": 9223372036854775808)", "/variables/0/max: must be an integer"},
           {R"("max": 32)", R"("max": -1)", "less than min"},
           {R"("multiple_of": 16)", R"("multiple_of": 0)", "/variables/1/multiple_of"},
           {R"("name": "k")", R"("name": "m")", "/variables/1/name: is already in use"},
           {R"("name": "k")", R"("name": "sm_count")", "reserved"},
           {R"("element": "f32")", R"("element": "f128")", "/operands/0/element: unknown value 'f128'"},
           {R"("element": "e4m3")", R"("element": "f16")", "weight operands"},
           {R"("shape": ["m"])", R"("shape": ["q"])", "/operands/0/shape: the kernel has no variable 'q'"},
           {R"("shape": ["m"])", R"("shape": ["m", 1])", "one stride for each axis"},
           {R"("alignment": 16)", R"("alignment": 24)", "power of two"},
           {R"("alignment": 4)", R"("alignment": 2)", "/operands/3/alignment"},
           {R"("rows": 2)", R"("rows": 0)", "cannot have these scales"},
           {R"("target": "sm_75")", R"("target": "sm_75x")", "/code/0/target"},
           {R"("target": "sm_90")", R"("target": "sm_75")", "/code/1/target: is already in use"},
           {R"("file": "sm_75/)", R"("file": "../)", "/code/0/file"},
           {R"("file": "sm_75/)", R"("file": "/)", "/code/0/file"},
           {R"("fnv1a64": ")", R"("fnv1a64": "0)", "hexadecimal"},
           {R"(["<=", "m", 4])", R"(["<=", "sm_count", 4])", "/guard: only grids and arguments"},
           {R"(["<=", "m", 4])", R"(["**", "m", 4])", "/guard/0: unknown value '**'"},
           {R"(["<=", "m", 4])", R"(["<=", "m"])", "two operands"},
           {R"(["<=", "m", 4])", R"(["/", 1, 0])", "/guard: 1 is divided by zero"},
           {R"(["<=", "m", 4])", "[]", "/guard: must be an integer, a name"},
           {R"("grid": ["m", 1, 1])", R"("grid": ["m"])", "/grid: must be an array of three"},
           {R"("block": [1, 1, 1])", R"("block": [1024, 2, 1])", "1024 threads"},
           {R"("block": [1, 1, 1])", R"("block": [1, 0, 1])", "/block"},
           {R"("dependent_launch": false)", R"("dependent_launch": 0)", "true or false"},
           {R"("index": 3)", R"("index": 4)", "/steps/0/arguments/3/index"},
           {R"("kind": "u32")", R"("kind": "texture")", "upgrade the runtime"},
       }) {
    CHECK_REFUSED(BadBundle, fault.words, parse_manifest(replaced(json, fault.from, fault.to)));
  }
  CHECK_REFUSED(BadBundle, "truncated", parse_manifest(json.substr(0, json.size() / 2)));
  CHECK_REFUSED(BadBundle, "must be an object", parse_manifest("[]"));

  std::string deep;
  for (int i = 0; i < 50'000; ++i) deep += R"(["+", 1, )";
  deep += "1" + std::string(50'000, ']');
  CHECK_REFUSED(BadBundle, "too deeply", parse_manifest(replaced(json, R"(["<=", "m", 4])", deep)));
}

TEST_CASE("colons and quotes in strings are not taken for keys") {
  Manifest manifest{{fixture_kernel()}};
  manifest.kernels[0].tensors = {R"(a: "b": \)", ":"};
  CHECK(parse_manifest(to_json(manifest)).kernels[0].tensors == manifest.kernels[0].tensors);
}

TEST_CASE("a plan is the first variant whose guard holds") {
  const Kernel kernel = fixture_kernel();
  const Code& code = kernel.code.at(0);
  CHECK(make_plan(kernel, code, Sizes{4, 16}, 132).variant == 0);
  CHECK(make_plan(kernel, code, Sizes{0, 16}, 132).steps.empty());

  const Plan plan = make_plan(kernel, code, Sizes{21, 48}, 8);
  CHECK(plan.variant == 1);
  CHECK(plan.workspace_bytes == 100);
  CHECK(plan.weights.parts == std::vector{WeightGeometry{kernel.weights.at(0).format, 2, 48}});
  REQUIRE(plan.steps.size() == 2);
  CHECK(plan.steps[0].grid == std::array<std::uint32_t, 3>{21, 1, 1});
  CHECK(plan.steps[0].arguments == std::vector<std::int64_t>{0, 0, 0, 16, 8});
}

TEST_CASE("sizes that a kernel cannot serve are refused") {
  Kernel kernel = fixture_kernel();
  const auto plan = [&](Values values) { return make_plan(kernel, kernel.code[0], values, 132); };
  CHECK_REFUSED(InvalidArgument, "m = 33 is out of range", plan(Sizes{33, 16}));
  CHECK_REFUSED(InvalidArgument, "m = -1 is out of range", plan(Sizes{-1, 16}));
  CHECK_REFUSED(InvalidArgument, "k = 24 is not a multiple of 16", plan(Sizes{1, 24}));
  CHECK_REFUSED(InvalidArgument, "2 launch variable(s), but 0", plan({}));
  CHECK(weight_geometry(kernel, Sizes{-1, 32}).parts.at(0).k == 32);
  CHECK_REFUSED(InvalidArgument, "k = 80", weight_geometry(kernel, Sizes{1, 80}));

  Step& step = kernel.code[0].variants[0].steps[0];
  step.grid[1] = Expr::variable("m") * 30'000;
  CHECK_REFUSED(InvalidArgument, "90000 blocks along y", plan(Sizes{3, 16}));
  step.arguments.back().value = Expr::variable("m") * (std::int64_t{1} << 31);
  CHECK(plan(Sizes{1, 16}).steps.size() == 1);
  CHECK_REFUSED(InvalidArgument, "does not fit a u32", plan(Sizes{2, 16}));
  kernel.code[0].variants.pop_back();
  CHECK_REFUSED(BadBundle, "no variant", plan(Sizes{5, 16}));
}

TEST_CASE("the workspace suits every target") {
  Kernel kernel = fixture_kernel();
  kernel.code[1].variants[0].workspace_bytes = 640;
  CHECK(workspace_bytes(kernel, Sizes{4, 16}) == 640);
  CHECK(workspace_bytes(kernel, Sizes{5, 16}) == 36);
}

TEST_CASE("an operand spans its lowest to its highest byte") {
  const auto layout = [](Element element, std::vector<Expr> shape, std::vector<Expr> strides) {
    const Kernel kernel{.operands = {{"x", OperandRole::Input, element, std::move(shape), std::move(strides)}}};
    return operand_layouts(kernel, {}).at(0);
  };
  CHECK(layout(Element::BF16, {3, 10}, {16, 1}).bytes == 84);
  CHECK(layout(Element::Q8_1, {3, 64}, {96, 1}).bytes == 8 * 36);
  CHECK(layout(Element::E2M1, {5, 32}, {32, 1}).bytes == 80);
  CHECK(layout(info(model::WeightKind::Q4_K).codes, {1 << 20, 1 << 14}, {1 << 14, 1}).bytes == std::int64_t{144} << 26);
  CHECK(layout(Element::F32, {0, 10}, {16, 1}).bytes == 0);
  CHECK(layout(Element::F32, {}, {}).bytes == 4);

  const Layout reversed = layout(Element::F32, {3, 7, 2}, {-2, 0, 1});
  CHECK(reversed.origin == 16);
  CHECK(reversed.bytes == 24);

  CHECK_REFUSED(BadBundle, "whole blocks", layout(Element::Q8_1, {33}, {1}));
  CHECK_REFUSED(InvalidArgument, "overflows", layout(Element::F32, {5}, {std::int64_t{1} << 60}));
}

}  // namespace
}  // namespace ptxgen::model
