// The entry points, under their exported names. They report failure by throwing; `Exported` gives them the C ABI.
#pragma once

#include <cstddef>

#include "ir/sim/driver/state.hpp"

// X(name, parameters...). Bare names whose ABI was superseded are left out, so that asking for one fails at once.
#define PTXGEN_SIM_ENTRY_POINTS(X)                                                                                     \
  X(cuInit, unsigned)                                                                                                  \
  X(cuDriverGetVersion, int*)                                                                                          \
  X(cuGetErrorName, int, const char**)                                                                                 \
  X(cuGetErrorString, int, const char**)                                                                               \
  X(cuDeviceGet, int*, int)                                                                                            \
  X(cuDeviceGetCount, int*)                                                                                            \
  X(cuDeviceGetName, char*, int, int)                                                                                  \
  X(cuDeviceGetPCIBusId, char*, int, int)                                                                              \
  X(cuDeviceGetAttribute, int*, abi::DeviceAttribute, int)                                                             \
  X(cuDeviceTotalMem_v2, std::size_t*, int)                                                                            \
  X(cuDevicePrimaryCtxRetain, Context**, int)                                                                          \
  X(cuDevicePrimaryCtxRelease_v2, int)                                                                                 \
  X(cuDevicePrimaryCtxReset_v2, int)                                                                                   \
  X(cuCtxCreate_v2, Context**, unsigned, int)                                                                          \
  X(cuCtxCreate_v3, Context**, const void*, int, unsigned, int)                                                        \
  X(cuCtxCreate_v4, Context**, const void*, unsigned, int)                                                             \
  X(cuCtxDestroy_v2, Context*)                                                                                         \
  X(cuCtxGetCurrent, Context**)                                                                                        \
  X(cuCtxSetCurrent, Context*)                                                                                         \
  X(cuCtxPushCurrent_v2, Context*)                                                                                     \
  X(cuCtxPopCurrent_v2, Context**)                                                                                     \
  X(cuCtxGetDevice, int*)                                                                                              \
  X(cuCtxGetId, Context*, std::uint64_t*)                                                                              \
  X(cuCtxSynchronize, void)                                                                                            \
  X(cuCtxGetStreamPriorityRange, int*, int*)                                                                           \
  X(cuDeviceGetDevResource, int, abi::Resource*, int)                                                                  \
  X(cuCtxGetDevResource, Context*, abi::Resource*, int)                                                                \
  X(cuDevSmResourceSplitByCount, abi::Resource*, unsigned*, const abi::Resource*, abi::Resource*, unsigned, unsigned)  \
  X(cuDevResourceGenerateDesc, Partition**, abi::Resource*, unsigned)                                                  \
  X(cuGreenCtxCreate, Context**, Partition*, int, unsigned)                                                            \
  X(cuGreenCtxDestroy, Context*)                                                                                       \
  X(cuGreenCtxStreamCreate, void**, Context*, unsigned, int)                                                           \
  X(cuCtxFromGreenCtx, Context**, Context*)                                                                            \
  X(cuStreamCreate, void**, unsigned)                                                                                  \
  X(cuStreamCreateWithPriority, void**, unsigned, int)                                                                 \
  X(cuStreamDestroy_v2, void*)                                                                                         \
  X(cuStreamGetCtx, void*, Context**)                                                                                  \
  X(cuStreamGetCtx_v2, void*, Context**, Context**)                                                                    \
  X(cuStreamSynchronize, void*)                                                                                        \
  X(cuStreamQuery, void*)                                                                                              \
  X(cuStreamWaitEvent, void*, StreamEvent*, unsigned)                                                                  \
  X(cuEventCreate, StreamEvent**, unsigned)                                                                            \
  X(cuEventDestroy_v2, StreamEvent*)                                                                                   \
  X(cuEventRecord, StreamEvent*, void*)                                                                                \
  X(cuEventSynchronize, StreamEvent*)                                                                                  \
  X(cuEventQuery, StreamEvent*)                                                                                        \
  X(cuEventElapsedTime, float*, StreamEvent*, StreamEvent*)                                                            \
  X(cuEventElapsedTime_v2, float*, StreamEvent*, StreamEvent*)                                                         \
  X(cuThreadExchangeStreamCaptureMode, abi::CaptureMode*)                                                              \
  X(cuStreamBeginCapture_v2, void*, abi::CaptureMode)                                                                  \
  X(cuStreamEndCapture, void*, Graph**)                                                                                \
  X(cuStreamIsCapturing, void*, abi::CaptureStatus*)                                                                   \
  X(cuStreamGetCaptureInfo_v2, void*, abi::CaptureStatus*, std::uint64_t*, Graph**, const void* const**, std::size_t*) \
  X(cuStreamGetCaptureInfo_v3, void*, abi::CaptureStatus*, std::uint64_t*, Graph**, const void* const**,               \
    const abi::EdgeData**, std::size_t*)                                                                               \
  X(cuGraphDestroy, Graph*)                                                                                            \
  X(cuGraphInstantiateWithFlags, Graph**, Graph*, std::uint64_t)                                                       \
  X(cuGraphExecDestroy, Graph*)                                                                                        \
  X(cuGraphUpload, Graph*, void*)                                                                                      \
  X(cuGraphLaunch, Graph*, void*)                                                                                      \
  X(cuUserObjectCreate, UserObject**, void*, void (*)(void*), unsigned, unsigned)                                      \
  X(cuUserObjectRelease, UserObject*, unsigned)                                                                        \
  X(cuGraphRetainUserObject, Graph*, UserObject*, unsigned, unsigned)                                                  \
  X(cuMemAlloc_v2, abi::Address*, std::size_t)                                                                         \
  X(cuMemFree_v2, abi::Address)                                                                                        \
  X(cuMemAllocAsync, abi::Address*, std::size_t, void*)                                                                \
  X(cuMemFreeAsync, abi::Address, void*)                                                                               \
  X(cuMemAllocHost_v2, void**, std::size_t)                                                                            \
  X(cuMemHostAlloc, void**, std::size_t, unsigned)                                                                     \
  X(cuMemFreeHost, void*)                                                                                              \
  X(cuMemGetInfo_v2, std::size_t*, std::size_t*)                                                                       \
  X(cuMemGetAddressRange_v2, abi::Address*, std::size_t*, abi::Address)                                                \
  X(cuPointerGetAttribute, void*, abi::PointerAttribute, abi::Address)                                                 \
  X(cuPointerGetAttributes, unsigned, const abi::PointerAttribute*, void**, abi::Address)                              \
  X(cuMemcpyHtoD_v2, abi::Address, const void*, std::size_t)                                                           \
  X(cuMemcpyDtoH_v2, void*, abi::Address, std::size_t)                                                                 \
  X(cuMemcpyDtoD_v2, abi::Address, abi::Address, std::size_t)                                                          \
  X(cuMemcpyHtoDAsync_v2, abi::Address, const void*, std::size_t, void*)                                               \
  X(cuMemcpyDtoHAsync_v2, void*, abi::Address, std::size_t, void*)                                                     \
  X(cuMemcpyDtoDAsync_v2, abi::Address, abi::Address, std::size_t, void*)                                              \
  X(cuMemsetD8_v2, abi::Address, std::uint8_t, std::size_t)                                                            \
  X(cuMemsetD16_v2, abi::Address, std::uint16_t, std::size_t)                                                          \
  X(cuMemsetD32_v2, abi::Address, std::uint32_t, std::size_t)                                                          \
  X(cuMemsetD8Async, abi::Address, std::uint8_t, std::size_t, void*)                                                   \
  X(cuMemsetD16Async, abi::Address, std::uint16_t, std::size_t, void*)                                                 \
  X(cuMemsetD32Async, abi::Address, std::uint32_t, std::size_t, void*)                                                 \
  X(cuTensorMapEncodeTiled, void*, int, std::uint32_t, void*, const std::uint64_t*, const std::uint64_t*,              \
    const std::uint32_t*, const std::uint32_t*, int, int, int, int)                                                    \
  X(cuModuleLoadData, Module**, const char*)                                                                           \
  X(cuModuleLoadDataEx, Module**, const char*, unsigned, const int*, void**)                                           \
  X(cuModuleUnload, Module*)                                                                                           \
  X(cuModuleGetFunction, Function**, Module*, const char*)                                                             \
  X(cuFuncGetAttribute, int*, abi::FunctionAttribute, Function*)                                                       \
  X(cuFuncSetAttribute, Function*, abi::FunctionAttribute, int)                                                        \
  X(cuLaunchKernel, Function*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void*, void**,    \
    void**)                                                                                                            \
  X(cuLaunchKernelEx, const abi::LaunchConfig*, Function*, void**, void**)

namespace ptxgen::sim::api {

#define PTXGEN_DECLARE(name, ...) void name(__VA_ARGS__);
PTXGEN_SIM_ENTRY_POINTS(PTXGEN_DECLARE)
#undef PTXGEN_DECLARE

/// The result for the exception being handled.
abi::Result result_of_exception() noexcept;

template <auto kEntryPoint>
struct Exported;

template <class... Parameters, void (*kEntryPoint)(Parameters...)>
struct Exported<kEntryPoint> {
  static int call(Parameters... parameters) noexcept {
    abi::Result result = abi::SUCCESS;
    try {
      const std::scoped_lock lock{state().mutex};
      require_outside_user_destructor();
      kEntryPoint(parameters...);
    } catch (...) {
      result = result_of_exception();
    }
    run_user_destructors();
    return result;
  }
};

}  // namespace ptxgen::sim::api
