// Scalars and tensor maps through the C API.
#include <cstddef>

#include "simulated.hpp"

namespace ptxgen::test {
namespace {

TEST_CASE_FIXTURE(OnSimulator, "new scalars and new addresses reach the kernel with no new plan") {
  WindowCall call(stream);
  const WindowCall other(stream);
  for (const float alpha : {0.3F, -7.0F}) {
    ok(call.launch(call.request(alpha)));
    CHECK(call.results() == WindowCall::expected(alpha));
  }
  upload(call.operands[0], std::vector<float>(22), stream);
  call.operands = other.operands;
  ok(call.launch(call.request(2)));
  CHECK(other.results() == WindowCall::expected(2));
  CHECK(counters().plan_builds == 1);
}

TEST_CASE_FIXTURE(OnSimulator, "doubles serve in the place of floats, but not beside them") {
  const WindowCall call(stream);
  const float unused = 1;
  const double alpha = 0.3;
  ptxgen_launch request = call.request(unused);
  request.double_scalars = &alpha;
  check_error(PTXGEN_INVALID_ARGUMENT, "has both", call.launch(request));
  request.scalars = nullptr;
  ok(call.launch(request));
  CHECK(call.results() == WindowCall::expected(0.3F));
}

TEST_CASE_FIXTURE(OnSimulator, "a graph keeps the scalar and the map that it recorded") {
  const WindowCall call(stream);
  ok(ptxgen_kernel_prepare(call.kernel, stream));
  Graph graph(stream, [&] { ok(call.launch(call.request(3))); });
  ok(call.launch(call.request(5)));
  graph.replay();
  CHECK(call.results() == WindowCall::expected(3));
  graph.destroy();
}

TEST_CASE_FIXTURE(OnSimulator, "a kernel lists its scalars, and a launch must give them") {
  const WindowCall call(stream);
  ptxgen_kernel_info kernel = {sizeof kernel};
  ok(ptxgen_kernel_describe(call.kernel, &kernel));
  CHECK(kernel.scalar_count == 1);
  ptxgen_scalar_info scalar = {sizeof scalar};
  ok(ptxgen_kernel_scalar(call.kernel, 0, &scalar));
  CHECK(std::string(scalar.name) == "alpha");
  CHECK(std::string(scalar.element) == "f32");
  check_error(PTXGEN_INVALID_ARGUMENT, "no scalar 1", ptxgen_kernel_scalar(call.kernel, 1, &scalar));

  const float alpha = 1;
  ptxgen_launch request = call.request(alpha);
  request.scalars = nullptr;
  check_error(PTXGEN_INVALID_ARGUMENT, "'launch->scalars' is null", call.launch(request));
  request.scalar_count = 0;
  check_error(PTXGEN_INVALID_ARGUMENT, "has the scalars [alpha], but 0 were given", call.launch(request));
}

TEST_CASE_FIXTURE(OnSimulator, "structs that end before the scalars are neither read nor written past their end") {
  const WindowCall call(stream);
  ptxgen_kernel_info kernel = {.struct_size = offsetof(ptxgen_kernel_info, scalar_count), .scalar_count = 99};
  ok(ptxgen_kernel_describe(call.kernel, &kernel));
  CHECK((kernel.variable_count == 1 && kernel.scalar_count == 99));

  const float alpha = 1;
  ptxgen_launch request = call.request(alpha);
  request.struct_size = offsetof(ptxgen_launch, scalars);
  check_error(PTXGEN_INVALID_ARGUMENT, "but 0 were given", call.launch(request));
}

}  // namespace
}  // namespace ptxgen::test
