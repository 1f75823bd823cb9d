#include <set>

#include <doctest/doctest.h>
#include <fmt/format.h>

#include "generator/einsum/equation.hpp"
#include "runtime/model/overlap.hpp"
#include "support.hpp"

namespace ptxgen::generator {
namespace {

using emitters::EinsumOperand;
using emitters::EinsumProblem;
using model::Overlap;
using model::self_overlap;
using Numbers = std::vector<std::int64_t>;

EinsumProblem einsum(std::string_view equation, std::string_view shapes, std::string_view more = "") {
  const std::string_view dtype = more.find("dtype") == std::string_view::npos ? R"(, "dtype": "f32")" : "";
  const std::string keys = fmt::format(R"("op": "einsum", "equation": "{}", "shapes": {}{}{}{})", equation, shapes,
                                       dtype, more.empty() ? "" : ", ", more);
  return std::get<EinsumProblem>(test::problem_with(keys).operation);
}

/// Such as "i=2 j=n: i j, _ j -> i", where _ is a broadcast.
std::string meaning(const EinsumProblem& problem) {
  const auto labels = [&](const EinsumOperand& operand) {
    std::vector<std::string> all;
    all.reserve(operand.axes.size());
    for (const int axis : operand.axes)
      all.push_back(axis == EinsumOperand::kBroadcast ? "_" : problem.axes[axis].label);
    return fmt::format("{}", fmt::join(all, " "));
  };
  std::vector<std::string> axes;
  axes.reserve(problem.axes.size());
  for (const auto& [label, extent] : problem.axes) {
    axes.push_back(
        label + "=" +
        (extent.variable < 0 ? fmt::to_string(extent.value) : problem.variables[extent.variable].range.name));
  }
  std::vector<std::string> inputs;
  inputs.reserve(problem.inputs.size());
  for (const EinsumOperand& input : problem.inputs) inputs.push_back(labels(input));
  return fmt::format("{}: {} -> {}", fmt::join(axes, " "), fmt::join(inputs, ", "), labels(problem.output));
}

std::string repeated(std::string_view item, std::size_t count) {
  return fmt::format("{}", fmt::join(std::vector(count, item), ","));
}

TEST_CASE("an implicit output is the ellipsis, then the single letters by their code points") {
  CHECK(parse_equation("zb,bA").text() == "zb,bA->Az");
  CHECK(parse_equation("q...p,rr").text() == "q...p,rr->...pq");
  CHECK(parse_equation("aA").text() == "aA->Aa");
  CHECK(parse_equation("ωz,αω").text() == "ωz,αω->zα");
  CHECK(parse_equation("").text() == "->");
  CHECK(parse_equation(" , x").text() == ",x->x");
  CHECK(parse_equation(" x . . . y - > y. .. ").text() == "x...y->y...");
}

TEST_CASE("a faulty equation is refused at its character") {
  for (const auto& [text, words] : std::initializer_list<std::pair<std::string, const char*>>{
           {"xy 7", "character 4 of \"xy 7\": \"7\" is no label"},
           {"x\ny", "\"\\n\" is no label"},
           {"\xCE\xB1\xCE\xB2 7", "character 4"},
           {"x....", "character 5 of \"x....\": a dot outside an ellipsis"},
           {"...x ...", "character 6 of \"...x ...\": a term has at most one ellipsis"},
           {"xy>x", "character 3 of \"xy>x\": half an arrow"},
           {"xy->x->", "character 6 of \"xy->x->\": a second arrow"},
           {"xy->x,y", "character 6 of \"xy->x,y\": a comma after the arrow"},
           {"xy->yX", "character 6 of \"xy->yX\": the output's label 'X' is in no input"},
           {"xy->y y", "character 7 of \"xy->y y\": the output repeats"},
           {repeated("x", 4097), "the limit is 4096"}}) {
    CHECK_MENTIONS(test::refusal_of([&] { parse_equation(text); }), words);
  }
}

TEST_CASE("labels and ellipses become axes") {
  CHECK(meaning(einsum("xx,xy->y", "[[4, 4], [4, 0]]")) == "x=4 y=0: x x, x y -> y");
  CHECK(meaning(einsum("xx,x", "[[1, 1], [5]]")) == "x=5: _ _, x -> ");
  CHECK(meaning(einsum("x,x->x", "[[1], [1]]")) == "x=1: x, x -> x");
  CHECK(meaning(einsum("x,x->x", "[[1], [0]]")) == "x=0: _, x -> x");
  CHECK(meaning(einsum("x...,...x", "[[2, 7], [6, 1, 2]]")) == "x=2 ...1=7 ...0=6: x ...1, ...0 _ x -> ...0 ...1");
  CHECK(meaning(einsum("...x->x", "[[3, 2]]")) == "...0=3 x=2: ...0 x -> x");
  CHECK(meaning(einsum("x->x...", "[[3]]")) == "x=3: x -> x");
  CHECK(meaning(einsum("x,,x->x", R"([[1], [], ["n"]])")) == "x=n: _, , x -> x");
  CHECK(einsum(repeated("x", 256), "[" + repeated("[2]", 256) + "]").inputs.size() == 256);
  CHECK(einsum("...", "[[" + repeated("1", 64) + "]]").axes.size() == 64);
}

TEST_CASE("an einsum's keys and their defaults") {
  const EinsumProblem problem = einsum("xy,yz", R"([["a", "b"], ["b", "c"]])", R"(
      "dtype": "BFloat16", "strides": [[0, -3], "Dynamic"], "route": "gemm", "workspace_limit": 0, "opset": 28,
      "intermediates": "input", "extents": {"a": {"max": 100, "multiple_of": 8}, "c": {"typical": 7}})");
  std::vector<std::string> variables;
  variables.reserve(problem.variables.size());
  for (const auto& [range, typical, is_guessed] : problem.variables) {
    variables.push_back(fmt::format("{} {} {} {} {}", range.name, range.min, range.max, range.multiple_of, typical));
  }
  CHECK(variables == std::vector<std::string>{"a 0 96 8 96", "b 0 2147483647 1 1024", "c 0 2147483647 1 7",
                                              "in1.strides[0] -35184372088832 35184372088832 1 1",
                                              "in1.strides[1] -35184372088832 35184372088832 1 1"});
  CHECK(problem.output.element == model::Element::BF16);
  CHECK(problem.inputs[0].strides[1].value == -3);
  CHECK(problem.inputs[1].strides[1].variable == 4);
  CHECK(problem.route == emitters::EinsumRoute::Gemm);
  CHECK(problem.workspace_limit == 0);
  CHECK(problem.round_intermediates);
  CHECK(einsum("x", "[[2]]", R"("dtype": "uint64", "strides": null)").output.element == model::Element::U64);
}

TEST_CASE("many named extents get shorter typical values, unless these are stated") {
  const EinsumProblem problem =
      einsum("pqrstuv->", R"([["p", "q", "r", "s", "t", "u", "v"]])", R"("extents": {"p": {"typical": 256}})");
  for (const auto& [range, typical, is_guessed] : problem.variables) CHECK(typical == (range.name == "p" ? 256 : 16));
}

TEST_CASE("a faulty einsum is refused at its key or operand") {
  struct Fault {
    std::string equation;
    std::string shapes;
    std::string more;
    const char* words;
  };
  const std::string opset = R"("opset": 12)";
  const std::string rank_64 = "[" + repeated("1", 64) + "]";
  for (const Fault& fault : std::initializer_list<Fault>{
           {"x?", "[[2]]", "", "/equation: character 2"},
           {"x,y", "[[2]]", "", "/equation: the equation has 2 input term(s), but \"shapes\" has 1"},
           {"x,xy", "[[2], [2]]", "", "/shapes/1: in1 has 1 dimension(s), but its term \"xy\" needs 2"},
           {"x,x,x", "[[1], [4], [5]]", "", "/shapes/2: the label 'x' has extent 5 in in2 but 4 in in1"},
           {"x,x", R"([["n"], [4]])", "", "/shapes/1: the label 'x' has extent 4 in in1 but \"n\" in in0"},
           {"x,x", R"([["n"], ["m"]])", "", "/shapes/1: the label 'x'"},
           {"xx", R"([["n", 1]])", "", "/shapes/0: in0 repeats the label 'x'"},
           {"x", "[[-2]]", "", "/shapes/0/0"},
           {"x", "[2]", "", "/shapes/0: found 2; expected a list"},
           {"x", R"([["12"]])", "", "/shapes/0/0: \"12\" is no extent"},
           {"x", R"([["sm_count"]])", "", "/shapes/0/0: the manifest reserves"},
           {"...", "[[" + repeated("1", 65) + "]]", "", "/shapes/0: in0 has 65 axes"},
           {"...,x", "[" + rank_64 + ", [2]]", "", "64"},
           {"x", "[[17592186044417]]", "", "/shapes/0: the operand in0, of shape [17592186044417], is above"},
           {"x,y", "[[16777216], [16777216]]", "", "/shapes: the operand out"},
           {"x", "[[3]]", R"("strides": [[-17592186044416]])", "/strides/0: the operand in0"},
           {"x", "[[3]]", R"("strides": [])", "/strides: found 0 item(s); expected 1"},
           {"x", "[[3]]", R"("strides": [[1, 1]])", "/strides/0: found 2 stride(s)"},
           {"x", "[[3]]", R"("strides": ["any"])", "/strides/0: unknown value"},
           {repeated("...", 5), "[" + repeated(rank_64, 5) + "]", "\"strides\": [" + repeated("\"dynamic\"", 5) + "]",
            "/strides/4: in4 brings"},
           {"x", "[[3]]", R"("output_strides": [0])", "/output_strides/0"},
           {"xy", "[[3, 5]]", R"("output_strides": [4, 1])", "/output_strides: the elements of out would overlap"},
           {"xy", R"([[3, "n"]])", R"("output_strides": [4, 1], "extents": {"n": {"max": 5}})", "lower a \"max\""},
           {"x", R"([["n"]])", R"("extents": {"m": {}})",
            "/extents/m: no shape has an extent named \"m\"; the names are n"},
           {"x", R"([["n"]])", R"("extents": {"n": {"min": 1}})", "/extents/n/min: unknown key"},
           {"x", R"([["n"]])", R"("extents": {"n": {"max": 8, "typical": 9}})", "/extents/n/typical: 9 is above"},
           {"xy,z->z", "[[2, 2], [2]]", R"("route": "gemm")", "/route: the gemm route needs"},
           {"x", "[[2]]", R"("dtype": "f64", "intermediates": "f32")", "/intermediates"},
           {"x", "[[2]]", R"("dtype": "bf16", "opset": 21)", "/opset: ONNX Einsum takes bf16 from opset 28"},
           {"x,x", "[[2], [2]]", R"("dtype": ["f16", "f32"])",
            "/dtype: in1 is f32 and in0 is f16; give the type of out"},
           {"x", "[[2]]", R"("dtype": "i8", "output": "f32")",
            "/output: in0 is i8 and out is f32; integers do not mix"},
           {"x", "[[2]]", R"("dtype": "c64", "output": "f32")", "a complex input needs a complex output"},
           {"x", "[[2]]", R"("conjugate": [true, true])", "/conjugate: found 2 item(s); expected 1"},
           {"x", "[[2]]", R"("dtype": "i32", "accumulate": true)", "/accumulate: alpha and beta are floats"},
           {"x,x,x", "[[2], [2], [2]]", R"("path": [[0, 1], [0, 2]])", "/path/1/1: only 2 operand(s) are left"},
           {"x", R"([["beta"]])", R"("accumulate": true)", "/shapes: beta names a scalar"},
           {"x,x,x", "[[2], [2], [2]]", R"("path": [[0, 1]])", "/path: the path leaves 2 operands"},
           {"x,x", "[[2], [2]]", R"("path": [[1, 1]])", "/path/0/1: this step of the path has that position"},
           {"x,x", "[[2], [2]]", R"("path": [[0, 1]], "route": "generic")", "/path: a path is a tree"},
           {"x,x", "[[6], [1]]", opset,
            "/shapes/1: the label 'x' has extent 1 in in1 but 6 in in0, a broadcast that ONNX's specification does not "
            "define"},
           {"...,...", "[[6], [2, 6]]", opset, "/shapes/1: the ellipsis is 2 dimension(s) of in1 but 1 of in0"},
           {"...x->x", "[[6, 2]]", opset, "/equation: the ellipsis is summed"},
           {"xy->y...", "[[6, 2]]", opset, "/equation: only the output has an ellipsis"}}) {
    CHECK_MENTIONS(test::refusal_of([&] { einsum(fault.equation, fault.shapes, fault.more); }), fault.words);
  }
  CHECK(meaning(einsum("...,x,...", "[[1], [2], [6]]", opset)) == "...0=6 x=2: _, x, ...0 -> ...0 x");
}

TEST_CASE("overlap is decided exactly, also where strides interleave") {
  const Numbers shape{3, 2, 4};
  for (std::int64_t code = 0; code < 12 * 12 * 12; ++code) {
    const Numbers strides{1 + code % 12, 1 + code / 12 % 12, 1 + code / 144};
    std::set<std::int64_t> offsets;
    for (int i = 0; i < 24; ++i) offsets.insert(i / 8 * strides[0] + i / 4 % 2 * strides[1] + i % 4 * strides[2]);
    REQUIRE(self_overlap(shape, strides) == (offsets.size() == 24 ? Overlap::None : Overlap::Found));
  }
  CHECK(self_overlap(Numbers{5, 5, 0}, Numbers{1, 1, 1}) == Overlap::None);
  CHECK(self_overlap(Numbers{1LL << 46, 1LL << 46}, Numbers{1LL << 46, 1}) == Overlap::None);
  CHECK(self_overlap(Numbers{1 << 30, 1 << 30}, Numbers{(1 << 30) + 1, 1 << 30}) == Overlap::Undecided);
}

}  // namespace
}  // namespace ptxgen::generator
