// Holds the runtime's own declarations of the driver's ABI against the toolkit's.
#include "runtime/cuda_api.hpp"

#include <doctest/doctest.h>

#if __has_include(<cuda.h>)
#include <cuda.h>
#include <string_view>
#include <type_traits>

// CUDA 13 declares only the successor, which needs a driver for 12.3. Drivers export both.
#if CUDA_VERSION >= 13000
#include <cudaTypedefs.h>
extern "C" std::remove_pointer_t<PFN_cuStreamGetCaptureInfo_v11030> cuStreamGetCaptureInfo_v2;
#endif

namespace ptxgen::runtime {
namespace {

/// Whether two types are passed alike. Enumerations stand in for int, and our launch struct for theirs.
template <class Ours, class Theirs>
constexpr bool alike() {
  if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>) {
    return alike<std::remove_pointer_t<Ours>, std::remove_pointer_t<Theirs>>();
  } else if constexpr (std::is_integral_v<Ours> && (std::is_integral_v<Theirs> || std::is_enum_v<Theirs>)) {
    return sizeof(Ours) == sizeof(Theirs);
  } else if constexpr (std::is_same_v<Ours, const cu::LaunchConfig>) {
    return std::is_same_v<Theirs, const CUlaunchConfig>;
#if CUDA_VERSION >= 12000
  } else if constexpr (std::is_same_v<Ours, cu::TensorMap>) {
    return std::is_same_v<Theirs, CUtensorMap> && sizeof(Ours) == sizeof(Theirs) && alignof(Ours) >= alignof(Theirs);
#endif
#if CUDA_VERSION >= 12050
  } else if constexpr (std::is_same_v<Ours, cu::Resource>) {
    return std::is_same_v<Theirs, CUdevResource> && sizeof(Ours) == sizeof(Theirs) &&
           offsetof(cu::Resource, sm_count) == offsetof(CUdevResource, sm.smCount);
#endif
  } else {
    return std::is_same_v<Ours, Theirs>;
  }
}

template <class Ours, class Theirs>
constexpr bool kSameSignature = false;
template <class... Ours, class... Theirs>
  requires(sizeof...(Ours) == sizeof...(Theirs))
constexpr bool kSameSignature<cu::Result(Ours...), CUresult(Theirs...)> =
    std::conjunction_v<std::bool_constant<alike<Ours, Theirs>()>...>;

// cuda.h turns a name that has been superseded into its successor, so a name that survives expansion is current.
#define PTXGEN_EXPANDED(name) #name
#define PTXGEN_CHECK_ENTRY_POINT(name, ...)                \
  CHECK(std::string_view(#name) == PTXGEN_EXPANDED(name)); \
  CHECK_MESSAGE((kSameSignature<cu::Result(__VA_ARGS__), decltype(::name)>), #name);

TEST_CASE("entry points have the toolkit's names and signatures") {
  PTXGEN_DRIVER_ENTRY_POINTS(PTXGEN_CHECK_ENTRY_POINT)
#if CUDA_VERSION >= 12050
  PTXGEN_OPTIONAL_DRIVER_ENTRY_POINTS(PTXGEN_CHECK_ENTRY_POINT)
  CHECK(cu::kResourceSm == CU_DEV_RESOURCE_TYPE_SM);
#else
  MESSAGE("the optional entry points are NOT checked: that takes the cuda.h of CUDA 12.5");
#endif
  CHECK_FALSE(kSameSignature<cu::Result(cu::Address*, unsigned), decltype(::cuMemAlloc_v2)>);
}

TEST_CASE("launch structs have the toolkit's layout") {
  CHECK(sizeof(cu::LaunchAttribute) == sizeof(CUlaunchAttribute));
  CHECK(offsetof(cu::LaunchAttribute, value) == offsetof(CUlaunchAttribute, value));
  CHECK(sizeof(cu::LaunchConfig) == sizeof(CUlaunchConfig));
  CHECK(offsetof(cu::LaunchConfig, block) == offsetof(CUlaunchConfig, blockDimX));
  CHECK(offsetof(cu::LaunchConfig, shared_bytes) == offsetof(CUlaunchConfig, sharedMemBytes));
  CHECK(offsetof(cu::LaunchConfig, stream) == offsetof(CUlaunchConfig, hStream));
  CHECK(offsetof(cu::LaunchConfig, attributes) == offsetof(CUlaunchConfig, attrs));
  CHECK(offsetof(cu::LaunchConfig, attribute_count) == offsetof(CUlaunchConfig, numAttrs));
}

TEST_CASE("constants have the toolkit's values") {
  CHECK(cu::kSuccess == CUDA_SUCCESS);
  CHECK(cu::kOutOfMemory == CUDA_ERROR_OUT_OF_MEMORY);
  CHECK(cu::kNotInitialized == CUDA_ERROR_NOT_INITIALIZED);
  CHECK(cu::kStubLibrary == CUDA_ERROR_STUB_LIBRARY);
  CHECK(cu::kNoDevice == CUDA_ERROR_NO_DEVICE);
  CHECK(cu::kInvalidDevice == CUDA_ERROR_INVALID_DEVICE);
  CHECK(cu::kInvalidContext == CUDA_ERROR_INVALID_CONTEXT);
  CHECK(cu::kNoBinaryForGpu == CUDA_ERROR_NO_BINARY_FOR_GPU);
  CHECK(cu::kInvalidPtx == CUDA_ERROR_INVALID_PTX);
  CHECK(cu::kJitCompilerNotFound == CUDA_ERROR_JIT_COMPILER_NOT_FOUND);
  CHECK(cu::kUnsupportedPtxVersion == CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
  CHECK(cu::kJitCompilationDisabled == CUDA_ERROR_JIT_COMPILATION_DISABLED);
  CHECK(cu::kSystemDriverMismatch == CUDA_ERROR_SYSTEM_DRIVER_MISMATCH);
  CHECK(cu::kStreamCaptureImplicit == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  CHECK(cu::kDeviceMultiprocessorCount == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  CHECK(cu::kDeviceCapabilityMajor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  CHECK(cu::kDeviceCapabilityMinor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  CHECK(cu::kDeviceMaxSharedPerBlockOptIn == CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  CHECK(cu::kFunctionMaxDynamicShared == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  CHECK(cu::kJitErrorLog == CU_JIT_ERROR_LOG_BUFFER);
  CHECK(cu::kJitErrorLogSize == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES);
  CHECK(cu::kLaunchProgrammaticSerialization == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);
  CHECK(cu::kCaptureStatusNone == CU_STREAM_CAPTURE_STATUS_NONE);
  CHECK(cu::kCaptureStatusActive == CU_STREAM_CAPTURE_STATUS_ACTIVE);
  CHECK(cu::kCaptureModeRelaxed == CU_STREAM_CAPTURE_MODE_RELAXED);
  CHECK(cu::kInvalidValue == CUDA_ERROR_INVALID_VALUE);
  CHECK(cu::kDevicePageableMemoryAccess == CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS);
  CHECK(cu::kPointerMemoryType == CU_POINTER_ATTRIBUTE_MEMORY_TYPE);
  CHECK(cu::kPointerDevicePointer == CU_POINTER_ATTRIBUTE_DEVICE_POINTER);
  CHECK(cu::kPointerDeviceOrdinal == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
  CHECK(cu::kMemoryTypeDevice == CU_MEMORYTYPE_DEVICE);
  CHECK(cu::kUserObjectNoDestructorSync == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
  CHECK(cu::kGraphUserObjectMove == CU_GRAPH_USER_OBJECT_MOVE);
#if CUDA_VERSION >= 12000
  CHECK(cu::kTensorUint8 == CU_TENSOR_MAP_DATA_TYPE_UINT8);
  CHECK(cu::kTensorUint16 == CU_TENSOR_MAP_DATA_TYPE_UINT16);
  CHECK(cu::kTensorUint32 == CU_TENSOR_MAP_DATA_TYPE_UINT32);
  CHECK(cu::kTensorUint64 == CU_TENSOR_MAP_DATA_TYPE_UINT64);
  CHECK(cu::kTensorInterleaveNone == CU_TENSOR_MAP_INTERLEAVE_NONE);
  CHECK(cu::kTensorSwizzleNone == CU_TENSOR_MAP_SWIZZLE_NONE);
  CHECK(cu::kTensorSwizzle32 == CU_TENSOR_MAP_SWIZZLE_32B);
  CHECK(cu::kTensorSwizzle64 == CU_TENSOR_MAP_SWIZZLE_64B);
  CHECK(cu::kTensorSwizzle128 == CU_TENSOR_MAP_SWIZZLE_128B);
  CHECK(cu::kTensorPromoteL2By128 == CU_TENSOR_MAP_L2_PROMOTION_L2_128B);
  CHECK(cu::kTensorFillZeros == CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
#endif
}

}  // namespace
}  // namespace ptxgen::runtime

#else
#include "tests/skip.hpp"

TEST_CASE("the driver's ABI") { ptxgen::test::skip_program("cuda.h is not installed"); }
#endif
