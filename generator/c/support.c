/* What the kernels of a generated source share. support.cpp copies each paragraph after this one into that source, but
 * a function only if it is called. So a function has no blank line in it, and calls only those above it. */

#include <cuda.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if CUDA_VERSION < 12000
#error "this needs the cuda.h of CUDA 12.0 or later"
#endif

#ifndef PTXGEN_REPORT
#define PTXGEN_REPORT(kernel, message) fprintf(stderr, "ptxgen: kernel '%s': %s\n", kernel, message)
#endif

typedef struct entry_info {
  const char* name;
  int shared_bytes;
} entry_info;

typedef struct code_info {
  int capability; /* 10 * major + minor */
  int exact;      /* later cards cannot run it */
  int driver_version;
  int shared_bytes;
  const char* const* ptx;    /* in pieces, since C99 bounds a string's length; the last is null */
  const entry_info* entries; /* the last has no name */
  const uint64_t* cubin;     /* or null */
  size_t cubin_bytes;
  uint64_t cubin_hash; /* 64-bit FNV-1a */
} code_info;

/* The first failure is kept, and turns all that follows into nothing. */
typedef struct call_state {
  const char* kernel;
  CUresult status;
  CUstream stream;
  int dependent;  /* steps may start before the previous kernel has finished */
  int rehearsing; /* steps are evaluated, but not enqueued */
  unsigned grid[3];
} call_state;

static call_state begin_call(const char* kernel) {
  call_state call;
  memset(&call, 0, sizeof call);
  call.kernel = kernel;
  return call;
}

static int64_t refuse(call_state* call, CUresult status, const char* message) {
  (void)message;
  if (call->status != CUDA_SUCCESS) return 0;
  call->status = status;
  PTXGEN_REPORT(call->kernel, message);
  return 0;
}

static int require(call_state* call, int condition, const char* message) {
  if (!condition) refuse(call, CUDA_ERROR_INVALID_VALUE, message);
  return call->status == CUDA_SUCCESS;
}

static int succeeds(call_state* call, CUresult result, const char* message) {
  if (result != CUDA_SUCCESS) refuse(call, result, message);
  return call->status == CUDA_SUCCESS;
}

/* Drivers before CUDA 12.4 lack this function. It is weak so that the program still loads on them. */
#if CUDA_VERSION >= 12040 && defined(__ELF__)
#pragma weak cuCtxGetDevResource
#endif

/* A green context has only some of its device's multiprocessors. */
static int sm_count_of_context(int of_device, int driver_version) {
#if CUDA_VERSION >= 12040 && defined(__ELF__)
  CUcontext context = NULL;
  CUdevResource resource;
  if (driver_version >= 12040 && cuCtxGetDevResource && cuCtxGetCurrent(&context) == CUDA_SUCCESS &&
      cuCtxGetDevResource(context, &resource, CU_DEV_RESOURCE_TYPE_SM) == CUDA_SUCCESS) {
    return (int)resource.sm.smCount;
  }
#endif
  (void)driver_version;
  return of_device;
}

/* `codes` has the best first. */
static int choose_code(call_state* call, const code_info* codes, int count, int* sm_count, int* driver_version) {
  static const CUdevice_attribute attributes[4] = {
      CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
      CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT};
  int values[4] = {0, 0, 0, 0};
  int needed = 0;
  char message[160];
  CUdevice device = 0;
  if (!succeeds(call, cuCtxGetDevice(&device), "no context is current; call cuInit and cuCtxSetCurrent")) return 0;
  succeeds(call, cuDriverGetVersion(driver_version), "could not query the driver");
  for (int i = 0; i < 4; ++i) {
    succeeds(call, cuDeviceGetAttribute(&values[i], attributes[i], device), "could not query the device");
  }
  *sm_count = sm_count_of_context(values[3], *driver_version);
  const int capability = 10 * values[0] + values[1];
  for (int i = 0; i < count; ++i) {
    if (codes[i].exact ? capability != codes[i].capability : capability < codes[i].capability) continue;
    if (codes[i].shared_bytes > values[2]) continue;
    if (codes[i].driver_version <= *driver_version) return i;
    if (needed == 0 || codes[i].driver_version < needed) needed = codes[i].driver_version;
  }
  if (needed == 0) {
    snprintf(message, sizeof message, "no target fits the device; add one up to sm_%d to the spec", capability);
  } else {
    snprintf(message, sizeof message, "it needs a driver for CUDA %d.%d, but the installed one supports %d.%d",
             needed / 1000, needed % 1000 / 10, *driver_version / 1000, *driver_version % 1000 / 10);
  }
  refuse(call, needed == 0 ? CUDA_ERROR_NO_BINARY_FOR_GPU : CUDA_ERROR_UNSUPPORTED_PTX_VERSION, message);
  return 0;
}

static CUmodule compile_ptx(call_state* call, const char* const* pieces) {
  char jit_log[4096] = "";
  CUjit_option options[2] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  void* values[2] = {jit_log, (void*)(sizeof jit_log - 1)};
  CUmodule loaded = NULL;
  size_t bytes = 0;
  for (int i = 0; pieces[i]; ++i) bytes += strlen(pieces[i]);
  char* const text = (char*)malloc(bytes + 1);
  if (!text) {
    refuse(call, CUDA_ERROR_OUT_OF_MEMORY, "out of host memory");
    return NULL;
  }
  bytes = 0;
  for (int i = 0; pieces[i]; bytes += strlen(pieces[i++])) memcpy(text + bytes, pieces[i], strlen(pieces[i]));
  text[bytes] = '\0';
  const CUresult result = cuModuleLoadDataEx(&loaded, text, 2, options, values);
  free(text);
  if (result == CUDA_ERROR_JIT_COMPILER_NOT_FOUND) {
    refuse(call, result, "install the driver's libnvidia-ptxjitcompiler.so.1 where the loader finds it");
  }
  return succeeds(call, result, jit_log[0] ? jit_log : "could not compile the PTX") ? loaded : NULL;
}

/* Gives null if there is none, if it is damaged, or if the device or its driver cannot run it. A driver that loads
 * lazily may find that out only when it is asked for a function. */
static CUmodule load_cubin(const code_info* code) {
  uint64_t hash = 0xCBF29CE484222325u;
  CUmodule loaded = NULL;
  CUfunction first = NULL;
  for (size_t i = 0; i < code->cubin_bytes; ++i)
    hash = (hash ^ ((const unsigned char*)code->cubin)[i]) * 0x100000001B3u;
  if (!code->cubin || hash != code->cubin_hash) return NULL;
  if (cuModuleLoadDataEx(&loaded, code->cubin, 0, NULL, NULL) != CUDA_SUCCESS) return NULL;
  if (!code->entries[0].name || cuModuleGetFunction(&first, loaded, code->entries[0].name) == CUDA_SUCCESS)
    return loaded;
  cuModuleUnload(loaded);
  return NULL;
}

/* Gives null on failure, and then leaves nothing loaded. */
static CUmodule load_code(call_state* call, const code_info* code, CUfunction* functions) {
  /* Loading would otherwise invalidate a capture. */
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  if (call->status != CUDA_SUCCESS) return NULL;
  if (!succeeds(call, cuThreadExchangeStreamCaptureMode(&mode), "could not query the driver")) return NULL;
  CUmodule loaded = load_cubin(code);
  if (!loaded) loaded = compile_ptx(call, code->ptx);
  for (int i = 0; loaded && code->entries[i].name; ++i) {
    const entry_info* const entry = &code->entries[i];
    CUresult result = cuModuleGetFunction(&functions[i], loaded, entry->name);
    if (result == CUDA_SUCCESS && entry->shared_bytes > 0) {
      result = cuFuncSetAttribute(functions[i], CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, entry->shared_bytes);
    }
    if (succeeds(call, result, "could not load a function")) continue;
    cuModuleUnload(loaded);
    loaded = NULL;
  }
  cuThreadExchangeStreamCaptureMode(&mode);
  return loaded;
}

static CUresult unload_code(CUmodule* loaded) {
  const CUresult result = *loaded ? cuModuleUnload(*loaded) : CUDA_SUCCESS;
  if (result == CUDA_SUCCESS) *loaded = NULL;
  return result;
}

static void choose_stream(call_state* call, CUstream stream, unsigned flags, int has_weights, int graphs_overlap) {
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
  if (!require(call, (flags & ~PTXGEN_CONSTANT_WEIGHTS) == 0, "the flags are unknown")) return;
  call->stream = stream;
  call->dependent = !has_weights || (flags & PTXGEN_CONSTANT_WEIGHTS) != 0;
  if (!call->dependent || graphs_overlap) return;
  succeeds(call, cuStreamIsCapturing(stream, &capture), "could not query the stream");
  call->dependent = capture == CU_STREAM_CAPTURE_STATUS_NONE;
}

typedef struct buffer_info {
  const char* name;
  CUdeviceptr address;
  uint64_t alignment;
  int written;
  int may_be_output; /* the last operand */
  int64_t bytes;     /* 0 for an empty operand, which may be null */
  int64_t below;     /* how many of them lie below the address */
} buffer_info;

static void refuse_buffer(call_state* call, const char* name, const char* fault, const char* detail) {
  char message[160];
  snprintf(message, sizeof message, "%s %s%s", name, fault, detail);
  require(call, 0, message);
}

/* The last is the workspace. */
static void check_buffers(call_state* call, const buffer_info* buffers, int count, size_t workspace_bytes) {
  require(call, (uint64_t)buffers[count - 1].bytes <= workspace_bytes,
          "the workspace is too small; ask the kernel's workspace function at these sizes");
  for (const buffer_info* a = buffers; a < buffers + count; ++a) {
    const uint64_t first = a->address - (uint64_t)a->below, bytes = (uint64_t)a->bytes;
    if (bytes == 0) continue;
    if (a->address == 0) refuse_buffer(call, a->name, "is null", "");
    if (a->address % a->alignment != 0) refuse_buffer(call, a->name, "is misaligned; see the header", "");
    if (bytes > (uint64_t)1 << 46) refuse_buffer(call, a->name, "is above the limit of 2^46 bytes", "");
    if (first > a->address || bytes - 1 > UINT64_MAX - first) {
      refuse_buffer(call, a->name, "runs off the end of the address space", "");
    }
    for (const buffer_info* b = buffers; a->written && b < buffers + count; ++b) {
      const uint64_t other = b->address - (uint64_t)b->below;
      if (b == a || b->bytes == 0) continue;
      if (b->may_be_output && a == buffers + count - 2 && b->address == a->address) continue;
      if (other - first < bytes || first - other < (uint64_t)b->bytes)
        refuse_buffer(call, a->name, "overlaps ", b->name);
    }
  }
}

static int64_t overflow(call_state* call) { return require(call, 0, "these sizes overflow 64 bits"); }

static int64_t add64(call_state* call, int64_t a, int64_t b) {
  return (b > 0 ? a > INT64_MAX - b : a < INT64_MIN - b) ? overflow(call) : a + b;
}

static int64_t sub64(call_state* call, int64_t a, int64_t b) {
  return (b > 0 ? a < INT64_MIN + b : a > INT64_MAX + b) ? overflow(call) : a - b;
}

static int64_t mul64(call_state* call, int64_t a, int64_t b) {
  if (a == 0 || b == 0) return 0;
  if (a > 0) return (b > 0 ? a > INT64_MAX / b : b < INT64_MIN / a) ? overflow(call) : a * b;
  return (b > 0 ? a < INT64_MIN / b : a < INT64_MAX / b) ? overflow(call) : a * b;
}

static int64_t div64(call_state* call, int64_t a, int64_t b) {
  return b == 0 || (b == -1 && a == INT64_MIN) ? overflow(call) : a / b;
}

static int64_t rem64(call_state* call, int64_t a, int64_t b) { return a - div64(call, a, b) * b; }

static int64_t ceil_div64(call_state* call, int64_t a, int64_t b) {
  const int64_t quotient = div64(call, a, b);
  return quotient + (quotient * b != a && (a < 0) == (b < 0));
}

static int64_t min64(int64_t a, int64_t b) { return a < b ? a : b; }

static int64_t max64(int64_t a, int64_t b) { return a > b ? a : b; }

static int64_t at_most(int64_t a, int64_t b) { return a <= b; }

static uint32_t to_u32(call_state* call, int64_t value) {
  require(call, value >= 0 && value <= (int64_t)UINT32_MAX, "at these sizes an argument does not fit 32 bits");
  return (uint32_t)value;
}

static void check_range(call_state* call, const char* name, int64_t value, int64_t least, int64_t most, int64_t step) {
  char message[400];
  if (value >= least && value <= most && value % step == 0) return;
  snprintf(message, sizeof message, "%s = %lld, but it was generated for %lld to %lld in steps of %lld", name,
           (long long)value, (long long)least, (long long)most, (long long)step);
  require(call, 0, message);
}

/* Gives 0 if the step is to be skipped. */
static int set_grid(call_state* call, int64_t x, int64_t y, int64_t z) {
  if (x == 0 || y == 0 || z == 0) return 0;
  call->grid[0] = (unsigned)x;
  call->grid[1] = (unsigned)y;
  call->grid[2] = (unsigned)z;
  return require(call, x > 0 && x <= INT32_MAX && y > 0 && y <= 65535 && z > 0 && z <= 65535,
                 "at these sizes a grid is larger than CUDA allows");
}

/* C99 cannot align a CUtensorMap, so it is placed in twice the room that it needs. */
static void* encode_map(call_state* call, unsigned char room[256], CUtensorMapDataType type, cuuint32_t rank,
                        CUdeviceptr address, const cuuint64_t* shape, const cuuint64_t* strides, const cuuint32_t* box,
                        CUtensorMapSwizzle swizzle) {
  static const cuuint32_t every_element[5] = {1, 1, 1, 1, 1};
  void* const map = room + (128 - (uintptr_t)room % 128);
  if (call->status != CUDA_SUCCESS) return map;
  succeeds(call,
           cuTensorMapEncodeTiled((CUtensorMap*)map, type, rank, (void*)(uintptr_t)address, shape, strides, box,
                                  every_element, CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle,
                                  CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
           "could not encode a tensor map");
  return map;
}

static void enqueue(call_state* call, CUfunction function, unsigned x, unsigned y, unsigned z, unsigned shared_bytes,
                    int may_overlap, void** parameters) {
  CUlaunchAttribute dependent;
  CUlaunchConfig config;
  if (call->status != CUDA_SUCCESS || call->rehearsing) return;
  memset(&dependent, 0, sizeof dependent);
  dependent.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
  dependent.value.programmaticStreamSerializationAllowed = 1;
  memset(&config, 0, sizeof config);
  config.gridDimX = call->grid[0];
  config.gridDimY = call->grid[1];
  config.gridDimZ = call->grid[2];
  config.blockDimX = x;
  config.blockDimY = y;
  config.blockDimZ = z;
  config.sharedMemBytes = shared_bytes;
  config.hStream = call->stream;
  config.attrs = &dependent;
  config.numAttrs = may_overlap && call->dependent;
  succeeds(call, cuLaunchKernelEx(&config, function, parameters, NULL), "the launch failed");
}
