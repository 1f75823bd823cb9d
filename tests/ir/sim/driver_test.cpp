#include "ir/sim/driver/driver.hpp"

#include <cstdlib>
#include <dlfcn.h>
#include <thread>
#include <tuple>

#include <doctest/doctest.h>

#include "form_kernel.hpp"
#include "ir/sim/driver/abi.hpp"
#include "kernels.hpp"

namespace ptxgen::test {
namespace {

namespace abi = sim::abi;

int result_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const DriverError& error) {
    return error.result;
  }
  return abi::SUCCESS;
}

std::uint64_t context_id(const Device& sim) {
  std::uint64_t id = 0;
  sim.call("cuCtxGetId", nullptr, &id);
  return id;
}

TEST_CASE("only exact names resolve, and linking the driver in defines none of them") {
  CHECK(sim::driver_symbol("cuMemAlloc_v2") != nullptr);
  CHECK(sim::driver_symbol("cuMemAlloc") == nullptr);
  CHECK(dlsym(RTLD_DEFAULT, "cuInit") == nullptr);
}

TEST_CASE("a module must suit the card") {
  const auto load = [](int capability, const char* head) {
    Kernel kernel = small_kernel(32, 0, "");
    kernel.text = replaced(kernel.text, "6.3\n.target sm_75", head);
    return result_of([&] { simulator(capability).load(kernel); });
  };
  CHECK(load(120, "7.0 .target sm_80") == abi::SUCCESS);
  CHECK(load(75, "7.0 .target sm_80") == abi::ERROR_NO_BINARY_FOR_GPU);
  CHECK(load(90, "8.0 .target sm_90a") == abi::SUCCESS);
  CHECK(load(100, "8.0 .target sm_90a") == abi::ERROR_NO_BINARY_FOR_GPU);
  CHECK(load(90, "9.9 .target sm_90") == abi::ERROR_UNSUPPORTED_PTX_VERSION);
  CHECK(load(90, "7.0 .target sm_90") == abi::ERROR_INVALID_PTX);
  CHECK_THROWS_WITH(simulator().load(small_kernel(32, 0, "not.b32 %r10, %r11;")), doctest::Contains("line 11"));
}

TEST_CASE("shared memory above 48 KiB needs the opt-in, up to the card's limit") {
  for (const auto& [capability, kib] : {std::pair{75, 64U}, {80, 163}, {86, 99}, {90, 227}, {120, 99}}) {
    const Device sim = simulator(capability);
    const unsigned limit = kib << 10;
    CHECK(result_of([&] { sim.launch(small_kernel(32, limit, ""), 0, 0); }) == abi::SUCCESS);
    CHECK(result_of([&] { sim.load(small_kernel(32, limit + 1, "")); }) == abi::ERROR_INVALID_VALUE);
  }
}

TEST_CASE("a launch must fit its function") {
  const Device sim = simulator();
  void *module = nullptr, *function = nullptr;
  sim.call("cuModuleLoadData", &module, small_kernel(32, 0, "").text.c_str());
  CHECK(sim.try_call("cuModuleGetFunction", &function, module, "absent") == abi::ERROR_NOT_FOUND);
  sim.call("cuModuleGetFunction", &function, module, "k");
  std::uint64_t zero = 0;
  std::array<void*, 3> parameters{&zero, &zero, &zero};
  const auto launch = [&](unsigned grid_y, unsigned threads, unsigned shared_bytes) {
    return sim.try_call("cuLaunchKernel", function, 1U, grid_y, 1U, threads, 1U, 1U, shared_bytes, nullptr,
                        parameters.data(), nullptr);
  };
  CHECK(launch(2, 32, 48 << 10) == abi::SUCCESS);
  CHECK(launch(2, 32, (48 << 10) + 1) == abi::ERROR_INVALID_VALUE);
  CHECK(launch(2, 64, 0) == abi::ERROR_INVALID_VALUE);
  CHECK(launch(0, 32, 0) == abi::ERROR_INVALID_VALUE);
  CHECK(launch(65536, 32, 0) == abi::ERROR_INVALID_VALUE);
  void* other = nullptr;
  sim.call("cuCtxCreate_v2", &other, 0U, 0);
  CHECK(launch(2, 32, 0) == abi::ERROR_INVALID_HANDLE);
  sim.call("cuCtxDestroy_v2", other);
  CHECK(launch(2, 32, 0) == abi::SUCCESS);
  sim.call("cuModuleUnload", module);
  CHECK(launch(2, 32, 0) == abi::ERROR_INVALID_HANDLE);
}

TEST_CASE("each thread has its own stack of contexts, and a stream knows its context") {
  const Device sim = simulator();
  const std::uint64_t primary_id = context_id(sim);
  void *created = nullptr, *stream = nullptr, *found = nullptr;
  sim.call("cuCtxCreate_v2", &created, 0U, 0);
  sim.call("cuStreamCreate", &stream, 0U);
  CHECK(context_id(sim) != primary_id);
  sim.call("cuCtxPopCurrent_v2", &found);
  CHECK(context_id(sim) == primary_id);
  std::thread{[&] {
    CHECK(sim.try_call("cuCtxSynchronize") == abi::ERROR_INVALID_CONTEXT);
    CHECK(sim.try_call("cuStreamGetCtx", stream, &found) == abi::SUCCESS);
    CHECK(found == created);
    CHECK(sim.try_call("cuCtxPushCurrent_v2", created) == abi::SUCCESS);
    CHECK(sim.try_call("cuCtxSynchronize") == abi::SUCCESS);
  }}.join();
  sim.call("cuCtxDestroy_v2", created);
  CHECK(sim.try_call("cuStreamSynchronize", stream) == abi::ERROR_INVALID_HANDLE);
  CHECK(sim.try_call("cuCtxPushCurrent_v2", created) == abi::ERROR_INVALID_CONTEXT);
}

TEST_CASE("a reset frees the primary context's memory and changes its id") {
  const Device sim = simulator();
  const std::uint64_t id = context_id(sim), memory = sim.allocate(4);
  sim.call("cuDevicePrimaryCtxReset_v2", 0);
  CHECK(context_id(sim) != id);
  CHECK(sim.try_call("cuMemFree_v2", memory) == abi::ERROR_INVALID_VALUE);
}

TEST_CASE("copies and fills stay inside an allocation and carry what is unwritten") {
  const Device sim = simulator();
  const std::uint64_t first = sim.allocate(12), second = sim.upload({1, 2, 3, 4});
  sim.call("cuMemsetD32_v2", first, 0x01020304U, std::size_t{2});
  sim.call("cuMemcpyDtoD_v2", second, first, std::size_t{12});
  CHECK(sim.download(second, 4) == Words{0x01020304, 0x01020304, 0xFFFFFFFF, 4});
  CHECK(result_of([&] { sim.download(first + 4, 3); }) == abi::ERROR_INVALID_VALUE);

  std::uint64_t base = 0;
  std::size_t bytes = 0;
  sim.call("cuMemGetAddressRange_v2", &base, &bytes, first + 11);
  CHECK(base == first);
  CHECK(bytes == 12);
  int device = -1;
  CHECK(sim.try_call("cuPointerGetAttribute", &device, abi::PointerAttribute::DeviceOrdinal, first + 12) ==
        abi::ERROR_INVALID_VALUE);
  sim.call("cuPointerGetAttribute", &device, abi::PointerAttribute::DeviceOrdinal, first + 11);
  CHECK(device == 0);
}

TEST_CASE("pointer attributes tell device memory from any other, and which device can reach it") {
  using enum abi::PointerAttribute;
  const Device sim = simulator();
  CHECK(sim.attribute(static_cast<int>(abi::DeviceAttribute::PageableMemoryAccess)) == 0);
  unsigned type = 9, managed = 9;
  int device = 9;
  std::uint64_t reachable = 9;
  const std::array attributes{MemoryType, IsManaged, DeviceOrdinal, DevicePointer};
  std::array<void*, 4> values{&type, &managed, &device, &reachable};
  const auto describe = [&](std::uint64_t address) {
    sim.call("cuPointerGetAttributes", 4U, attributes.data(), values.data(), address);
    return std::tuple{type, managed, device, reachable};
  };
  const std::uint64_t memory = sim.allocate(8);
  CHECK(describe(memory + 4) == std::tuple{abi::kMemoryTypeDevice, 0U, 0, memory + 4});
  CHECK(describe(memory + 8) == std::tuple{0U, 0U, -2, std::uint64_t{0}});
  CHECK(sim.try_call("cuPointerGetAttribute", &reachable, DevicePointer, memory) == abi::SUCCESS);

  sim::configure_device_count(2);
  void* other = nullptr;
  sim.call("cuCtxCreate_v2", &other, 0U, 1);
  CHECK(sim.try_call("cuPointerGetAttribute", &reachable, DevicePointer, memory) == abi::ERROR_INVALID_VALUE);
  CHECK(describe(memory) == std::tuple{abi::kMemoryTypeDevice, 0U, 0, std::uint64_t{0}});
  sim.call("cuCtxDestroy_v2", other);
  sim::configure_device_count(1);
}

TEST_CASE("a fault sticks to its context until it is cleared") {
  const Device sim = simulator();
  const Kernel wild = small_kernel(1, 0, "st.global.b32 [%rd1], %r0;");
  CHECK(result_of([&] { sim.launch(wild, 0, 0); }) == abi::ERROR_ILLEGAL_ADDRESS);
  CHECK(sim::last_fault().starts_with("entry k, line 11"));
  CHECK_THROWS_WITH(sim.allocate(4), doctest::Contains(sim::last_fault().c_str()));
  sim::clear_fault();
  CHECK(sim::last_fault().empty());
  CHECK_NOTHROW(sim.allocate(4));
}

TEST_CASE("the drop-in library runs kernels on the card that the environment names") {
  setenv("PTXGEN_SIM_CAPABILITY", "86", 1);
  setenv("PTXGEN_SIM_SM_COUNT", "7", 1);
  void* const library = dlopen(PTXGEN_DROP_IN, RTLD_NOW);
  REQUIRE(library != nullptr);
  CHECK(dlsym(library, "cuMemAlloc") == nullptr);
  CHECK(dlsym(library, "resolve_cuInit") == nullptr);
  const Device drop_in{[library](const char* name) { return dlsym(library, name); }};
  CHECK(drop_in.compute_capability() == 86);
  CHECK(drop_in.attribute(static_cast<int>(abi::DeviceAttribute::SmCount)) == 7);
  const Sample ring = samples().front();
  CHECK(drop_in.run(ring.kernel, sample_input(), ring.expected.size()) == ring.expected);
}

}  // namespace
}  // namespace ptxgen::test
