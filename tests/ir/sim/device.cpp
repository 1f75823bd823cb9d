#include "device.hpp"

#include <bit>

#include "ir/sim/driver/abi.hpp"
#include "ir/sim/driver/driver.hpp"

namespace ptxgen::test {

namespace abi = sim::abi;

Device::Device(Resolver resolver) : resolver_{std::move(resolver)} {
  void* context = nullptr;
  call("cuInit", 0U);
  call("cuDevicePrimaryCtxRetain", &context, 0);
  call("cuCtxSetCurrent", context);
}

void* Device::symbol(const char* name) const {
  void* const found = resolver_(name);
  if (found == nullptr) throw std::runtime_error{std::string{"the driver has no "} + name};
  return found;
}

void Device::check(int result, const std::string& detail) const {
  if (result == abi::SUCCESS) return;
  const char* text = nullptr;
  try_call("cuGetErrorString", result, &text);
  throw DriverError{result, detail + ": " + (text != nullptr ? text : std::to_string(result))};
}

int Device::attribute(int number) const {
  int value = 0;
  call("cuDeviceGetAttribute", &value, number, 0);
  return value;
}

int Device::compute_capability() const {
  return 10 * attribute(static_cast<int>(abi::DeviceAttribute::CapabilityMajor)) +
         attribute(static_cast<int>(abi::DeviceAttribute::CapabilityMinor));
}

std::uint64_t Device::allocate(std::size_t bytes) const {
  std::uint64_t address = 0;
  call("cuMemAlloc_v2", &address, bytes);
  return address;
}

std::uint64_t Device::upload(const Words& words) const {
  const std::uint64_t address = allocate(4 * words.size());
  call("cuMemcpyHtoD_v2", address, words.data(), 4 * words.size());
  return address;
}

Words Device::download(std::uint64_t address, std::size_t words) const {
  Words result(words);
  call("cuMemcpyDtoH_v2", result.data(), address, 4 * words);
  return result;
}

int Device::try_encode(const Tensor& tensor, std::uint64_t base, void* map) const {
  const int unsigned_type = std::countr_zero(tensor.element_bytes);
  const int swizzle = std::countr_zero(std::max(tensor.swizzle_bytes / 16, 1U));
  const std::vector<std::uint32_t> element_strides(tensor.box.size(), 1);
  return try_call("cuTensorMapEncodeTiled", map, unsigned_type, static_cast<std::uint32_t>(tensor.box.size()),
                  reinterpret_cast<void*>(base), tensor.extents.data(), tensor.strides.data(), tensor.box.data(),
                  element_strides.data(), 0, swizzle, 0, 0);
}

void* Device::load(const Kernel& kernel) const {
  std::array<char, 4096> log{};
  std::array options{abi::kJitErrorLog, abi::kJitErrorLogSize};
  std::array<void*, 2> values{log.data(), reinterpret_cast<void*>(log.size())};
  void *module = nullptr, *function = nullptr;
  const int result = try_call("cuModuleLoadDataEx", &module, kernel.text.c_str(), 2U, options.data(), values.data());
  check(result, log.data());
  call("cuModuleGetFunction", &function, module, "k");
  call("cuFuncSetAttribute", function, abi::FunctionAttribute::MaxDynamicShared, kernel.shared_bytes);
  return function;
}

void Device::launch(const Kernel& kernel, std::uint64_t in, std::uint64_t out) const {
  std::uint32_t word = kWordParameter;
  std::vector<void*> parameters{&in, &out, &word};
  std::vector<EncodedMap> maps(kernel.tensors.size());
  for (std::size_t i = 0; i < maps.size(); ++i) {
    check(try_encode(kernel.tensors[i], kernel.tensors[i].is_output ? out : in, &maps[i]), "cuTensorMapEncodeTiled");
    parameters.push_back(&maps[i]);
  }
  const abi::LaunchAttribute programmatic{abi::kLaunchAttributeProgrammatic, {1}};
  const abi::LaunchConfig config{.grid = {kernel.blocks, 1, 1},
                                 .block = {kernel.threads, 1, 1},
                                 .shared_bytes = kernel.shared_bytes,
                                 .attributes = &programmatic,
                                 .attribute_count = kernel.programmatic ? 1U : 0U};
  call("cuLaunchKernelEx", &config, load(kernel), parameters.data(), nullptr);
}

Words Device::run(const Kernel& kernel, const Words& input, std::size_t output_words) const {
  const std::uint64_t in = upload(input), out = upload(Words(output_words));
  launch(kernel, in, out);
  Words output = download(out, output_words);
  call("cuMemFree_v2", in);
  call("cuMemFree_v2", out);
  return output;
}

Device simulator(int compute_capability) {
  sim::configure_device(compute_capability, 132);
  sim::clear_fault();
  return Device{sim::driver_symbol};
}

}  // namespace ptxgen::test
