// Formats with several planes through the C API, and what it says of formats and targets.
#include <cmath>

#include "ptxgen.hpp"
#include "ptxgen/ptx/target.hpp"
#include "runtime/target_choice.hpp"
#include "simulated.hpp"

namespace ptxgen::test {
namespace {

using Names = std::vector<std::string>;

template <class T>
ptxgen_host_buffer on_host(const std::vector<T>& values) {
  return {values.data(), values.size() * sizeof(T)};
}

struct Formats : OnSimulator {
  /// The kernel's name, or else the error's message.
  std::string found(ptxgen_linear_shape shape) const {
    shape.m = 1;
    shape.n = shape.n == 0 ? 8 : shape.n;
    shape.k = 128;
    shape.input = "f32";
    try {
      return bundle.find_linear(shape).kernel.describe().name;
    } catch (const Error& error) {
      return error.what();
    }
  }

  void check_refused(const ptxgen_linear_shape& shape, const std::string& words) const {
    const std::string message = found(shape);
    CHECK_MESSAGE(message.find(words) != std::string::npos, message);
  }

  Names serving(const char* tensor) const {
    Names names;
    for (const Kernel& kernel : bundle.find_tensor(tensor)) names.emplace_back(kernel.describe().name);
    return names;
  }

  template <class T>
  ptxgen_device_buffer on_device(const std::vector<T>& values) const {
    const ptxgen_device_buffer buffer = allocate(values.size() * sizeof(T));
    upload(buffer, values, stream);
    return buffer;
  }

  Bundle bundle = Bundle::open(PTXGEN_FORMATS_BUNDLE);
};

TEST_CASE_FIXTURE(Formats, "a shape has all the choices that a format leaves") {
  CHECK(found({.weight = "int4_planar", .group = 64}) == "int4");
  CHECK(found({.weight = "int4_planar", .experts = 2, .top_k = 1, .group = 64, .zeros = 1}) == "int4_zeros");
  CHECK(found({.weight = "gptq", .group = 128, .no_zero_offset = 1}) == "gptq_v2");
  CHECK(found({.weight = "nvfp4_planar", .tensor_scale_divides = 1}) == "divides");
  CHECK(found({.weight = "nvfp4", .tensor_scale = 1}) == "nvfp4");

  check_refused({.weight = "int4_planar", .scale = "bf16", .group = 32, .zeros = 1},
                R"("input": "f32", "scale": "bf16", "group": 32, "zeros": true})");
  check_refused({.weight = "gptq", .group = 64, .no_zero_offset = 1}, R"("group": 64, "zero_offset": 0})");
  for (const char* weight : {"gptq", "nvfp4_planar", "nvfp4"}) check_refused({.weight = weight}, R"("input": "f32"})");
}

TEST_CASE_FIXTURE(Formats, "a choice that a format does not leave is refused") {
  check_refused({.weight = "q4_0", .group = 32}, "q4_0 takes no 'group'");
  check_refused({.weight = "awq", .block = {1, 64}}, "awq takes no such 'block'");
  check_refused({.weight = "awq", .group = 16}, "neither k nor a positive multiple of 32");
  check_refused({.weight = "awq", .group = 96}, "k a positive multiple of 96");
  check_refused({.weight = "awq", .n = 12}, "awq needs a multiple of 8");
  check_refused({.weight = "awq", .no_zero_offset = 1}, "awq takes no 'no_zero_offset'");
  check_refused({.weight = "nvfp4", .zeros = 1}, "nvfp4 takes no 'zeros'");
  check_refused({.weight = "int4_planar", .tensor_scale = 1}, "int4_planar takes no 'tensor_scale'");
}

TEST_CASE_FIXTURE(Formats, "a precision and every stage are part of a shape") {
  ptxgen_linear_shape shape{.weight = "f32",
                            .experts = 2,
                            .top_k = 2,
                            .gate = "swiglu_oai",
                            .gate_layout = "halves",
                            .norm = "rms",
                            .precision = "half",
                            .combine = 1,
                            .residual = 1};
  CHECK(found(shape) == "around");
  shape.precision = "default";
  check_refused(shape, R"("gate_layout": "halves", "norm": "rms", "combine": true, "residual": true})");
  shape.precision = "half";
  shape.epsilon = 0.5;
  check_refused(shape, R"("precision": "half", "epsilon": 0.5)");
  check_refused({.weight = "f32", .gate = "geglu", .gate_alpha = 2}, "'gate_alpha' needs the gate swiglu_oai");
  check_refused({.weight = "f32", .combine = 1}, "'combine' needs 'experts'");
}

TEST_CASE_FIXTURE(Formats, "an activation, a gate and its limit are part of a shape") {
  CHECK(found({.weight = "f32", .bias = 1, .activation = "gelu"}) == "gelu");
  CHECK(found({.weight = "f32", .gate = "swiglu", .limit = 0.1}) == "limit");
  check_refused({.weight = "f32", .bias = 1}, R"("bias": true})");
  check_refused({.weight = "f32", .activation = "gelu"}, R"("activation": "gelu"})");
  check_refused({.weight = "f32", .gate = "swiglu"}, R"("gate": "swiglu"})");
  check_refused({.weight = "f32", .gate = "swiglu", .limit = 7.5}, R"(_gate_swiglu_limit7_5", "op")");
  check_refused({.weight = "f32", .limit = 7}, "'limit' needs a 'gate'");
  for (const double limit : {-1.0, 1e39, std::nan("")}) {
    check_refused({.weight = "f32", .gate = "swiglu", .limit = limit}, "positive, finite");
  }
  check_refused({.weight = "f32", .activation = "relu", .gate = "swiglu"}, "does not go with");
  check_refused({.weight = "f32", .gate = "swiglu limit=0.1"}, "spell it as a spec does");
}

TEST_CASE_FIXTURE(Formats, "a tensor's kernels are found by its name or a pattern, each once") {
  CHECK(serving("layers.0.up") == Names{"int4"});
  CHECK(serving("layers.12.down") == Names{"int4_zeros"});
  CHECK(serving("layers.1.up") == Names{"int4", "int4_zeros"});

  std::array<ptxgen_kernel*, 2> kernels{};
  std::size_t count = 0;
  ok(ptxgen_bundle_find_tensor(bundle.get(), "layers.1.up", kernels.data(), 1, &count));
  CHECK(count == 2);
  CHECK(kernels == std::array<ptxgen_kernel*, 2>{bundle.find("int4").get(), nullptr});
  check_error(PTXGEN_NOT_FOUND, "no kernel lists 'layers.2.up'",
              ptxgen_bundle_find_tensor(bundle.get(), "layers.2.up", kernels.data(), 2, &count));
  CHECK((count == 0 && kernels[0] == nullptr));
  check_error(PTXGEN_INVALID_ARGUMENT, "'kernels' is null",
              ptxgen_bundle_find_tensor(bundle.get(), "", nullptr, 1, &count));
}

TEST_CASE_FIXTURE(Formats, "a bank takes each expert's codes, scales and zeros") {
  constexpr std::uint16_t kF16Two = 0x4000, kF16Infinity = 0x7C00;
  const Kernel kernel = bundle.find("int4_zeros");
  const std::vector<std::uint32_t> sevens(128, 0x7777'7777), zeros(2, 0x7654'3210), other_zeros(2);
  const std::vector<std::uint16_t> scales(16, kF16Two), bad_scales(16, kF16Infinity);
  BankBuilder builder = kernel.begin_bank({}, stream);
  CHECK_THROWS_AS(builder.admit(1, {{}, {}, on_host(sevens), on_host(bad_scales), on_host(zeros), {}}, stream), Error);
  CHECK_THROWS_AS(builder.admit(1, {{}, {}, on_host(sevens), on_host(scales), {}, {}}, stream), Error);
  builder.admit(1, {{}, {}, on_host(sevens), on_host(scales), on_host(zeros), {}}, stream);
  builder.admit(0, {{}, {}, on_host(sevens), on_host(scales), on_host(other_zeros), {}}, stream);
  const Bank bank = builder.seal();

  const ptxgen_device_buffer x = on_device(std::vector(128, 1.0F)), y = allocate(32);
  kernel.launch(bank, {x, on_device(std::vector{1}), {}, {}, {}, y}, {}, stream,
                {allocate(kernel.workspace_bytes({}))});
  CHECK(download<float>(y, stream) == std::vector<float>{1792, 1536, 1280, 1024, 768, 512, 256, 0});
  CHECK_THROWS_AS(bundle.find("int4").launch(bank, {x, {}, {}, y}, {}, stream), Error);
}

TEST_CASE_FIXTURE(Formats, "a bank holds a tensor scale") {
  const Kernel kernel = bundle.find("divides");
  const std::vector<std::uint8_t> ones(512, 0x22), e4m3_ones(64, 0x38);
  const auto admit = [&](float divisor) {
    return kernel.admit({{}, on_host(ones), on_host(e4m3_ones), {&divisor, sizeof divisor}, {}}, {}, stream);
  };
  CHECK_THROWS_AS(admit(0), Error);
  const ptxgen_device_buffer y = allocate(32);
  const Bank bank = admit(4);
  kernel.launch(bank, {on_device(std::vector(128, 1.0F)), {}, {}, {}, y}, {}, stream,
                {allocate(kernel.workspace_bytes({}))});
  CHECK(download<float>(y, stream) == std::vector(8, 32.0F));
}

TEST_CASE("the library tells its version and its formats") {
  CHECK(std::string{version()} == PTXGEN_VERSION);
  const std::vector<ptxgen_format_info> all = formats();
  REQUIRE(all.size() == model::weight_formats().size());
  for (const ptxgen_format_info& format : all) CHECK(model::find_weight_kind(format.name).has_value());
  CHECK(all[static_cast<int>(model::WeightKind::Q4_K)].k_multiple == 256);
  CHECK(all[static_cast<int>(model::WeightKind::Awq)].n_multiple == 8);
  ptxgen_format_info info = {sizeof info};
  check_error(PTXGEN_INVALID_ARGUMENT, "there is no format", ptxgen_format_describe(all.size(), &info));
}

TEST_CASE_FIXTURE(OnSimulator, "the best target is the newest that both a device and its driver can run") {
  CHECK(ptx::find_target(best_target(stream)) != nullptr);
  const auto best = [](int capability, int kibibytes, int driver) -> std::string {
    return runtime::best_target(
               {.capability = capability, .max_shared_bytes = kibibytes << 10, .driver_version = driver})
        .name;
  };
  CHECK(best(75, 64, 13000) == "sm_75");
  CHECK(best(87, 163, 13000) == "sm_86");
  CHECK(best(90, 227, 13000) == "sm_90a");
  CHECK(best(90, 227, 11080) == "sm_86");
  CHECK(best(89, 99, 12040) == "sm_89");
  CHECK(best(120, 99, 12080) == "sm_120a");
  CHECK(best(103, 227, 13000) == "sm_100");
  CHECK(best(121, 99, 13000) == "sm_120");
  CHECK_THROWS_WITH(best(70, 96, 13000), doctest::Contains("the oldest is sm_75"));
}

TEST_CASE("the runtime knows the generator's targets") {
  REQUIRE(runtime::kKnownTargets.size() == ptx::targets().size());
  for (std::size_t i = 0; i < runtime::kKnownTargets.size(); ++i) {
    CHECK(runtime::kKnownTargets[i].name == ptx::targets()[i].name);
    CHECK(runtime::kKnownTargets[i].shared_bytes == ptx::targets()[i].shared_bytes);
  }
}

}  // namespace
}  // namespace ptxgen::test
