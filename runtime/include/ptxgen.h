/* The ptxgen runtime: opens a generated bundle and launches its kernels through the CUDA driver.
 *
 * - Operands, launch variables and scalars are bound by their index in the manifest.
 * - The runtime borrows the caller's streams, contexts and buffers. A call works in the context of its stream; for the
 *   default streams that is the calling thread's current context. Null is the legacy stream, however the caller was
 *   compiled; the per-thread one is CU_STREAM_PER_THREAD.
 * - Any thread may use any handle, also several at once, until it is closed. Close a handle once the launches that use
 *   it have finished, and before their context is destroyed. A CUDA graph keeps what it needs alive by itself.
 * - A struct that opens with `struct_size` may gain fields at its end. Zero it, and set `struct_size` to its sizeof. */
#ifndef PTXGEN_H
#define PTXGEN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct ptxgen_bundle ptxgen_bundle;
typedef struct ptxgen_kernel ptxgen_kernel; /* lives as long as its bundle, as do the strings that describe it */
typedef struct ptxgen_bank ptxgen_bank;
typedef struct CUstream_st* ptxgen_stream; /* the same type as CUstream and cudaStream_t */

#pragma GCC visibility push(default)

/* Below 100 the caller's input is at fault; from 100, the device or the system. Later releases may add values. */
typedef int32_t ptxgen_status;
enum {
  PTXGEN_OK = 0,
  PTXGEN_INVALID_ARGUMENT = 1, /* such as a size out of range, or a short, misaligned or overlapping buffer */
  PTXGEN_NOT_FOUND = 2,        /* no such bundle, kernel or view */
  PTXGEN_BAD_BUNDLE = 3,       /* truncated, stale, edited, or written for a newer runtime */
  PTXGEN_BAD_WEIGHTS = 4,      /* refused by admission */
  PTXGEN_WRONG_CONTEXT = 5,    /* there is none, or it cannot reach a bank or a buffer */
  PTXGEN_CAPTURING = 6,        /* the call would break a stream capture, which stays valid */
  PTXGEN_BAD_SPEC = 7,         /* refused by ptxgen_compile */

  PTXGEN_NO_DRIVER = 100,
  PTXGEN_NO_DEVICE = 101,
  PTXGEN_DRIVER_TOO_OLD = 102,
  PTXGEN_NO_TARGET = 103, /* the device can run none of the kernel's targets */
  PTXGEN_JIT_FAILED = 104,
  PTXGEN_OUT_OF_MEMORY = 105,
  PTXGEN_DRIVER_FAILED = 106,
  PTXGEN_SYSTEM_FAILED = 107
};

/* The cause and the remedy of this thread's last failure. Never null; valid until the thread's next call. */
const char* ptxgen_last_error(void);

/* What this release and a device can do. The strings live as long as the process. */

/* Of the library, as in "0.1.0". */
const char* ptxgen_version(void);

typedef struct ptxgen_format_info {
  size_t struct_size;
  const char* name;   /* as a spec's "weight": "q4_k" */
  int64_t n_multiple; /* what n and k must be multiples of, whatever the other keys */
  int64_t k_multiple;
} ptxgen_format_info;

/* The weight formats. These need no GPU. Another release may give a format another index. */
ptxgen_status ptxgen_format_count(size_t* count);
ptxgen_status ptxgen_format_describe(size_t index, ptxgen_format_info* info);

/* Opens this library, such as the simulator, in place of libcuda.so.1. It must precede every call that needs a GPU. */
ptxgen_status ptxgen_use_driver(const char* path);

/* The newest target that the stream's device and its driver can run, as a spec's "targets" names it: "sm_90a". */
ptxgen_status ptxgen_best_target(ptxgen_stream stream, const char** target);

/* Bundles. These need no GPU. */

typedef struct ptxgen_file {
  const char* path; /* relative to the bundle's folder: "manifest.json", "sm_80/up.ptx" */
  const void* data;
  size_t bytes; /* without any terminator */
} ptxgen_file;

/* Both copy and verify the whole bundle, so its source may change or go afterwards. */
ptxgen_status ptxgen_bundle_open(const char* folder, ptxgen_bundle** bundle);
ptxgen_status ptxgen_bundle_open_memory(const ptxgen_file* files, size_t file_count, ptxgen_bundle** bundle);

/* Accepts null. */
void ptxgen_bundle_close(ptxgen_bundle* bundle);

/* What ptxgen_bundle_open_memory needs to open it again. The files live as long as the bundle. */
ptxgen_status ptxgen_bundle_files(const ptxgen_bundle* bundle, const ptxgen_file** files, size_t* file_count);

/* Finding a kernel. These need no GPU. */

ptxgen_status ptxgen_bundle_find(ptxgen_bundle* bundle, const char* name, ptxgen_kernel** kernel);

/* The kernels whose "tensors" name this tensor of the model, in the manifest's order. There is one, unless ranks have
 * unequal shares of it or the spec gives it more. This writes at most `capacity`, and gives their number in `count`. */
ptxgen_status ptxgen_bundle_find_tensor(ptxgen_bundle* bundle, const char* tensor, ptxgen_kernel** kernels,
                                        size_t capacity, size_t* count);

/* In the manifest's order. */
ptxgen_status ptxgen_bundle_kernel_count(const ptxgen_bundle* bundle, size_t* count);
ptxgen_status ptxgen_bundle_kernel(ptxgen_bundle* bundle, size_t index, ptxgen_kernel** kernel);

/* The fields are a spec's keys, with names as a manifest spells them: "q4_k", "bf16". From `output` on, zero or null
 * means the spec's default. */
typedef struct ptxgen_linear_shape {
  size_t struct_size;
  const char* weight;
  int64_t m;
  int64_t n;
  int64_t k;
  const char* input;
  const char* output;
  int64_t block[2];
  const char* scale;
  int64_t x_stride;
  int64_t y_stride;
  int64_t align; /* what the caller's pointers are aligned to; a kernel that asks for less serves too */
  int64_t experts;
  int64_t top_k;
  int64_t input_per_expert; /* true unless 0 */
  int64_t groups;
  int64_t bias;           /* true unless 0 */
  int64_t group;          /* k for "row" */
  int64_t zeros;          /* true unless 0, as are the next three */
  int64_t no_zero_offset; /* stands for "zero_offset": 0 */
  int64_t tensor_scale;
  int64_t tensor_scale_divides;
  const char* activation;
  const char* gate;
  double limit; /* rounded to a float, as a spec's is; so are gate_alpha and epsilon */
  double gate_alpha;
  const char* gate_layout;
  const char* norm;
  double epsilon;
  const char* precision;
  int64_t combine; /* true unless 0, as is the next */
  int64_t residual;
} ptxgen_linear_shape;

typedef struct ptxgen_linear_match {
  size_t struct_size;
  ptxgen_kernel* kernel;
  int64_t values[8]; /* its launch variables at that shape */
  size_t value_count;
} ptxgen_linear_match;

/* Prefers an exact kernel to a ranged one. If there is neither, the message holds the spec entry to add. */
ptxgen_status ptxgen_bundle_find_linear(ptxgen_bundle* bundle, const ptxgen_linear_shape* shape,
                                        ptxgen_linear_match* match);

/* Describing a kernel. These need no GPU. `values` holds one value for each launch variable. */

typedef struct ptxgen_kernel_info {
  size_t struct_size;
  const char* name;
  size_t operand_count;
  size_t variable_count;
  size_t scalar_count;
} ptxgen_kernel_info;

enum { PTXGEN_ROLE_INPUT = 0, PTXGEN_ROLE_WEIGHT = 1, PTXGEN_ROLE_OUTPUT = 2, PTXGEN_ROLE_IN_OUT = 3 };

typedef struct ptxgen_operand_info {
  size_t struct_size;
  const char* name;
  const char* element; /* as in the manifest: "bf16", "q4_k" */
  int64_t role;        /* PTXGEN_ROLE_* */
  uint64_t alignment;  /* in bytes */
} ptxgen_operand_info;

typedef struct ptxgen_variable_info {
  size_t struct_size;
  const char* name;
  int64_t min;
  int64_t max;
  int64_t multiple_of;
} ptxgen_variable_info;

/* A number that is given at launch and sizes nothing, such as the "alpha" of a linear with fp8 weights. */
typedef struct ptxgen_scalar_info {
  size_t struct_size;
  const char* name;
  const char* element; /* "f32" or "f64": what the kernel computes with */
} ptxgen_scalar_info;

ptxgen_status ptxgen_kernel_describe(const ptxgen_kernel* kernel, ptxgen_kernel_info* info);
ptxgen_status ptxgen_kernel_operand(const ptxgen_kernel* kernel, size_t index, ptxgen_operand_info* info);
ptxgen_status ptxgen_kernel_variable(const ptxgen_kernel* kernel, size_t index, ptxgen_variable_info* info);
ptxgen_status ptxgen_kernel_scalar(const ptxgen_kernel* kernel, size_t index, ptxgen_scalar_info* info);

/* Gives the operand's number of axes in `rank`, and at most `capacity` of its extents and of its strides, in values.
 * Either array may be null. */
ptxgen_status ptxgen_kernel_operand_shape(const ptxgen_kernel* kernel, size_t index, const int64_t* values,
                                          size_t value_count, int64_t* shape, int64_t* strides, size_t capacity,
                                          size_t* rank);

/* From the operand's lowest addressed byte to its highest. */
ptxgen_status ptxgen_kernel_operand_bytes(const ptxgen_kernel* kernel, size_t index, const int64_t* values,
                                          size_t value_count, uint64_t* bytes);

/* Enough on any device. It need not grow with the sizes, so ask for each that will be launched. */
ptxgen_status ptxgen_kernel_workspace_bytes(const ptxgen_kernel* kernel, const int64_t* values, size_t value_count,
                                            uint64_t* bytes);

/* If the output only permutes the input or takes its diagonal, the input's memory already is the output, and a launch
 * can be skipped. This gives the strides for that, in elements from the input's pointer, and in `rank` their number:
 * one for each axis of the output. It writes at most `capacity`. Any other kernel gives PTXGEN_NOT_FOUND. */
ptxgen_status ptxgen_kernel_view(const ptxgen_kernel* kernel, const int64_t* values, size_t value_count,
                                 int64_t* strides, size_t capacity, size_t* rank);

/* Weights. */

typedef struct ptxgen_host_buffer {
  const void* data;
  size_t bytes;
} ptxgen_host_buffer;

/* Device memory for a bank, which nothing else may then write. Both functions run in the bank's context, if it lives.
 * `release` is called once neither a handle nor a graph holds the bank, so `user` must last until then. That may be
 * in any thread's call that closes, loads, admits or collects, so hold no lock across those that `release` takes. */
typedef struct ptxgen_allocator {
  size_t struct_size;
  void* user;
  uint64_t (*allocate)(void* user, uint64_t bytes, uint64_t alignment); /* a CUdeviceptr, or 0 if there is no room */
  void (*release)(void* user, uint64_t address, uint64_t bytes);
} ptxgen_allocator;

typedef struct ptxgen_weights {
  size_t struct_size;
  const ptxgen_host_buffer* operands; /* one for each of the kernel's operands; only the weights' are read */
  size_t operand_count;
  const int64_t* values; /* one for each launch variable; only those that size the weights are read */
  size_t value_count;
  const ptxgen_allocator* allocator; /* copied; null for cuMemAlloc */
} ptxgen_weights;

/* Admission alone, for callers who keep weights in their own device memory. It needs no GPU. */
ptxgen_status ptxgen_weights_check(const ptxgen_kernel* kernel, const ptxgen_weights* weights);

/* The same, and gives the fingerprint that a bank of them has. */
ptxgen_status ptxgen_weights_fingerprint(const ptxgen_kernel* kernel, const ptxgen_weights* weights,
                                         uint64_t* fingerprint);

/* The check for `weights` that hold one expert or group alone. */
ptxgen_status ptxgen_weights_check_expert(const ptxgen_kernel* kernel, const ptxgen_weights* weights, size_t expert);

/* Checks the weights, uploads them through `stream` and waits for it. The bank serves every kernel with the same weight
 * geometry in that context, from any bundle. */
ptxgen_status ptxgen_weights_admit(const ptxgen_kernel* kernel, const ptxgen_weights* weights, ptxgen_stream stream,
                                   ptxgen_bank** bank);

/* Admission expert by expert, or group by group, so that the host never holds a whole stack. Begin a bank in the
 * stream's context; admit each expert once, in any order and from any threads; then seal it. Only a sealed bank can be
 * launched with, and it equals one that was admitted whole. A call that fails leaves the bank as it was.
 *
 * `operands` has an entry for each operand of the kernel that began the bank, and the weights' hold one expert. They
 * are checked, uploaded through `stream` and waited for. `allocator` is as in ptxgen_weights. */
ptxgen_status ptxgen_bank_begin(const ptxgen_kernel* kernel, const int64_t* values, size_t value_count,
                                const ptxgen_allocator* allocator, ptxgen_stream stream, ptxgen_bank** bank);
ptxgen_status ptxgen_bank_admit_expert(ptxgen_bank* bank, size_t expert, const ptxgen_host_buffer* operands,
                                       size_t operand_count, ptxgen_stream stream);
ptxgen_status ptxgen_bank_seal(ptxgen_bank* bank);

typedef struct ptxgen_bank_info {
  size_t struct_size;
  const char* geometry; /* for people, as in "q4_k [512, 4096]"; it lives as long as the handle */
  uint64_t bytes;
  uint64_t fingerprint; /* a hash of the bytes for diagnostics, the same on every host; 0 until sealed */
} ptxgen_bank_info;

ptxgen_status ptxgen_bank_describe(const ptxgen_bank* bank, ptxgen_bank_info* info);

/* Accepts null. */
void ptxgen_bank_close(ptxgen_bank* bank);

/* Launching. */

typedef struct ptxgen_device_buffer {
  uint64_t address; /* a CUdeviceptr to element [0, ..., 0] */
  uint64_t bytes;   /* the room there is, counted from the operand's lowest addressed byte */
} ptxgen_device_buffer;

/* A promise that no work in flight writes the weights, which lets the kernel start reading them before the previous one
 * has finished. A bank implies it. */
enum { PTXGEN_LAUNCH_CONSTANT_WEIGHTS = 1 };

typedef struct ptxgen_launch {
  size_t struct_size;
  const ptxgen_device_buffer* operands; /* one for each of the kernel's operands; with a bank, zero the weights' */
  size_t operand_count;
  const int64_t* values; /* one for each launch variable */
  size_t value_count;
  const ptxgen_bank* bank;        /* or null */
  ptxgen_device_buffer workspace; /* scratch, aligned to 16 bytes; launches on one stream may share it */
  uint64_t flags;                 /* PTXGEN_LAUNCH_* */
  const float* scalars;           /* one for each of the kernel's scalars; read during the call */
  size_t scalar_count;
  const double* double_scalars; /* in place of `scalars`, for all the precision of an "f64" one */
} ptxgen_launch;

/* Compiles and loads the kernel into the stream's context, once. After it, a launch there at any sizes allocates no
 * device memory, loads nothing and never waits, so it can be captured into a graph. */
ptxgen_status ptxgen_kernel_prepare(ptxgen_kernel* kernel, ptxgen_stream stream);

/* The same for every kernel of the bundle. It is faster than a call for each, since all compile at once. */
ptxgen_status ptxgen_bundle_prepare(ptxgen_bundle* bundle, ptxgen_stream stream);

/* The same, but of a kernel with the launch variable m, only what launches with one of these values need. */
ptxgen_status ptxgen_bundle_prepare_rows(ptxgen_bundle* bundle, const int64_t* rows, size_t row_count,
                                         ptxgen_stream stream);

/* Checks the arguments and enqueues the kernel, preparing it first if need be. */
ptxgen_status ptxgen_kernel_launch(ptxgen_kernel* kernel, const ptxgen_launch* launch, ptxgen_stream stream);

/* Frees the modules and banks that only graphs, now destroyed, still held. Closing, loading and admitting do so too. */
void ptxgen_collect(void);

/* The plan cache and the counters, which the whole process shares. A plan is a kernel evaluated at given sizes. */

/* The most host memory that plans may take, 16 MiB at first; the least recently used go first. 0 turns the cache off,
 * as PTXGEN_PLAN_CACHE=0 in the environment does whatever is set here. */
void ptxgen_plan_cache_set_limit(uint64_t bytes);

typedef struct ptxgen_counters {
  size_t struct_size;
  uint64_t plan_builds;
  uint64_t plan_build_nanoseconds;
  uint64_t plan_hits;
  uint64_t plan_evictions;
  uint64_t launches; /* calls that succeeded, whatever their number of steps; a graph's replays are not seen */
  uint64_t captures; /* those of them that were recorded into a graph */
  /* The present state, which a reset leaves alone. */
  uint64_t cached_plans;
  uint64_t cached_bytes;
  size_t route_count;
} ptxgen_counters;

typedef struct ptxgen_route_counter {
  size_t struct_size;
  const char* route; /* as in the manifest: "skinny"; it lives as long as the process */
  uint64_t launches;
} ptxgen_route_counter;

ptxgen_status ptxgen_counters_read(ptxgen_counters* counters);
ptxgen_status ptxgen_counters_route(size_t index, ptxgen_route_counter* counter);
void ptxgen_counters_reset(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
