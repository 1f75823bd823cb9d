// The part of the CUDA driver's ABI that the runtime uses, declared here so that building needs no toolkit.
// A test holds all of it against cuda.h.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

struct CUctx_st;
struct CUfunc_st;
struct CUgraph_st;
struct CUgraphNode_st;
struct CUgreenCtx_st;
struct CUmod_st;
struct CUstream_st;
struct CUuserObject_st;

namespace ptxgen::runtime::cu {

using Result = int;
using Device = int;
using Address = std::uint64_t;
using Context = CUctx_st*;
using Function = CUfunc_st*;
using Graph = CUgraph_st*;
using GraphNode = CUgraphNode_st*;
using GreenContext = CUgreenCtx_st*;
using Module = CUmod_st*;
using Stream = CUstream_st*;
using UserObject = CUuserObject_st*;
using HostFunction = void (*)(void*);

inline constexpr Result kSuccess = 0;
inline constexpr Result kInvalidValue = 1;
inline constexpr Result kOutOfMemory = 2;
inline constexpr Result kNotInitialized = 3;
inline constexpr Result kStubLibrary = 34;
inline constexpr Result kNoDevice = 100;
inline constexpr Result kInvalidDevice = 101;
inline constexpr Result kInvalidContext = 201;
inline constexpr Result kNoBinaryForGpu = 209;
inline constexpr Result kInvalidPtx = 218;
inline constexpr Result kJitCompilerNotFound = 221;
inline constexpr Result kUnsupportedPtxVersion = 222;
inline constexpr Result kJitCompilationDisabled = 223;
inline constexpr Result kSystemDriverMismatch = 803;
inline constexpr Result kStreamCaptureImplicit = 906;

inline constexpr int kDeviceMultiprocessorCount = 16;
inline constexpr int kDeviceCapabilityMajor = 75;
inline constexpr int kDeviceCapabilityMinor = 76;
inline constexpr int kDevicePageableMemoryAccess = 88;
inline constexpr int kDeviceMaxSharedPerBlockOptIn = 97;
inline constexpr int kFunctionMaxDynamicShared = 8;
inline constexpr int kJitErrorLog = 5;
inline constexpr int kJitErrorLogSize = 6;
inline constexpr int kLaunchProgrammaticSerialization = 6;
inline constexpr int kCaptureStatusNone = 0;
inline constexpr int kCaptureStatusActive = 1;
inline constexpr int kCaptureModeRelaxed = 2;
inline constexpr int kPointerMemoryType = 2;
inline constexpr int kPointerDevicePointer = 3;
inline constexpr int kPointerDeviceOrdinal = 9;
inline constexpr unsigned kMemoryTypeDevice = 2;
inline constexpr unsigned kUserObjectNoDestructorSync = 1;
inline constexpr unsigned kGraphUserObjectMove = 1;
inline constexpr int kResourceSm = 1;
inline constexpr int kTensorUint8 = 0;
inline constexpr int kTensorUint16 = 1;
inline constexpr int kTensorUint32 = 2;
inline constexpr int kTensorUint64 = 4;
inline constexpr int kTensorInterleaveNone = 0;
inline constexpr int kTensorSwizzleNone = 0;
inline constexpr int kTensorSwizzle32 = 1;
inline constexpr int kTensorSwizzle64 = 2;
inline constexpr int kTensorSwizzle128 = 3;
inline constexpr int kTensorPromoteL2By128 = 2;
inline constexpr int kTensorFillZeros = 0;

struct alignas(128) TensorMap {
  std::array<std::uint64_t, 16> opaque;
};

struct Resource {
  int type;
  std::array<int, 23> internal;
  unsigned sm_count;
  std::array<int, 11> unused;
};

struct LaunchAttribute {
  int id;
  alignas(8) std::array<int, 16> value;
};

struct LaunchConfig {
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  unsigned shared_bytes;
  Stream stream;
  LaunchAttribute* attributes;
  unsigned attribute_count;
};

}  // namespace ptxgen::runtime::cu

// X(exported name, parameters...); each returns a cu::Result. The names carry their version suffixes, because the
// driver keeps its oldest ABI under the bare ones. All exist from CUDA 11.8.
#define PTXGEN_DRIVER_ENTRY_POINTS(X)                                                                             \
  X(cuInit, unsigned)                                                                                             \
  X(cuDriverGetVersion, int*)                                                                                     \
  X(cuGetErrorName, cu::Result, const char**)                                                                     \
  X(cuGetErrorString, cu::Result, const char**)                                                                   \
  X(cuDeviceGet, cu::Device*, int)                                                                                \
  X(cuDeviceGetAttribute, int*, int, cu::Device)                                                                  \
  X(cuDeviceGetName, char*, int, cu::Device)                                                                      \
  X(cuDevicePrimaryCtxRetain, cu::Context*, cu::Device)                                                           \
  X(cuDevicePrimaryCtxRelease_v2, cu::Device)                                                                     \
  X(cuCtxGetCurrent, cu::Context*)                                                                                \
  X(cuCtxGetDevice, cu::Device*)                                                                                  \
  X(cuCtxPushCurrent_v2, cu::Context)                                                                             \
  X(cuCtxPopCurrent_v2, cu::Context*)                                                                             \
  X(cuStreamGetCtx, cu::Stream, cu::Context*)                                                                     \
  X(cuStreamGetCaptureInfo_v2, cu::Stream, int*, std::uint64_t*, cu::Graph*, const cu::GraphNode**, std::size_t*) \
  X(cuStreamSynchronize, cu::Stream)                                                                              \
  X(cuThreadExchangeStreamCaptureMode, int*)                                                                      \
  X(cuUserObjectCreate, cu::UserObject*, void*, cu::HostFunction, unsigned, unsigned)                             \
  X(cuUserObjectRelease, cu::UserObject, unsigned)                                                                \
  X(cuGraphRetainUserObject, cu::Graph, cu::UserObject, unsigned, unsigned)                                       \
  X(cuPointerGetAttribute, void*, int, cu::Address)                                                               \
  X(cuPointerGetAttributes, unsigned, int*, void**, cu::Address)                                                  \
  X(cuMemAlloc_v2, cu::Address*, std::size_t)                                                                     \
  X(cuMemFree_v2, cu::Address)                                                                                    \
  X(cuMemcpyHtoDAsync_v2, cu::Address, const void*, std::size_t, cu::Stream)                                      \
  X(cuMemcpyDtoHAsync_v2, void*, cu::Address, std::size_t, cu::Stream)                                            \
  X(cuModuleLoadDataEx, cu::Module*, const void*, unsigned, int*, void**)                                         \
  X(cuModuleUnload, cu::Module)                                                                                   \
  X(cuModuleGetFunction, cu::Function*, cu::Module, const char*)                                                  \
  X(cuFuncSetAttribute, cu::Function, int, int)                                                                   \
  X(cuLaunchKernelEx, const cu::LaunchConfig*, cu::Function, void**, void**)

// Entry points that an older driver lacks. They are null there.
#define PTXGEN_OPTIONAL_DRIVER_ENTRY_POINTS(X)                                                                     \
  X(cuCtxGetId, cu::Context, std::uint64_t*)                                                                       \
  X(cuCtxFromGreenCtx, cu::Context*, cu::GreenContext)                                                             \
  X(cuCtxGetDevResource, cu::Context, cu::Resource*, int)                                                          \
  X(cuStreamGetCtx_v2, cu::Stream, cu::Context*, cu::GreenContext*)                                                \
  X(cuTensorMapEncodeTiled, cu::TensorMap*, int, std::uint32_t, void*, const std::uint64_t*, const std::uint64_t*, \
    const std::uint32_t*, const std::uint32_t*, int, int, int, int)
