#include <doctest/doctest.h>
#include <fmt/format.h>

#include "support.hpp"

namespace ptxgen::generator {
namespace {

using emitters::LinearProblem;
using model::Element;
using test::problem_with;
using test::spec_with;

constexpr std::string_view kSmall =
    R"("op": "linear", "weight": "fp4_planar", "m": 2, "n": 8, "k": 96, "input": "f16")";

LinearProblem linear_with(std::string_view keys) {
  return std::get<LinearProblem>(problem_with(R"("op": "linear", )" + std::string{keys}).operation);
}

std::string refusal(std::string_view text) {
  return test::refusal_of([&] { parse_spec(text, "test.json"); });
}

/// The small kernel, with one piece of its text replaced.
std::string edited(std::string_view from, std::string_view to) {
  std::string text = spec_with(kSmall);
  return text.replace(text.find(from), from.size(), to);
}

std::vector<std::string_view> names(const Targets& targets) {
  std::vector<std::string_view> names;
  for (const ptx::Target* target : targets) names.push_back(target->name);
  return names;
}

TEST_CASE("absent keys take their defaults") {
  const Spec spec = parse_spec(spec_with(kSmall), "test.json");
  CHECK(names(spec.targets) == std::vector<std::string_view>{"sm_80", "sm_86", "sm_89", "sm_90a", "sm_120a"});
  CHECK(spec.problems.front().align == 16);

  const LinearProblem fp8 = linear_with(R"("weight": "block_fp8", "m": 1, "n": 5, "k": 7, "input": "bf16")");
  CHECK(fp8.weight.scales == model::ScalePlane{Element::UE8M0, 128, 128});
  CHECK(fp8.output == Element::BF16);
  CHECK(!fp8.x_stride);
  CHECK(linear_with(R"("weight": "q4_k", "m": 1, "n": 5, "k": 256, "input": "q8_1")").output == Element::F32);
}

TEST_CASE("every key reaches the problem") {
  const emitters::Problem problem = problem_with(
      R"("op": "linear", "weight": "block_fp8", "block": [3, 5], "scale": "bf16", "m": {"max": 9}, "n": 10, "k": 11,
         "input": "f32", "output": "f16", "x_stride": 12, "y_stride": 13, "align": 4, "tensors": ["a.b", "\u00e9\n"])");
  const auto& linear = std::get<LinearProblem>(problem.operation);
  CHECK(problem.align == 4);
  CHECK(problem.tensors == std::vector<std::string>{"a.b", "\u00e9\n"});
  CHECK(linear.weight.scales == model::ScalePlane{Element::BF16, 3, 5});
  CHECK((linear.m.ranged && !linear.n.ranged && !linear.k.ranged));
  CHECK(std::vector{linear.m.max, linear.n.max, linear.k.max, *linear.x_stride, *linear.y_stride} ==
        std::vector<std::int64_t>{9, 10, 11, 12, 13});
  CHECK((linear.input == Element::F32 && linear.output == Element::F16));

  const auto quantize = std::get<emitters::QuantizeProblem>(
      problem_with(R"("op": "quantize", "m": 3, "k": {"max": 64}, "input": "f16", "output": "q8_1_tail")").operation);
  CHECK((quantize.m.max == 3 && quantize.k.max == 64 && quantize.k.ranged));
  CHECK((quantize.input == Element::F16 && quantize.output == Element::Q8_1Tail));
}

TEST_CASE("FP8 weights, inputs and outputs have keys of their own") {
  const LinearProblem fp8 = linear_with(R"("weight": "fp8", "m": 1, "n": 5, "k": 7, "input": "e4m3")");
  CHECK((!fp8.weight.scales && fp8.output == Element::F32 && fp8.x_scale_columns() == 0));
  CHECK_MENTIONS(refusal(edited(R"("fp4_planar")", R"("fp8", "block": [1, 1])")), "/block: only block_fp8");
  CHECK_MENTIONS(refusal(spec_with(R"("op": "linear", "weight": "q4_k", "m": 1, "n": 1, "k": 256, "input": "e4m3")")),
                 "weights block_fp8, fp4_planar, fp8; for q4_k the valid values are f32, f16, bf16, q8_1, q8_1_tail");

  const std::string keys = R"("op": "quantize", "m": 1, "k": 32, "input": "f32", )";
  const auto quantize = [&](const char* more) {
    return std::get<emitters::QuantizeProblem>(problem_with(keys + more).operation);
  };
  const auto usual = quantize(R"("output": "e4m3")");
  const auto chosen = quantize(R"("output": "e4m3", "block": 5, "scale": "ue8m0")");
  CHECK((usual.block == 128 && usual.scale == emitters::E4m3Scale::Fitted));
  CHECK((chosen.block == 5 && chosen.scale == emitters::E4m3Scale::PowerOfTwo));
  CHECK_MENTIONS(refusal(spec_with(keys + R"("output": "q8_1", "block": 32)")), "/block: only e4m3");
  CHECK_MENTIONS(refusal(spec_with(keys + R"("output": "e4m3", "scale": "bf16")")), "valid values are f32, ue8m0");
  CHECK_FALSE(quantize(R"("output": "e4m3", "scale": "given")").has_y_scales());
  CHECK_MENTIONS(refusal(spec_with(keys + R"("output": "e4m3", "scale": "given", "block": 32)")),
                 "/block: a given scale");
}

TEST_CASE("experts, groups, a bias and a gate reach the problem") {
  const std::string keys = R"("weight": "Q6_K", "m": 3, "n": 5, "k": 256, "input": "q8_1", )";
  const LinearProblem up = linear_with(keys + R"("experts": 8, "top_k": 2, "gate": "SwiGLU", "limit": 7.5)");
  CHECK((up.matrices() == 8 && up.slots() == 2 && up.routed() && !up.stack->x_per_slot));
  CHECK((up.find<emitters::Gate>()->limit == 7.5F && !up.has<emitters::Bias>()));

  const LinearProblem down = linear_with(keys + R"("experts": 8, "top_k": 8, "input_per_expert": true, "bias": true)");
  CHECK((down.stack->x_per_slot && down.has<emitters::Bias>() && !down.has<emitters::Gate>()));

  const LinearProblem grouped = linear_with(keys + R"("groups": 4, "gate": "swiglu", "bias": false)");
  CHECK((grouped.matrices() == 4 && grouped.slots() == 4 && !grouped.routed() && grouped.stack->x_per_slot));
  CHECK(!grouped.find<emitters::Gate>()->limit);
}

TEST_CASE("keys that do not go together are refused") {
  for (const auto& [keys, message] : std::initializer_list<std::pair<std::string, const char*>>{
           {R"("experts": 4)", R"(/experts: experts needs the key "top_k")"},
           {R"("top_k": 1)", R"(/top_k: top_k needs the key "experts")"},
           {R"("experts": 4, "top_k": 5)", "/top_k: found 5; expected at most the 4 experts"},
           {R"("experts": 4, "top_k": 0)", "/top_k: found 0"},
           {R"("experts": 4, "top_k": 1, "groups": 2)", "/groups: a linear has either groups or experts"},
           {R"("groups": 2, "input_per_expert": true)", R"(input_per_expert needs the key "experts")"},
           {R"("groups": 268435456)", "/groups: groups times n is 2147483648, above the limit"},
           {R"("bias": 1)", "/bias: found 1; expected true or false"},
           {R"("combine": true)", R"(/combine: combine needs the key "experts")"},
           {R"("epsilon": 1e-5)", R"(/epsilon: epsilon needs the key "norm")"},
           {R"("gate_layout": "halves")", R"(/gate_layout: gate_layout needs the key "gate")"},
           {R"("gate": "geglu", "gate_alpha": 2)", "/gate_alpha: only the gate swiglu_oai"},
           {R"("gate": "reglu")", "/gate: unknown value"},
           {R"("limit": 10)", R"(/limit: limit needs the key "gate")"},
           {R"("gate": "swiglu", "limit": 0)", "/limit: found 0"},
           {R"("gate": "swiglu", "limit": 1e39)", "/limit: found 1e"},
       }) {
    CHECK_MENTIONS(refusal(edited("8", "8, " + keys)), message);
  }
  for (const std::string keys : {R"("gate": "swiglu")", R"("experts": 2, "top_k": 1)", R"("groups": 2)"}) {
    CHECK_MENTIONS(refusal(edited(R"("fp4_planar")", R"("fp8", )" + keys)), "fp8 has one alpha");
  }
  CHECK_MENTIONS(refusal(edited("fp4_planar", "bf16")), "for bf16 the valid values are f32, bf16");
  CHECK_MENTIONS(refusal(edited("fp4_planar", "q5_k")), "/k: 96 is not a multiple of 256, the block of q5_k");
}

TEST_CASE("requests are normalised") {
  const LinearProblem ranged = linear_with(
      R"("weight": "q4_k", "m": 1, "n": 4, "k": {"max": 1000}, "input": "f32", "x_stride": 768, "y_stride": 4)");
  CHECK(ranged.k.max == 768);
  CHECK(ranged.x_stride == 768);
  CHECK(!ranged.y_stride);
  CHECK(problem_with(fmt::format(R"({}, "align": 4096)", kSmall)).align == 256);

  const std::string listed = edited(R"("kernels")", R"("targets": ["SM_120", "sm_75", "sm_120"], "kernels")");
  CHECK(names(parse_spec(listed, "test.json").targets) == std::vector<std::string_view>{"sm_75", "sm_120"});
}

TEST_CASE("a card with no target of its own is told the one to name") {
  const auto refusal_of = [](std::string_view target) {
    return refusal(edited(R"("kernels")", fmt::format(R"("targets": ["{}"], "kernels")", target)));
  };
  CHECK_MENTIONS(refusal_of("sm_121"), "name sm_120;");
  CHECK(refusal_of("sm_80,sm_86").find("such a card") == std::string::npos);
  CHECK_MENTIONS(refusal_of("sm_120f"), "name sm_120;");
  CHECK_MENTIONS(refusal_of("SM_87"), "name sm_86;");
  CHECK_MENTIONS(refusal_of("sm_100a"), "name sm_100;");
  CHECK_MENTIONS(refusal_of("sm_70"), R"("sm_70"; the valid values)");
}

TEST_CASE("a spec is read as editors save it and people spell it") {
  const std::string text =
      "\xEF\xBB\xBF/* caf\xE9 */ {\r\n\t\"$schema\": \"s\", \"version\": 1.0, // note\r\n\"kernels\": [{\"name\": "
      "\"k\", \"op\": \"Linear\", \"weight\": \"FP4_Planar\", \"m\": 2e0, \"n\": 8.0, \"k\": 96, \"input\": "
      "\"Float16\", \"output\": \"float32\"}]} // end";
  const auto linear = std::get<LinearProblem>(parse_spec(text, "test.json").problems.front().operation);
  CHECK(linear.weight.kind == model::WeightKind::Fp4Planar);
  CHECK((linear.m.max == 2 && linear.n.max == 8));
  CHECK((linear.input == Element::F16 && linear.output == Element::F32));
}

TEST_CASE("a refusal names the file, the place, the cause and the remedy") {
  CHECK(refusal(edited("f16", "int8")) ==
        "test.json: /kernels/0/input: unknown value \"int8\"; the valid values are f32, f16, bf16, e4m3, q8_1, "
        "q8_1_tail");

  struct Case {
    std::string_view from, to, message;
  };
  for (const Case& edit : std::initializer_list<Case>{
           {"linear", "conv", "/op: unknown value \"conv\"; the valid values are linear, quantize"},
           {R"("op": "linear", )", "", R"(/kernels/0: the key "op" is missing)"},
           {R"("m": 2, )", "", R"(/kernels/0: the key "m" is missing)"},
           {R"("m")", R"("M")", R"(/M: unknown key "M"; the valid keys are name, op, weight, m,)"},
           {R"("m")", R"("a/b\u001b")", R"(/kernels/0/a~1b\x1b: unknown key)"},
           {R"("n": 8)", R"("n": 8, "n": 8)", R"(/kernels/0/n: the key "n" is repeated)"},
           {"8", "0", "/n: found 0; expected a whole number from 1 to 2147483647"},
           {"8", "-8", "/n: found -8;"},
           {"8", "8.25", "/n: found 8.25;"},
           {"8", "2147483648", "/n: found 2147483648;"},
           {"8", "1e400", "line 1"},
           {"8", "1e-400", "too near to 0"},
           {"8", "true", "/n: found true;"},
           {"8", R"("8")", "without quotes"},
           {"8", "[1, 8]", R"(or {"max": N} for a size given at launch)"},
           {"8", R"({"max": 0})", "/n/max: found 0;"},
           {"8", R"({"min": 1, "max": 8})", "/n/min: unknown key"},
           {"96", "100", "/k: 100 is not a multiple of 32, the block of fp4_planar; pad the rows to 128"},
           {"96", R"({"max": 31})", "/k: 31 is not a multiple of 32"},
           {"f16", "q8_1", "/input: q8_1 goes only with the weights q2_k, q3_k, q4_k"},
           {"8", R"(8, "block": [1, 32])", "/block: only block_fp8"},
           {"8", R"(8, "scale": "ue8m0")", "/scale: only block_fp8"},
           {R"("fp4_planar")", R"("block_fp8", "block": [128])", "/block: found a list of 1"},
           {R"("fp4_planar")", R"("block_fp8", "block": [1, 0])", "/block/1: found 0"},
           {"8", R"(8, "x_stride": 95)", "/x_stride: 95 would make rows overlap"},
           {"8", R"({"max": 8}, "y_stride": 7)", "/y_stride: 7 would make rows overlap"},
           {"8", R"(8, "align": 24)", "/align: 24 is not a power of two"},
           {"8", R"(8, "tensors": "w")", "/tensors: found the string \"w\"; expected a list"},
           {R"(: "k")", R"(: "2x")", "/name: \"2x\" is not a C identifier"},
           {R"(: "k")", R"(: "\u03B1")", "is not a C identifier; use ASCII letters"},
           {R"(: "k")", R"(: "")", "/name: \"\" is not a C identifier"},
           {R"("kernels")", R"("targets": [], "kernels")", "/targets: the list is empty"},
           {R"("kernels")", R"("version": 2, "new_key": 0, "kernels")", "/version: found 2; expected 1"},
           {"}]", ",\n  }]", "line 2, column 3: a trailing comma"},
           {R"("op")", "'op'", "the wrong kind of quote"},
           {R"("op")", "\u201Cop\u201D", "the wrong kind of quote"},
           {"linear", "caf\xE9", "not UTF-8"},
           {"}]}", "}]", "the text ends too soon"},
           {"}]}", "}]} x", "not valid JSON"},
       }) {
    CHECK_MENTIONS(refusal(edited(edit.from, edit.to)), edit.message);
  }
  CHECK_MENTIONS(refusal(spec_with(R"("op": "linear", "weight": "q4_k", "m": 2, "n": 1, "k": 256, "input": "q8_1",
                                      "x_stride": 260)")),
                 "/x_stride: 260 is not a multiple of 32");
}

TEST_CASE("what is not a JSON object is refused") {
  CHECK_MENTIONS(refusal(" \n"), "test.json: the file is empty");
  CHECK_MENTIONS(refusal("[]"), "test.json: found a list; expected an object");
  CHECK_MENTIONS(refusal(R"({"kernels": []})"), "/kernels: found 0 kernels");
  CHECK_MENTIONS(refusal({"\xFF\xFE{\0}\0", 6}), "save it as UTF-8");
  CHECK_MENTIONS(refusal(spec_with(kSmall) + std::string{"\0more", 5}), "a NUL byte");
}

TEST_CASE("names must be able to be files side by side") {
  const auto pair = [](std::string_view a, std::string_view b) {
    return fmt::format(R"({{"kernels": [{{"name": "{0}", {2}}}, {{"name": "{1}", {2}}}]}})", a, b, kSmall);
  };
  CHECK_MENTIONS(refusal(pair("up", "up")), "/kernels/1/name: \"up\" is also the name of /kernels/0");
  CHECK_MENTIONS(refusal(pair("up", "Up")), "differs only in case");
  CHECK(refusal(pair("up", std::string(200, 'x'))) == "(accepted)");
  CHECK_MENTIONS(refusal(pair("up", std::string(201, 'x'))), "the limit is 200");
}

TEST_CASE("limits hold exactly") {
  const auto weights = [](std::int64_t n) {
    return spec_with(
        fmt::format(R"("op": "linear", "weight": "block_fp8", "m": 1, "n": {}, "k": 65536, "input": "f32")", n));
  };
  CHECK(refusal(weights(1 << 30)) == "(accepted)");
  CHECK_MENTIONS(refusal(weights((1 << 30) + 1)), "the operand w");
  CHECK_MENTIONS(refusal(edited("8", R"(8, "y_stride": 70368744177664)")), "/y_stride: the operand y");

  CHECK_MENTIONS(refusal(std::string(64, '[') + std::string(64, ']')), "expected an object");
  CHECK_MENTIONS(refusal(std::string(65, '[') + std::string(65, ']')), "more than 64 levels");

  std::string many = R"({"kernels": [)";
  for (int i = 0; i < 100'000; ++i) many += "0,";
  CHECK_MENTIONS(refusal(many + "0]}"), "/kernels: more than the limit of 100000 kernels");
  CHECK_MENTIONS(refusal(many.substr(0, many.size() - 1) + "]}"), "/kernels/0: found 0; expected an object");
  many.replace(many.find("kernels"), 7, "targets");
  for (int i = 0; i < 4'000'000; ++i) many += "0,";
  CHECK_MENTIONS(refusal(many + "0]}"), "the limit of 4000000 JSON values");
  CHECK_MENTIONS(test::refusal_of([] { read_spec("/dev/zero"); }), "the limit of 64 MiB");
}

}  // namespace
}  // namespace ptxgen::generator
