// The host time of a launch through the runtime, beside the bare driver calls. Run it from the repository's root:
//
//   launch_cost [ROUNDS]
#include <algorithm>
#include <bit>
#include <chrono>
#include <cstdio>
#include <functional>

#include "runtime/bundle.hpp"
#include "runtime/model/plan.hpp"
#include "runtime/target_choice.hpp"
#include "runtime/tensor_map.hpp"
#include "tests/runtime/caller.hpp"

namespace ptxgen::test {
namespace {

namespace cu = runtime::cu;

constexpr const char* kBundle = "generated/block_fp8";
constexpr const char* kKernel = "v4_wkv";
constexpr int kBatch = 32;  ///< Far too few to fill a stream's queue, so no call waits for the device.
constexpr std::uint64_t kCacheBytes = 16 << 20;

using Operands = std::array<ptxgen_device_buffer, 4>;

/// The kernel's one step, loaded and bound without the runtime's help.
struct BareKernel {
  BareKernel(const runtime::DeviceInfo& device, const Operands& operands) {
    const auto bundle = runtime::Bundle::open(kBundle);
    const model::Kernel& kernel = bundle.find(kKernel);
    const model::Code& code = runtime::choose_code(kernel, device, {});
    const model::Plan plan = model::make_plan(kernel, code, {}, device.sm_count);
    if (plan.steps.size() != 1) throw std::runtime_error("the kernel must have one step");
    const model::Step& step = code.variants[plan.variant].steps[0];

    cu::Module module = nullptr;
    cuda("cuModuleLoadData", &module, bundle.ptx(code).c_str());
    cuda("cuModuleGetFunction", &function, module, step.entry.c_str());
    cuda("cuFuncSetAttribute", function, cu::kFunctionMaxDynamicShared, step.shared_bytes);
    config = {plan.steps[0].grid, std::bit_cast<std::array<unsigned, 3>>(step.block),
              static_cast<unsigned>(step.shared_bytes)};
    allows_dependent_launch = step.dependent_launch;
    for (std::size_t i = 0; i < step.arguments.size(); ++i) {
      const model::Argument& argument = step.arguments[i];
      slots[i] = plan.steps[0].arguments[i];
      if (argument.kind == model::Argument::Kind::Operand) slots[i] += operands.at(argument.operand).address;
      parameters[i] = &slots[i];
    }
  }

  cu::Function function = nullptr;
  cu::LaunchConfig config{};
  bool allows_dependent_launch = false;
  std::array<std::uint64_t, model::kMaxArguments> slots{};
  std::array<void*, model::kMaxArguments> parameters{};
};

struct Contender {
  const char* name;
  std::function<int()> call;
  bool launches = true;
  bool cached = true;
  std::vector<double> microseconds;

  double median() {
    std::ranges::sort(microseconds);
    return microseconds[microseconds.size() / 2];
  }
};

/// The entry point is found now, so that only the call is timed.
template <class... Parameters>
std::function<int()> bound(const char* name, Parameters... arguments) {
  const auto entry = reinterpret_cast<int (*)(Parameters...)>(driver_entry(name));
  if (!entry) throw std::runtime_error(std::string("the driver lacks ") + name);
  return [=] { return entry(arguments...); };
}

void time_batch(Contender& contender, ptxgen_stream stream) {
  ptxgen_plan_cache_set_limit(contender.cached ? kCacheBytes : 0);
  // The first call builds the plan and wakes the device.
  int failure = contender.call();
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < kBatch && failure == 0; ++i) failure = contender.call();
  const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
  if (failure)
    throw std::runtime_error(contender.name + (" gave " + std::to_string(failure)) + " " + ptxgen_last_error());
  contender.microseconds.push_back(time.count() / kBatch);
  cuda("cuStreamSynchronize", stream);
}

void run(int rounds) {
  const Gpu gpu;
  Handles linear(kBundle, kKernel);
  Operands raw{};
  std::array<std::vector<std::uint8_t>, 4> contents;
  std::array<ptxgen_host_buffer, 4> planes{};
  for (std::size_t i = 0; i < raw.size(); ++i) {
    ok(ptxgen_kernel_operand_bytes(linear.kernel, i, nullptr, 0, &raw[i].bytes));
    contents[i].assign(raw[i].bytes, 0x30);
    planes[i] = {contents[i].data(), contents[i].size()};
    upload(raw[i] = allocate(raw[i].bytes), contents[i], gpu.stream);
  }
  const ptxgen_weights weights = {sizeof weights, planes.data(), planes.size()};
  ok(ptxgen_weights_admit(linear.kernel, &weights, gpu.stream, &linear.bank));
  const Operands beside_bank = {raw[0], {}, {}, raw[3]};
  const ptxgen_launch with_pointers = {sizeof(ptxgen_launch), raw.data(), raw.size()};
  const ptxgen_launch with_bank = {sizeof(ptxgen_launch), beside_bank.data(), raw.size(), nullptr, 0, linear.bank};
  const auto through_runtime = [&](const ptxgen_launch* launch) {
    return [&, launch] { return ptxgen_kernel_launch(linear.kernel, launch, gpu.stream); };
  };

  const runtime::DeviceInfo device = runtime::Context::of(runtime::Driver::system(), gpu.stream).device();
  BareKernel bare(device, raw);
  bare.config.stream = gpu.stream;
  const cu::LaunchConfig& plain = bare.config;
  cu::LaunchAttribute attribute{cu::kLaunchProgrammaticSerialization, {1}};
  cu::LaunchConfig dependent = plain;
  dependent.attributes = &attribute;
  dependent.attribute_count = bare.allows_dependent_launch ? 1 : 0;
  void** const parameters = bare.parameters.data();

  std::array<std::uint64_t, 3> answers{};
  std::uint64_t* const answer = answers.data();
  constexpr int kPointerMemoryType = 2;
  std::vector<Contender> contenders = {
      {"cuLaunchKernel",
       bound("cuLaunchKernel", bare.function, plain.grid[0], plain.grid[1], plain.grid[2], plain.block[0],
             plain.block[1], plain.block[2], plain.shared_bytes, gpu.stream, parameters, nullptr)},
      {"cuLaunchKernelEx", bound("cuLaunchKernelEx", &plain, bare.function, parameters, nullptr)},
      {"cuLaunchKernelEx, dependent", bound("cuLaunchKernelEx", &dependent, bare.function, parameters, nullptr)},
      {"ptxgen, bank", through_runtime(&with_bank)},
      {"ptxgen, pointers", through_runtime(&with_pointers)},
      {"ptxgen, bank, cache off", through_runtime(&with_bank), true, false},
      {"ptxgen, pointers, cache off", through_runtime(&with_pointers), true, false},
      {"cuStreamGetCtx_v2", bound("cuStreamGetCtx_v2", gpu.stream, answer, answer + 1), false},
      {"cuCtxGetId", bound("cuCtxGetId", gpu.context, answer), false},
      {"cuCtxGetCurrent", bound("cuCtxGetCurrent", answer), false},
      {"cuStreamIsCapturing", bound("cuStreamIsCapturing", gpu.stream, answer), false},
      {"cuStreamGetCaptureInfo_v2",
       bound("cuStreamGetCaptureInfo_v2", gpu.stream, answer, answer + 1, answer + 2, nullptr, nullptr), false},
      {"cuPointerGetAttribute", bound("cuPointerGetAttribute", answer, kPointerMemoryType, raw[0].address), false}};
  cu::TensorMap map{};
  const auto encode = [&] {
    static const model::TensorMap kMap{.box = {128, 8}, .swizzle = 128};
    runtime::encode_tensor_map(runtime::Driver::system(), kMap, {{128, 8}, {128}}, raw[1].address, map);
    return 0;
  };
  if (device.capability >= 90) contenders.push_back({"each tensor map", encode, false});
  for (int round = 0; round < rounds; ++round) {
    for (Contender& contender : contenders) time_batch(contender, gpu.stream);
  }

  std::printf("%s: microseconds of host time for a call, the median of %d batches of %d\n", device.name.c_str(), rounds,
              kBatch);
  for (Contender& contender : contenders) {
    std::printf("%-30s %7.3f", contender.name, contender.median());
    if (contender.launches) std::printf("  %+7.3f over cuLaunchKernel", contender.median() - contenders[0].median());
    std::printf("\n");
  }
  std::printf("With the cache on, the target is at most +0.500.\n");
}

}  // namespace
}  // namespace ptxgen::test

int main(int count, char** arguments) try {
  ptxgen::test::skip_without_gpu();
  ptxgen::test::run(count > 1 ? std::max(std::stoi(arguments[1]), 1) : 1000);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "launch_cost: %s\n", error.what());
  return 1;
}
