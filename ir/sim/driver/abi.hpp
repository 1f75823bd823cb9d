// The driver API's numbers and layouts, so that building needs no toolkit. A test holds them against cuda.h.
#pragma once

#include <array>
#include <cstdint>

// X(name without CUDA_, number, description)
#define PTXGEN_SIM_RESULTS(X)                                                                   \
  X(SUCCESS, 0, "no error")                                                                     \
  X(ERROR_INVALID_VALUE, 1, "an argument is invalid")                                           \
  X(ERROR_OUT_OF_MEMORY, 2, "out of memory")                                                    \
  X(ERROR_NOT_INITIALIZED, 3, "the driver is not initialised")                                  \
  X(ERROR_NO_DEVICE, 100, "there is no device")                                                 \
  X(ERROR_INVALID_DEVICE, 101, "there is no such device")                                       \
  X(ERROR_INVALID_CONTEXT, 201, "the context is missing or invalid")                            \
  X(ERROR_NO_BINARY_FOR_GPU, 209, "the module is for another device")                           \
  X(ERROR_INVALID_PTX, 218, "the PTX is invalid")                                               \
  X(ERROR_UNSUPPORTED_PTX_VERSION, 222, "the PTX version is too new")                           \
  X(ERROR_INVALID_HANDLE, 400, "a handle is invalid")                                           \
  X(ERROR_ILLEGAL_STATE, 401, "the object is in the wrong state")                               \
  X(ERROR_NOT_FOUND, 500, "there is no such name")                                              \
  X(ERROR_ILLEGAL_ADDRESS, 700, "a kernel accessed an illegal address")                         \
  X(ERROR_MISALIGNED_ADDRESS, 716, "a kernel used a misaligned address")                        \
  X(ERROR_LAUNCH_FAILED, 719, "a kernel failed")                                                \
  X(ERROR_NOT_PERMITTED, 800, "the call is not permitted")                                      \
  X(ERROR_NOT_SUPPORTED, 801, "the simulator does not support this")                            \
  X(ERROR_STREAM_CAPTURE_UNSUPPORTED, 900, "the call is not permitted during a stream capture") \
  X(ERROR_STREAM_CAPTURE_INVALIDATED, 901, "an earlier error invalidated the stream capture")   \
  X(ERROR_STREAM_CAPTURE_IMPLICIT, 906, "the legacy stream would wait for a capturing stream")  \
  X(ERROR_STREAM_CAPTURE_WRONG_THREAD, 908, "another thread began the stream capture")          \
  X(ERROR_INVALID_CLUSTER_SIZE, 912, "the cluster does not fit the entry or the grid")          \
  X(ERROR_UNKNOWN, 999, "the simulator failed")

namespace ptxgen::sim::abi {

enum Result : int {
#define PTXGEN_ENUMERATOR(name, number, description) name = (number),
  PTXGEN_SIM_RESULTS(PTXGEN_ENUMERATOR)
#undef PTXGEN_ENUMERATOR
};

using Address = std::uint64_t;

inline constexpr int kDriverVersion = 13000;
inline constexpr int kNewestPtxVersion = 90;

enum class DeviceAttribute : int {
  MaxThreadsPerBlock = 1,
  MaxGridX = 5,
  MaxGridY = 6,
  MaxGridZ = 7,
  MaxSharedPerBlock = 8,
  WarpSize = 10,
  SmCount = 16,
  UnifiedAddressing = 41,
  CapabilityMajor = 75,
  CapabilityMinor = 76,
  MaxSharedPerSm = 81,
  PageableMemoryAccess = 88,
  MaxSharedPerBlockOptIn = 97,
};

enum class FunctionAttribute : int { MaxThreadsPerBlock = 0, StaticShared = 1, MaxDynamicShared = 8, Carveout = 9 };

enum class PointerAttribute : int {
  Context = 1,
  MemoryType = 2,
  DevicePointer = 3,
  IsManaged = 8,
  DeviceOrdinal = 9,
  RangeStart = 11,
  RangeSize = 12,
};

enum class CaptureMode : int { Global = 0, ThreadLocal = 1, Relaxed = 2 };
enum class CaptureStatus : int { None = 0, Active = 1, Invalidated = 2 };

inline constexpr unsigned kMemoryTypeDevice = 2;
inline constexpr int kJitErrorLog = 5, kJitErrorLogSize = 6;
inline constexpr int kLaunchAttributeIgnored = 0, kLaunchAttributeCluster = 4, kLaunchAttributeProgrammatic = 6;
inline constexpr std::uintptr_t kLegacyStream = 1, kLastBuiltInStream = 2;
inline constexpr unsigned kStreamNonBlocking = 1;
inline constexpr int kResourceSm = 1;
inline constexpr unsigned kGreenDefaultStream = 1;
inline constexpr unsigned kEventBlockingSync = 1, kEventDisableTiming = 2;
inline constexpr unsigned kHostAllocPortable = 1, kHostAllocWriteCombined = 4;
inline constexpr unsigned kUserObjectNoDestructorSync = 1, kUserObjectMove = 1;
inline constexpr std::uint64_t kInstantiateAutoFree = 1;

/// By a tensor's type, as far as a copy leaves its bits alone.
inline constexpr std::array<std::uint64_t, 10> kTensorElementBytes{1, 2, 4, 4, 8, 8, 2, 4, 8, 2};
/// The last of each of a tensor map's choices on sm_90.
inline constexpr int kLastTensorType = 12, kLastInterleave = 2, kLastSwizzle = 3, kLastL2Promotion = 3, kLastFill = 1;

using EdgeData = std::array<std::uint8_t, 8>;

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
  void* stream;
  const LaunchAttribute* attributes;
  unsigned attribute_count;
};

}  // namespace ptxgen::sim::abi
