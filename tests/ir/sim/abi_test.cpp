// Holds the simulated driver's numbers, layouts and signatures against cuda.h.
#include <doctest/doctest.h>

#if __has_include(<cuda.h>)
#include <cuda.h>
#endif

#if CUDA_VERSION >= 12050

#include <sstream>

#include "ir/sim/driver/api.hpp"
#include "ir/sim/driver/driver.hpp"

namespace ptxgen::sim {
namespace {

template <class Result, class... Parameters>
std::vector<std::size_t> parameter_sizes(Result (*)(Parameters...)) {
  return {sizeof(Parameters)...};  // NOLINT(bugprone-sizeof-expression)
}

bool same(auto ours, auto theirs) { return static_cast<int>(ours) == static_cast<int>(theirs); }

// A toolkit declares only some versions of these.
constexpr CUresult (*cuCtxCreate_v2)(CUcontext*, unsigned, CUdevice) = nullptr;
constexpr CUresult (*cuCtxCreate_v3)(CUcontext*, void*, int, unsigned, CUdevice) = nullptr;
constexpr CUresult (*cuCtxCreate_v4)(CUcontext*, void*, unsigned, CUdevice) = nullptr;
constexpr CUresult (*cuEventElapsedTime_v2)(float*, CUevent, CUevent) = nullptr;
constexpr CUresult (*cuStreamGetCaptureInfo_v2)(CUstream, CUstreamCaptureStatus*, cuuint64_t*, CUgraph*,
                                                const CUgraphNode**, size_t*) = nullptr;

TEST_CASE("entry points take as many parameters as in cuda.h, of the same sizes"){
#define PTXGEN_CHECK(name, ...) \
  CHECK_MESSAGE(parameter_sizes(api::name) == parameter_sizes(std::decay_t<decltype(name)>{}), #name);
    PTXGEN_SIM_ENTRY_POINTS(PTXGEN_CHECK)
#undef PTXGEN_CHECK
}

TEST_CASE("what a program calls is there under the name that cuda.h turns it into") {
#define PTXGEN_TEXT(...) #__VA_ARGS__
#define PTXGEN_EXPANDED(...) PTXGEN_TEXT(__VA_ARGS__)
  // clang-format off
  std::istringstream symbols{PTXGEN_EXPANDED(
      cuInit cuGetErrorString cuDeviceGetName cuDeviceGetPCIBusId cuDeviceTotalMem
      cuDevicePrimaryCtxRetain cuDevicePrimaryCtxRelease
      cuDevicePrimaryCtxReset cuCtxCreate cuCtxDestroy cuCtxPushCurrent cuCtxPopCurrent cuCtxGetDevice cuCtxSynchronize
      cuStreamCreate cuStreamDestroy cuStreamGetCtx cuStreamQuery cuStreamWaitEvent cuStreamBeginCapture
      cuStreamEndCapture cuStreamIsCapturing cuStreamGetCaptureInfo cuGraphInstantiate cuGraphUpload cuGraphLaunch
      cuEventCreate cuEventDestroy cuEventRecord cuEventSynchronize cuEventElapsedTime cuMemAlloc cuMemFree
      cuMemAllocAsync cuMemAllocHost cuMemHostAlloc cuMemFreeHost cuMemGetInfo cuMemGetAddressRange cuMemcpyHtoD
      cuMemcpyDtoH cuMemcpyDtoD cuMemcpyHtoDAsync cuMemcpyDtoHAsync cuMemcpyDtoDAsync cuMemsetD8 cuMemsetD16 cuMemsetD32
      cuMemsetD8Async cuMemsetD16Async cuMemsetD32Async cuModuleLoadData cuLaunchKernel cuLaunchKernelEx)};
  // clang-format on
#undef PTXGEN_EXPANDED
#undef PTXGEN_TEXT
  for (std::string symbol; symbols >> symbol;) CHECK_MESSAGE(driver_symbol(symbol.c_str()) != nullptr, symbol);
}

TEST_CASE("numbers") {
#define PTXGEN_CHECK(name, number, description) CHECK(same(abi::name, CUDA_##name));
  PTXGEN_SIM_RESULTS(PTXGEN_CHECK)
#undef PTXGEN_CHECK
  using Device = abi::DeviceAttribute;
  CHECK(same(Device::MaxThreadsPerBlock, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK));
  CHECK(same(Device::MaxGridX, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X));
  CHECK(same(Device::MaxGridY, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y));
  CHECK(same(Device::MaxGridZ, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z));
  CHECK(same(Device::MaxSharedPerBlock, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK));
  CHECK(same(Device::WarpSize, CU_DEVICE_ATTRIBUTE_WARP_SIZE));
  CHECK(same(Device::SmCount, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT));
  CHECK(same(Device::UnifiedAddressing, CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING));
  CHECK(same(Device::CapabilityMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR));
  CHECK(same(Device::CapabilityMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR));
  CHECK(same(Device::MaxSharedPerSm, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR));
  CHECK(same(Device::MaxSharedPerBlockOptIn, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN));
  CHECK(same(Device::PageableMemoryAccess, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS));
  using Func = abi::FunctionAttribute;
  CHECK(same(Func::MaxThreadsPerBlock, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK));
  CHECK(same(Func::StaticShared, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES));
  CHECK(same(Func::MaxDynamicShared, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES));
  CHECK(same(Func::Carveout, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT));
  using Pointer = abi::PointerAttribute;
  CHECK(same(Pointer::Context, CU_POINTER_ATTRIBUTE_CONTEXT));
  CHECK(same(Pointer::MemoryType, CU_POINTER_ATTRIBUTE_MEMORY_TYPE));
  CHECK(same(Pointer::DevicePointer, CU_POINTER_ATTRIBUTE_DEVICE_POINTER));
  CHECK(same(Pointer::IsManaged, CU_POINTER_ATTRIBUTE_IS_MANAGED));
  CHECK(same(Pointer::DeviceOrdinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL));
  CHECK(same(Pointer::RangeStart, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR));
  CHECK(same(Pointer::RangeSize, CU_POINTER_ATTRIBUTE_RANGE_SIZE));
  CHECK(same(abi::kMemoryTypeDevice, CU_MEMORYTYPE_DEVICE));
  CHECK(same(abi::kJitErrorLog, CU_JIT_ERROR_LOG_BUFFER));
  CHECK(same(abi::kJitErrorLogSize, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES));
  CHECK(same(abi::kLaunchAttributeIgnored, CU_LAUNCH_ATTRIBUTE_IGNORE));
  CHECK(same(abi::kLaunchAttributeProgrammatic, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION));
  CHECK(same(abi::kLaunchAttributeCluster, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION));
  CHECK(same(abi::kTensorElementBytes.size() - 1, CU_TENSOR_MAP_DATA_TYPE_BFLOAT16));
  CHECK(abi::kTensorElementBytes[CU_TENSOR_MAP_DATA_TYPE_FLOAT16] == 2);
  CHECK(abi::kTensorElementBytes[CU_TENSOR_MAP_DATA_TYPE_FLOAT32] == 4);
  CHECK(same(abi::kLastTensorType, CU_TENSOR_MAP_DATA_TYPE_TFLOAT32_FTZ));
  CHECK(same(abi::kLastInterleave, CU_TENSOR_MAP_INTERLEAVE_32B));
  CHECK(same(abi::kLastSwizzle, CU_TENSOR_MAP_SWIZZLE_128B));
  CHECK(same(abi::kLastL2Promotion, CU_TENSOR_MAP_L2_PROMOTION_L2_256B));
  CHECK(same(abi::kLastFill, CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA));
  CHECK(same(abi::CaptureMode::Global, CU_STREAM_CAPTURE_MODE_GLOBAL));
  CHECK(same(abi::CaptureMode::ThreadLocal, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
  CHECK(same(abi::CaptureMode::Relaxed, CU_STREAM_CAPTURE_MODE_RELAXED));
  CHECK(same(abi::CaptureStatus::None, CU_STREAM_CAPTURE_STATUS_NONE));
  CHECK(same(abi::CaptureStatus::Active, CU_STREAM_CAPTURE_STATUS_ACTIVE));
  CHECK(same(abi::CaptureStatus::Invalidated, CU_STREAM_CAPTURE_STATUS_INVALIDATED));
  CHECK(same(abi::kStreamNonBlocking, CU_STREAM_NON_BLOCKING));
  CHECK(same(abi::kEventBlockingSync, CU_EVENT_BLOCKING_SYNC));
  CHECK(same(abi::kEventDisableTiming, CU_EVENT_DISABLE_TIMING));
  CHECK(same(abi::kHostAllocPortable, CU_MEMHOSTALLOC_PORTABLE));
  CHECK(same(abi::kHostAllocWriteCombined, CU_MEMHOSTALLOC_WRITECOMBINED));
  CHECK(same(abi::kUserObjectNoDestructorSync, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
  CHECK(same(abi::kUserObjectMove, CU_GRAPH_USER_OBJECT_MOVE));
  CHECK(same(abi::kInstantiateAutoFree, CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH));
  CHECK(same(abi::kResourceSm, CU_DEV_RESOURCE_TYPE_SM));
  CHECK(same(abi::kGreenDefaultStream, CU_GREEN_CTX_DEFAULT_STREAM));
  CHECK(abi::kLegacyStream == reinterpret_cast<std::uintptr_t>(CU_STREAM_LEGACY));
  CHECK(abi::kLastBuiltInStream == reinterpret_cast<std::uintptr_t>(CU_STREAM_PER_THREAD));
}

TEST_CASE("layouts") {
  CHECK(sizeof(abi::Resource) == sizeof(CUdevResource));
  CHECK(offsetof(abi::Resource, sm_count) == offsetof(CUdevResource, sm.smCount));
  CHECK(sizeof(abi::EdgeData) == sizeof(CUgraphEdgeData));
  CHECK(sizeof(abi::LaunchAttribute) == sizeof(CUlaunchAttribute));
  CHECK(offsetof(abi::LaunchAttribute, value) == offsetof(CUlaunchAttribute, value));
  CHECK(offsetof(abi::LaunchConfig, block) == offsetof(CUlaunchConfig, blockDimX));
  CHECK(offsetof(abi::LaunchConfig, shared_bytes) == offsetof(CUlaunchConfig, sharedMemBytes));
  CHECK(offsetof(abi::LaunchConfig, stream) == offsetof(CUlaunchConfig, hStream));
  CHECK(offsetof(abi::LaunchConfig, attributes) == offsetof(CUlaunchConfig, attrs));
  CHECK(offsetof(abi::LaunchConfig, attribute_count) == offsetof(CUlaunchConfig, numAttrs));
}

}  // namespace
}  // namespace ptxgen::sim

#else

#include "../../skip.hpp"

TEST_CASE("cuda.h") { ptxgen::test::skip_program("needs the cuda.h of CUDA 12.5 or later"); }

#endif
