// Bundles that a release wrote open, are found by their shapes, and give the right numbers.
#include "simulated.hpp"

namespace ptxgen::test {
namespace {

constexpr const char* kVersion2 = "tests/runtime/fixtures/released/v2";
constexpr const char* kVersion3 = "tests/runtime/fixtures/released/v3";
constexpr std::uint8_t kE4M3One = 0x38;
constexpr std::uint16_t kF16One = 0x3C00, kF16Two = 0x4000;

using Floats = std::vector<float>;

struct Released : OnSimulator {
  template <class T>
  ptxgen_device_buffer on_device(const std::vector<T>& values) const {
    const ptxgen_device_buffer buffer = allocate(values.size() * sizeof(T));
    upload(buffer, values, stream);
    return buffer;
  }

  template <class T>
  static ptxgen_host_buffer on_host(const std::vector<T>& values) {
    return {values.data(), values.size() * sizeof(T)};
  }

  void admit(Handles& handles, const std::vector<ptxgen_host_buffer>& operands) const {
    const ptxgen_weights weights = {sizeof weights, operands.data(), operands.size()};
    ok(ptxgen_weights_admit(handles.kernel, &weights, stream, &handles.bank));
  }

  /// The last operand is the output.
  Floats run(const Handles& handles, const std::vector<ptxgen_device_buffer>& operands,
             const Floats& scalars = {}) const {
    ptxgen_launch launch = {sizeof launch, operands.data(), operands.size(), nullptr, 0, handles.bank};
    launch.scalars = scalars.data();
    launch.scalar_count = scalars.size();
    ok(ptxgen_kernel_launch(handles.kernel, &launch, stream));
    return download<float>(operands.back(), stream);
  }

  static ptxgen_kernel* found(const Handles& handles, ptxgen_linear_shape shape) {
    shape.struct_size = sizeof shape;
    ptxgen_linear_match match = {sizeof match};
    const ptxgen_status status = ptxgen_bundle_find_linear(handles.bundle, &shape, &match);
    CHECK(status == (match.kernel ? PTXGEN_OK : PTXGEN_NOT_FOUND));
    return match.kernel;
  }
};

TEST_CASE_FIXTURE(Released, "version 2: a linear with a plane of scales") {
  Handles linear(kVersion2, "planar");
  const std::vector<std::uint8_t> w(256, kE4M3One), times_four = {129};
  admit(linear, {{}, on_host(w), on_host(times_four), {}});
  CHECK(run(linear, {on_device(Floats(128, 3)), {}, {}, allocate(8)}) == Floats{1536, 1536});
  CHECK(found(linear, {.weight = "block_fp8", .m = 1, .n = 2, .k = 128, .input = "f32"}) == linear.kernel);
}

TEST_CASE_FIXTURE(Released, "version 2: a linear with a scalar") {
  Handles linear(kVersion2, "alpha");
  const std::vector<std::uint8_t> x(32, kE4M3One), w(64, kE4M3One);
  admit(linear, {{}, on_host(w), {}});
  CHECK(run(linear, {on_device(x), {}, allocate(8)}, {0.25}) == Floats{8, 8});
  CHECK(found(linear, {.weight = "fp8", .m = 1, .n = 2, .k = 32, .input = "e4m3", .output = "f32"}) == linear.kernel);
}

TEST_CASE_FIXTURE(Released, "version 2: an einsum") {
  const Handles einsum(kVersion2, "transpose");
  CHECK(run(einsum, {on_device(Floats{1, 2, 3, 4, 5, 6}), allocate(24)}) == Floats{1, 4, 2, 5, 3, 6});
}

TEST_CASE_FIXTURE(Released, "version 3: gated experts, which no request without a gate finds") {
  Handles linear(kVersion3, "gated");
  std::vector<std::uint16_t> w(64, kF16One);
  w.resize(128, kF16Two);
  const std::vector<std::uint16_t> w_gate(128, kF16One);
  admit(linear, {{}, {}, on_host(w), on_host(w_gate), {}});
  for (const float y : run(linear, {on_device(Floats(32, 1)), on_device(std::vector{1}), {}, {}, allocate(8)})) {
    CHECK(y == doctest::Approx(32 * 64));
  }
  CHECK_FALSE(found(linear, {.weight = "f16", .m = 1, .n = 2, .k = 32, .input = "f32", .experts = 2, .top_k = 1}));
}

TEST_CASE_FIXTURE(Released, "version 3: a bias, which only a request for one finds") {
  Handles linear(kVersion3, "biased");
  const std::vector<std::uint16_t> w(64, kF16Two);
  admit(linear, {{}, on_host(w), {}, {}});
  CHECK(run(linear, {on_device(Floats(32, 1)), {}, on_device(Floats{1, 2}), allocate(8)}) == Floats{65, 66});
  ptxgen_linear_shape shape = {.weight = "f16", .m = 1, .n = 2, .k = 32, .input = "f32"};
  CHECK_FALSE(found(linear, shape));
  shape.bias = 1;
  CHECK(found(linear, shape) == linear.kernel);
}

}  // namespace
}  // namespace ptxgen::test
