// Tensor maps and scalars in manifests and plans.
#include "runtime/model/plan.hpp"
#include "support.hpp"

namespace ptxgen::model {
namespace {

std::string fixture_json() { return test::fixture_file("manifest.json", test::kWindowFixture); }

/// At m = 3, x has 136 bytes, and the tensor ends with the last of them.
struct Window {
  Plan plan(std::int64_t m = 3) const { return make_plan(kernel, kernel.code[0], std::array{m}, 132); }

  Kernel kernel = parse_manifest(fixture_json()).kernels.at(0);
  Variant& variant = kernel.code.at(0).variants.at(0);
  std::vector<Argument>& arguments = variant.steps.at(0).arguments;
  Argument& argument = arguments.at(1);
  TensorMap& map = *argument.tensor_map;
};

TEST_CASE("a faulty scalar or tensor map is refused, with its place") {
  const std::string json = fixture_json();
  for (const auto& [from, to, words] : std::initializer_list<std::array<const char*, 3>>{
           {R"(["alpha"])", R"(["m"])", "/scalars/0: is already in use"},
           {R"(["alpha"])", R"(["a b"])", "/scalars/0: must be a C identifier"},
           {R"(["alpha"])", "[]", "/arguments/0/index: the kernel has no such scalar"},
           {R"(["m", 1, 1])", R"(["alpha", 1, 1])", "no variable 'alpha'"},
           {R"("index": 0, "offset": 16)", R"("index": 2, "offset": 16)", "/1/address/index: the kernel has no such"},
           {R"("operand", "index": 0, "offset": 16)", R"("u64", "value": 16)", "/1/address: must be in an operand or"},
           {R"("operand", "index": 0)", R"("tensor_map", "index": 0)", "/1/address/kind: unknown value"},
           {R"("alignment": 16)", R"("alignment": 8)", "aligned to 16 bytes"},
           {R"("element_bytes": 4)", R"("element_bytes": 3)", "/1/element_bytes"},
           {R"([6, "m"])", "[]", "1 to 5 axes"},
           {R"([6, "m"])", "[1, 1, 1, 1, 1, 1]", "1 to 5 axes"},
           {R"([6, "m"])", R"([6, "q"])", "/1/shape: the kernel has no variable 'q'"},
           {"[48]", "[4, 48]", "each axis but the first"},
           {"[48]", R"(["q"])", "/1/strides: the kernel has no variable 'q'"},
           {R"("box": [8, 1])", R"("box": [8])", "one extent for each axis"},
           {R"("box": [8, 1])", R"("box": [8, 257])", "1 to 256"},
           {R"("box": [8, 1])", R"("box": [0, 1])", "1 to 256"},
           {R"("box": [8, 1])", R"("box": [6, 1])", "a multiple of 16 bytes"},
           {R"([8, 1], "swizzle": 0)", R"([12, 1], "swizzle": 32)", "no longer than the swizzle"},
           {R"("swizzle": 0)", R"("swizzle": 16)", "/1/swizzle"},
           {R"("swizzle": 0)", R"("swizzle": 0, "interleave": 1)", "unknown key 'interleave'"},
       }) {
    CHECK_REFUSED(BadBundle, words, parse_manifest(test::replaced(json, from, to)));
  }
}

TEST_CASE_FIXTURE(Window, "parameters may take 4096 bytes, with the padding before a map") {
  const Argument scalar = arguments[0];
  const Argument mapped = argument;
  arguments.assign(31, mapped);
  arguments.insert(arguments.begin(), 32, scalar);
  CHECK_NOTHROW(validate({{kernel}}));
  std::swap(arguments.front(), arguments.back());
  CHECK_REFUSED(BadBundle, "over 4096 bytes", validate({{kernel}}));
}

TEST_CASE_FIXTURE(Window, "a plan holds the tensor's shape and strides, and an empty launch needs none") {
  const PlannedTensor tensor = plan().steps.at(0).tensors.at(0);
  CHECK(tensor.shape == decltype(tensor.shape){6, 3});
  CHECK(tensor.strides == decltype(tensor.strides){48});
  CHECK(plan(0).steps.empty());
}

TEST_CASE_FIXTURE(Window, "a tensor must lie within its operand or the workspace") {
  SUBCASE("one more column") { map.shape[0] = 7; }
  SUBCASE("one more row") { map.shape[1] = 4; }
  SUBCASE("a later start") { argument.value = 32; }
  SUBCASE("a start before the operand") { argument.value = -16; }
  SUBCASE("a reach that would overflow") {
    map.shape[1] = std::int64_t{1} << 32;
    map.strides[0] = std::int64_t{1} << 32;
  }
  SUBCASE("a workspace that is a byte short") {
    argument.kind = Argument::Kind::Workspace;
    variant.workspace_bytes = 136;
    CHECK_NOTHROW(plan());
    variant.workspace_bytes = 135;
  }
  CHECK_REFUSED(BadBundle, "argument 1 of 'window' reaches outside its buffer", plan());
}

TEST_CASE_FIXTURE(Window, "a plan keeps to the driver's limits on a tensor") {
  for (const std::int64_t stride : {std::int64_t{24}, std::int64_t{-16}, std::int64_t{1} << 40}) {
    map.strides[0] = stride;
    CHECK_REFUSED(BadBundle, "no multiple of 16 below 2^40", plan(1));
  }
  map.strides[0] = 0;
  for (const std::int64_t extent : {std::int64_t{0}, (std::int64_t{1} << 32) + 1}) {
    map.shape[1] = extent;
    CHECK_REFUSED(BadBundle, "outside 1 to 2^32", plan());
  }
  argument.value = 8;
  CHECK_REFUSED(BadBundle, "offset that is no multiple of 16", plan());
}

}  // namespace
}  // namespace ptxgen::model
