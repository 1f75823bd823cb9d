// Finding and describing kernels through the C API.
#include <cstddef>

#include "simulated.hpp"

namespace ptxgen::test {
namespace {

using Sizes = std::vector<std::int64_t>;

std::string name_of(const ptxgen_kernel* kernel) {
  ptxgen_kernel_info info = {sizeof info};
  ok(ptxgen_kernel_describe(kernel, &info));
  return info.name;
}

std::vector<std::string> kernel_names(ptxgen_bundle* bundle) {
  std::size_t count = 0;
  ok(ptxgen_bundle_kernel_count(bundle, &count));
  std::vector<std::string> names(count);
  ptxgen_kernel* kernel = nullptr;
  for (std::size_t i = 0; i < count; ++i) {
    ok(ptxgen_bundle_kernel(bundle, i, &kernel));
    names[i] = name_of(kernel);
  }
  CHECK(ptxgen_bundle_kernel(bundle, count, &kernel) == PTXGEN_INVALID_ARGUMENT);
  return names;
}

struct Search {
  ptxgen_status find(const Handles& in) { return ptxgen_bundle_find_linear(in.bundle, &shape, &match); }

  void check_found(const Handles& in, const std::string& name, const Sizes& values) {
    ok(find(in));
    CHECK(name_of(match.kernel) == name);
    CHECK(Sizes(match.values, match.values + match.value_count) == values);
  }

  ptxgen_linear_shape shape = {sizeof shape, "block_fp8", 4, 1024, 1024, "bf16"};
  ptxgen_linear_match match = {sizeof match};
};

TEST_CASE_FIXTURE(Search, "a linear is found by its shape, an exact kernel before a ranged one") {
  const Handles linears(PTXGEN_TEST_BUNDLE, "fp8");
  check_found(linears, "fp8", {});
  shape = {sizeof shape, "block_fp8", 4, 1024, 1024, "bf16", "bf16", {128, 128}, "ue8m0", 1024, 1024, 256};
  check_found(linears, "fp8", {});
  shape.m = 3;
  check_found(linears, "fp8_ranged", {3});
  shape = {sizeof shape, "q4_k", 4, 1024, 1024, "bf16"};
  check_found(linears, "q4_k", {});
  shape = {sizeof shape, "fp8", 1, 8, 32, "e4m3"};
  check_found(linears, "alpha", {});
  shape.weight = "block_fp8";
  check_found(linears, "x_scales", {});
  shape = {sizeof shape, "q4_k", 1, 100, 512, "q8_1_tail"};
  check_found(Handles("generated/any_shape", "q4_k_any"), "q4_k_any", {100, 512});
}

TEST_CASE_FIXTURE(Search, "a shape that no spec could have is refused as such") {
  const Handles linears(PTXGEN_TEST_BUNDLE, "fp8");
  shape.input = "q8_1";
  check_error(PTXGEN_INVALID_ARGUMENT, "no linear takes q8_1 times block_fp8", find(linears));
  shape = {sizeof shape, "q4_k", 1, std::int64_t{1} << 40, 256, "bf16"};
  check_error(PTXGEN_INVALID_ARGUMENT, "at most 2147483647", find(linears));
}

TEST_CASE_FIXTURE(Search, "a shape that differs in any field is not found, and the message has its spec entry") {
  const Handles linears(PTXGEN_TEST_BUNDLE, "fp8");
  const ptxgen_linear_shape generated = shape;
  const auto check_missing = [&](const char* key) {
    for (const char* words : {R"("op": "linear")", R"("weight": "block_fp8")", key}) {
      check_error(PTXGEN_NOT_FOUND, words, find(linears));
    }
    shape = generated;
  };
  shape.m = 5;
  check_missing(R"("m": 5)");
  shape.n = 512;
  check_missing(R"("n": 512)");
  shape.k = 512;
  check_missing(R"("k": 512)");
  shape.input = "f16";
  check_missing(R"("input": "f16")");
  shape.output = "f32";
  check_missing(R"("output": "f32")");
  shape.block[0] = 64;
  shape.block[1] = 128;
  check_missing(R"("block": [64, 128])");
  shape.scale = "f32";
  check_missing(R"("scale": "f32")");
  shape.x_stride = 2048;
  check_missing(R"("x_stride": 2048)");
  shape.y_stride = 2048;
  check_missing(R"("y_stride": 2048)");
  shape.align = 4;
  check_missing(R"("align": 4)");
}

TEST_CASE_FIXTURE(Search, "experts, groups, a bias and a gate are part of a shape") {
  const Handles linears(PTXGEN_TEST_BUNDLE, "fp8");
  shape = {.struct_size = sizeof shape,
           .weight = "block_fp8",
           .m = 3,
           .n = 64,
           .k = 256,
           .input = "f32",
           .experts = 4,
           .top_k = 2};
  check_found(linears, "experts", {3});
  shape.top_k = 3;
  check_error(PTXGEN_NOT_FOUND, R"("experts": 4, "top_k": 3})", find(linears));
  shape.top_k = 5;
  check_error(PTXGEN_INVALID_ARGUMENT, "'top_k' from 1 to 'experts'", find(linears));

  shape = {sizeof shape, "q5_0", 1, 8, 32, "f32"};
  check_error(PTXGEN_NOT_FOUND, R"("input": "f32"})", find(linears));
  shape.gate = "swiglu";
  check_found(linears, "gate", {});
  shape.gate = nullptr;
  shape.bias = 1;
  check_found(linears, "bias", {});
  shape.groups = 2;
  check_error(PTXGEN_NOT_FOUND, R"("groups": 2, "bias": true})", find(linears));
  shape.bias = 0;
  check_found(linears, "groups", {});
  shape.experts = shape.top_k = 2;
  check_error(PTXGEN_INVALID_ARGUMENT, "does not go with 'experts'", find(linears));
  shape.groups = 0;
  check_error(PTXGEN_NOT_FOUND, R"("experts": 2, "top_k": 2})", find(linears));
  shape.input_per_expert = 1;
  check_found(linears, "per_expert", {});
}

TEST_CASE_FIXTURE(Search, "a shape that ends before the experts is not read past its end") {
  shape.struct_size = offsetof(ptxgen_linear_shape, experts);
  shape.experts = shape.bias = -1;
  check_found(Handles(PTXGEN_TEST_BUNDLE, "fp8"), "fp8", {});
}

TEST_CASE("an operand's shape and strides are given at any sizes, as far as there is room") {
  const Handles transpose(PTXGEN_TEST_BUNDLE, "transpose");
  const Sizes values = {2, 3, -8, 2};
  Sizes shape(3);
  Sizes strides(3);
  std::size_t rank = 0;
  const auto describe = [&](std::size_t operand, std::size_t capacity) {
    return ptxgen_kernel_operand_shape(transpose.kernel, operand, values.data(), values.size(), shape.data(),
                                       strides.data(), capacity, &rank);
  };
  ok(describe(1, 1));
  CHECK(rank == 2);
  CHECK(shape == Sizes{3, 0, 0});
  CHECK(strides == Sizes{2, 0, 0});
  ok(describe(0, 3));
  CHECK(shape == Sizes{2, 3, 0});
  CHECK(strides == Sizes{-8, 2, 0});
  ok(ptxgen_kernel_operand_shape(transpose.kernel, 0, values.data(), values.size(), nullptr, nullptr, 3, &rank));
  check_error(PTXGEN_INVALID_ARGUMENT, "no operand 2", describe(2, 3));
}

TEST_CASE("a bundle lists its kernels, and its files open it again") {
  Handles linears(PTXGEN_TEST_BUNDLE, "fp8");
  const std::vector<std::string> names = {"fp8_ranged", "fp8",    "fp4",  "q4_k", "alpha", "x_scales", "experts",
                                          "per_expert", "groups", "bias", "gate", "set",   "transpose"};
  CHECK(kernel_names(linears.bundle) == names);

  const ptxgen_file* files = nullptr;
  std::size_t count = 0;
  ok(ptxgen_bundle_files(linears.bundle, &files, &count));
  CHECK(count == 1 + 2 * names.size());
  ptxgen_bundle* copy = nullptr;
  ok(ptxgen_bundle_open_memory(files, count, &copy));
  linears.close();
  CHECK(kernel_names(copy) == names);
  ptxgen_bundle_close(copy);
}

TEST_CASE_FIXTURE(OnSimulator, "modules are loaded on demand or all at once, and only once") {
  const std::size_t before = sim::live_objects().modules;
  Handles outer("generated/einsum", "outer");
  CHECK(sim::live_objects().modules == before);
  ok(ptxgen_kernel_prepare(outer.kernel, stream));
  CHECK(sim::live_objects().modules == before + 1);
  ok(ptxgen_bundle_prepare(outer.bundle, stream));
  const std::size_t all = sim::live_objects().modules;
  CHECK(all >= before + kernel_names(outer.bundle).size());
  ok(ptxgen_bundle_prepare(outer.bundle, stream));
  CHECK(sim::live_objects().modules == all);
  outer.close();
  CHECK(sim::live_objects().modules == before);
}

}  // namespace
}  // namespace ptxgen::test
