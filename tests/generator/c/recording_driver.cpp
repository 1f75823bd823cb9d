#include "recording_driver.hpp"

#include <algorithm>
#include <cstring>
#include <cuda.h>
#include <utility>

namespace ptxgen::test {

RecordingDriver driver;

std::uint64_t digest(const std::vector<std::uint64_t>& fields) {
  std::uint64_t state = 0;
  for (const std::uint64_t field : fields) state = (state + field + 1) * 0x9E3779B97F4A7C15;
  return state;
}

namespace {

using Limit = std::pair<const std::string, int>;

template <class Effect>
CUresult answer(Effect effect) {
  if (driver.calls_until_failure-- == 0) return CUDA_ERROR_UNKNOWN;
  effect();
  return CUDA_SUCCESS;
}

}  // namespace
}  // namespace ptxgen::test

using namespace ptxgen::test;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the declarations are cuda.h's.
extern "C" {

void record_report(const char* /*kernel*/, const char* message) { driver.report = message; }

CUresult cuCtxGetDevice(CUdevice* device) {
  return answer([&] { *device = 0; });
}

CUresult cuDriverGetVersion(int* version) {
  return answer([&] { *version = driver.device.driver_version; });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice /*device*/) {
  const std::map<CUdevice_attribute, int> values{
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, driver.device.capability / 10},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, driver.device.capability % 10},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, driver.device.max_shared_bytes},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, driver.device.sm_count}};
  return answer([&] { *value = values.at(attribute); });
}

CUresult cuCtxGetCurrent(CUcontext* /*context*/) { return CUDA_SUCCESS; }

#if CUDA_VERSION >= 12040
CUresult cuCtxGetDevResource(CUcontext /*context*/, CUdevResource* resource, CUdevResourceType /*type*/) {
  resource->sm.smCount = driver.sm_count_of_partition;
  return driver.sm_count_of_partition != 0 ? CUDA_SUCCESS : CUDA_ERROR_NOT_SUPPORTED;
}
#endif

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* /*mode*/) { return CUDA_SUCCESS; }

CUresult cuStreamIsCapturing(CUstream /*stream*/, CUstreamCaptureStatus* status) {
  return answer([&] { *status = driver.capturing ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE; });
}

CUresult cuModuleLoadDataEx(CUmodule* module, const void* text, unsigned /*count*/, CUjit_option* /*options*/,
                            void** values) {
  if (!driver.has_jit) return CUDA_ERROR_JIT_COMPILER_NOT_FOUND;
  const CUresult result = answer([&] {
    driver.ptx = static_cast<const char*>(text);
    ++driver.modules;
    *module = reinterpret_cast<CUmodule>(&driver);
  });
  if (result != CUDA_SUCCESS) std::ranges::copy("the log", static_cast<char*>(values[0]));
  return result;
}

CUresult cuModuleUnload(CUmodule /*module*/) {
  return answer([] { --driver.modules; });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule /*module*/, const char* name) {
  return answer(
      [&] { *function = reinterpret_cast<CUfunction>(&*driver.shared_bytes.insert_or_assign(name, 0).first); });
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) return CUDA_ERROR_INVALID_VALUE;
  return answer([&] { reinterpret_cast<Limit*>(function)->second = value; });
}

CUresult cuTensorMapEncodeTiled(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank, void* address,
                                const cuuint64_t* shape, const cuuint64_t* strides, const cuuint32_t* box,
                                const cuuint32_t* /*steps*/, CUtensorMapInterleave /*interleave*/,
                                CUtensorMapSwizzle swizzle, CUtensorMapL2promotion /*promotion*/,
                                CUtensorMapFloatOOBfill /*fill*/) {
  if (reinterpret_cast<std::uintptr_t>(map) % alignof(CUtensorMap) != 0) return CUDA_ERROR_INVALID_VALUE;
  const std::map<CUtensorMapDataType, std::uint64_t> bytes{{CU_TENSOR_MAP_DATA_TYPE_UINT8, 1},
                                                           {CU_TENSOR_MAP_DATA_TYPE_UINT16, 2},
                                                           {CU_TENSOR_MAP_DATA_TYPE_UINT32, 4},
                                                           {CU_TENSOR_MAP_DATA_TYPE_UINT64, 8}};
  std::vector<std::uint64_t> fields{bytes.at(type), reinterpret_cast<std::uintptr_t>(address)};
  fields.insert(fields.end(), shape, shape + rank);
  fields.insert(fields.end(), strides, strides + rank - 1);
  fields.insert(fields.end(), box, box + rank);
  fields.push_back(swizzle == CU_TENSOR_MAP_SWIZZLE_NONE ? 0 : 16 << swizzle);
  return answer([&] { map->opaque[0] = digest(fields); });
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** parameters, void** /*extra*/) {
  const auto& [entry, limit] = *reinterpret_cast<Limit*>(function);
  if (std::cmp_greater(config->sharedMemBytes, limit)) return CUDA_ERROR_INVALID_VALUE;
  Enqueued launch{entry,
                  {config->gridDimX, config->gridDimY, config->gridDimZ, config->blockDimX, config->blockDimY,
                   config->blockDimZ, config->sharedMemBytes, config->numAttrs}};
  for (const std::size_t bytes : driver.parameter_bytes(entry)) {
    std::memcpy(&launch.numbers.emplace_back(), *parameters++, bytes);
  }
  return answer([&] { driver.launches.push_back(launch); });
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
