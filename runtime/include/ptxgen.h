/* The ptxgen runtime: opens a generated bundle and launches its kernels through the CUDA driver.
 *
 * - Operands and launch variables are bound by their index in the manifest.
 * - The runtime borrows the caller's streams, contexts and buffers. A call works in the context of its stream; for the
 *   default streams that is the calling thread's current context.
 * - Any thread may use any handle, also several at once, until it is closed. Close handles only once the launches and
 *   graphs that use them are finished with, outside stream capture, and before their context is destroyed.
 * - A struct that opens with `struct_size` may gain fields at its end. Zero it, and set `struct_size` to its sizeof. */
#ifndef PTXGEN_H
#define PTXGEN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Below 100 the caller's input is at fault; from 100, the device or the system. Later releases may add values. */
typedef int32_t ptxgen_status;
enum {
  PTXGEN_OK = 0,
  PTXGEN_INVALID_ARGUMENT = 1, /* such as a size out of range, or a short, misaligned or overlapping buffer */
  PTXGEN_NOT_FOUND = 2,        /* no such bundle, kernel or view */
  PTXGEN_BAD_BUNDLE = 3,       /* truncated, stale, edited, or written for a newer runtime */
  PTXGEN_BAD_WEIGHTS = 4,      /* refused by admission */
  PTXGEN_WRONG_CONTEXT = 5,    /* there is none, or a bank belongs to another */
  PTXGEN_CAPTURING = 6,        /* the call would break a stream capture, which stays valid */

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

typedef struct ptxgen_bundle ptxgen_bundle;
typedef struct ptxgen_kernel ptxgen_kernel; /* lives as long as its bundle, as do the strings that describe it */
typedef struct ptxgen_bank ptxgen_bank;
typedef struct CUstream_st* ptxgen_stream; /* the same type as CUstream and cudaStream_t */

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

ptxgen_status ptxgen_bundle_find(ptxgen_bundle* bundle, const char* name, ptxgen_kernel** kernel);

/* Describing a kernel. These need no GPU. `values` holds one value for each launch variable. */

typedef struct ptxgen_kernel_info {
  size_t struct_size;
  const char* name;
  size_t operand_count;
  size_t variable_count;
} ptxgen_kernel_info;

enum { PTXGEN_ROLE_INPUT = 0, PTXGEN_ROLE_WEIGHT = 1, PTXGEN_ROLE_OUTPUT = 2 };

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

ptxgen_status ptxgen_kernel_describe(const ptxgen_kernel* kernel, ptxgen_kernel_info* info);
ptxgen_status ptxgen_kernel_operand(const ptxgen_kernel* kernel, size_t index, ptxgen_operand_info* info);
ptxgen_status ptxgen_kernel_variable(const ptxgen_kernel* kernel, size_t index, ptxgen_variable_info* info);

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

typedef struct ptxgen_weights {
  size_t struct_size;
  const ptxgen_host_buffer* operands; /* one for each of the kernel's operands; only the weights' are read */
  size_t operand_count;
  const int64_t* values; /* one for each launch variable; only those that size the weights are read */
  size_t value_count;
} ptxgen_weights;

/* Admission alone, for callers who keep weights in their own device memory. It needs no GPU. */
ptxgen_status ptxgen_weights_check(const ptxgen_kernel* kernel, const ptxgen_weights* weights);

/* Checks the weights, uploads them through `stream` and waits for it. The bank serves every kernel with the same weight
 * geometry in that context, from any bundle. */
ptxgen_status ptxgen_weights_admit(const ptxgen_kernel* kernel, const ptxgen_weights* weights, ptxgen_stream stream,
                                   ptxgen_bank** bank);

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
} ptxgen_launch;

/* Compiles and loads the kernel into the stream's context, once. After it, a launch there at any sizes allocates no
 * device memory, loads nothing and never waits, so it can be captured into a graph. */
ptxgen_status ptxgen_kernel_prepare(ptxgen_kernel* kernel, ptxgen_stream stream);

/* Checks the arguments and enqueues the kernel, preparing it first if need be. */
ptxgen_status ptxgen_kernel_launch(ptxgen_kernel* kernel, const ptxgen_launch* launch, ptxgen_stream stream);

#ifdef __cplusplus
}
#endif

#endif
