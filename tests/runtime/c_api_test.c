/* The public API as a C program meets it. The program is linked to the simulator's libcuda.so.1, which is therefore the
 * one that the runtime opens. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ptxgen.h"

int cuInit(unsigned flags);
int cuDevicePrimaryCtxRetain(void** context, int device);
int cuCtxCreate_v2(void** context, unsigned flags, int device);
int cuCtxSetCurrent(void* context);
int cuStreamCreate(ptxgen_stream* stream, unsigned flags);
int cuStreamSynchronize(ptxgen_stream stream);
int cuMemAlloc_v2(uint64_t* address, size_t bytes);
int cuMemcpyHtoD_v2(uint64_t address, const void* data, size_t bytes);
int cuMemcpyDtoH_v2(void* data, uint64_t address, size_t bytes);

#define FIXTURE "tests/runtime/fixtures/gather"
#define EXPECT(condition) expect(condition, #condition, __LINE__)
#define EXPECT_OK(call) EXPECT((call) == 0)
#define EXPECT_ERROR(status, words, call) EXPECT((call) == (status) && strstr(ptxgen_last_error(), words) != NULL)

enum { kX, kW, kScales, kY, kOperands };
enum { kRows = 8, kColumns = 16, kThreads = 8 };

static const int64_t kValues[] = {kRows, kColumns};
static const uint8_t kCodes[2 * kColumns] = {1, 2, 3, 4, 5, 6, 7, 8};
static const uint8_t kScale = 100;

static void expect(int holds, const char* text, int line) {
  if (holds) return;
  fprintf(stderr, "line %d: expected %s\nlast error: %s\n", line, text, ptxgen_last_error());
  exit(1);
}

static ptxgen_device_buffer upload(const void* data, size_t bytes) {
  ptxgen_device_buffer buffer = {0, bytes};
  EXPECT_OK(cuMemAlloc_v2(&buffer.address, bytes));
  if (data) EXPECT_OK(cuMemcpyHtoD_v2(buffer.address, data, bytes));
  return buffer;
}

static ptxgen_bundle* open_from_memory(void) {
  static const char* const paths[] = {"manifest.json", "sm_75/gather.ptx", "sm_90/gather.ptx"};
  static char texts[3][16384];
  ptxgen_file files[3];
  for (int i = 0; i < 3; ++i) {
    char path[128];
    snprintf(path, sizeof path, FIXTURE "/%s", paths[i]);
    FILE* file = fopen(path, "rb");
    EXPECT(file != NULL);
    files[i] = (ptxgen_file){paths[i], texts[i], fread(texts[i], 1, sizeof texts[i], file)};
    fclose(file);
  }
  ptxgen_bundle* bundle = NULL;
  EXPECT_ERROR(PTXGEN_BAD_BUNDLE, "sm_90/gather.ptx is missing", ptxgen_bundle_open_memory(files, 2, &bundle));
  EXPECT_OK(ptxgen_bundle_open_memory(files, 3, &bundle));
  memset(texts, 0, sizeof texts);
  return bundle;
}

static void test_describing(const ptxgen_kernel* kernel) {
  ptxgen_kernel_info info = {sizeof info};
  EXPECT_OK(ptxgen_kernel_describe(kernel, &info));
  EXPECT(strcmp(info.name, "gather") == 0 && info.operand_count == kOperands && info.variable_count == 2);

  ptxgen_operand_info operand = {sizeof operand};
  EXPECT_OK(ptxgen_kernel_operand(kernel, kW, &operand));
  EXPECT(strcmp(operand.name, "w") == 0 && strcmp(operand.element, "e4m3") == 0);
  EXPECT(operand.role == PTXGEN_ROLE_WEIGHT && operand.alignment == 16);
  EXPECT_ERROR(PTXGEN_INVALID_ARGUMENT, "no operand 4", ptxgen_kernel_operand(kernel, kOperands, &operand));

  struct {
    ptxgen_variable_info known;
    uint64_t newer;
  } variable = {{sizeof variable}, 7};
  EXPECT_OK(ptxgen_kernel_variable(kernel, 1, &variable.known));
  EXPECT(strcmp(variable.known.name, "k") == 0 && variable.known.min == 16 && variable.known.max == 64);
  EXPECT(variable.known.multiple_of == 16 && variable.known.struct_size == sizeof variable && variable.newer == 0);
  variable.known.struct_size = offsetof(ptxgen_variable_info, max);
  variable.known.max = -1;
  EXPECT_OK(ptxgen_kernel_variable(kernel, 0, &variable.known));
  EXPECT(strcmp(variable.known.name, "m") == 0 && variable.known.min == 0 && variable.known.max == -1);
  variable.known.struct_size = sizeof variable.known - 1;
  EXPECT_ERROR(PTXGEN_INVALID_ARGUMENT, "struct_size", ptxgen_kernel_variable(kernel, 1, &variable.known));
  variable.known.struct_size = sizeof(void*);
  EXPECT_ERROR(PTXGEN_INVALID_ARGUMENT, "struct_size", ptxgen_kernel_variable(kernel, 1, &variable.known));
  variable.known.struct_size = 0;
  EXPECT_ERROR(PTXGEN_INVALID_ARGUMENT, "struct_size", ptxgen_kernel_variable(kernel, 1, &variable.known));

  uint64_t bytes = 0;
  EXPECT(ptxgen_kernel_operand_bytes(kernel, kY, kValues, 2, &bytes) == PTXGEN_OK && bytes == 32);
  EXPECT(ptxgen_kernel_workspace_bytes(kernel, kValues, 2, &bytes) == PTXGEN_OK && bytes == 48);
  EXPECT_ERROR(PTXGEN_INVALID_ARGUMENT, "but 1 value", ptxgen_kernel_workspace_bytes(kernel, kValues, 1, &bytes));
  EXPECT_ERROR(PTXGEN_INVALID_ARGUMENT, "'values' is null", ptxgen_kernel_workspace_bytes(kernel, NULL, 2, &bytes));
  EXPECT_ERROR(PTXGEN_INVALID_ARGUMENT, "'kernel' is null", ptxgen_kernel_describe(NULL, &info));
}

typedef struct Job {
  ptxgen_kernel* kernel;
  ptxgen_stream stream;
  ptxgen_device_buffer operands[kOperands];
  ptxgen_launch launch;
} Job;

/* Makes a stream and buffers in the current context. */
static void set_up(Job* job, ptxgen_kernel* kernel, const ptxgen_bank* bank) {
  static const uint32_t x[kRows] = {10, 20, 30, 40, 50, 60, 70, 80};
  *job = (Job){kernel};
  EXPECT_OK(cuStreamCreate(&job->stream, 0));
  job->operands[kX] = upload(x, sizeof x);
  job->operands[kY] = upload(NULL, sizeof x);
  if (!bank) {
    job->operands[kW] = upload(kCodes, sizeof kCodes);
    job->operands[kScales] = upload(&kScale, 1);
  }
  job->launch = (ptxgen_launch){sizeof job->launch, job->operands, kOperands, kValues, 2, bank, upload(NULL, 48)};
}

static void* run(void* argument) {
  const Job* job = argument;
  EXPECT_OK(ptxgen_kernel_launch(job->kernel, &job->launch, job->stream));
  return NULL;
}

static void expect_results(const Job* job) {
  uint32_t y[kRows];
  EXPECT_OK(cuStreamSynchronize(job->stream));
  EXPECT_OK(cuMemcpyDtoH_v2(y, job->operands[kY].address, sizeof y));
  for (uint32_t i = 0; i < kRows; ++i) EXPECT(y[i] == 11 * (i + 1) + kScale + kRows / 2);
}

/* The threads have no context of their own, and race to be the one that loads the kernel. */
static void test_threads(ptxgen_kernel* kernel, const ptxgen_bank* bank) {
  Job jobs[kThreads];
  pthread_t threads[kThreads];
  for (int i = 0; i < kThreads; ++i) set_up(&jobs[i], kernel, bank);
  for (int i = 0; i < kThreads; ++i) EXPECT_OK(pthread_create(&threads[i], NULL, run, &jobs[i]));
  for (int i = 0; i < kThreads; ++i) EXPECT_OK(pthread_join(threads[i], NULL));
  for (int i = 0; i < kThreads; ++i) expect_results(&jobs[i]);
}

static void test_second_context(ptxgen_kernel* kernel, const ptxgen_bank* bank_of_the_first) {
  void* context = NULL;
  EXPECT_OK(cuCtxCreate_v2(&context, 0, 0));
  EXPECT_OK(ptxgen_kernel_prepare(kernel, NULL));
  Job job;
  set_up(&job, kernel, bank_of_the_first);
  EXPECT_ERROR(PTXGEN_WRONG_CONTEXT, "another context", ptxgen_kernel_launch(kernel, &job.launch, job.stream));

  set_up(&job, kernel, NULL);
  struct {
    ptxgen_launch known;
    uint64_t newer;
  } launch = {job.launch, 1};
  launch.known.struct_size = sizeof launch;
  EXPECT_ERROR(PTXGEN_INVALID_ARGUMENT, "sets fields", ptxgen_kernel_launch(kernel, &launch.known, job.stream));
  launch.newer = 0;
  launch.known.flags = 2;
  launch.known.struct_size = offsetof(ptxgen_launch, flags);
  EXPECT_OK(ptxgen_kernel_launch(kernel, &launch.known, job.stream));
  launch.known.struct_size = sizeof launch;
  EXPECT_ERROR(PTXGEN_INVALID_ARGUMENT, "sets flags", ptxgen_kernel_launch(kernel, &launch.known, job.stream));
  launch.known.flags = PTXGEN_LAUNCH_CONSTANT_WEIGHTS;
  EXPECT_OK(ptxgen_kernel_launch(kernel, &launch.known, job.stream));
  expect_results(&job);
}

int main(void) {
  EXPECT(strcmp(ptxgen_last_error(), "") == 0);
  ptxgen_bundle* bundle = NULL;
  ptxgen_kernel* kernel = NULL;
  EXPECT_ERROR(PTXGEN_NOT_FOUND, "manifest.json", ptxgen_bundle_open(FIXTURE "/sm_75", &bundle));
  EXPECT_OK(ptxgen_bundle_open(FIXTURE, &bundle));
  EXPECT_ERROR(PTXGEN_NOT_FOUND, "it has gather", ptxgen_bundle_find(bundle, "scatter", &kernel));
  EXPECT_OK(ptxgen_bundle_find(bundle, "gather", &kernel));
  test_describing(kernel);

  ptxgen_host_buffer planes[kOperands] = {[kW] = {kCodes, sizeof kCodes}};
  const ptxgen_weights weights = {sizeof weights, planes, kOperands, kValues, 2};
  EXPECT_ERROR(PTXGEN_BAD_WEIGHTS, "scales has 0 bytes", ptxgen_weights_check(kernel, &weights));
  planes[kScales] = (ptxgen_host_buffer){&kScale, 1};
  EXPECT_OK(ptxgen_weights_check(kernel, &weights));

  ptxgen_bank* bank = NULL;
  void* context = NULL;
  EXPECT_ERROR(PTXGEN_WRONG_CONTEXT, "current", ptxgen_weights_admit(kernel, &weights, NULL, &bank));
  EXPECT_OK(cuInit(0));
  EXPECT_OK(cuDevicePrimaryCtxRetain(&context, 0));
  EXPECT_OK(cuCtxSetCurrent(context));
  EXPECT_OK(ptxgen_weights_admit(kernel, &weights, NULL, &bank));

  /* The bank outlives its bundle and serves another. */
  ptxgen_bundle_close(bundle);
  bundle = open_from_memory();
  EXPECT_OK(ptxgen_bundle_find(bundle, "gather", &kernel));
  test_threads(kernel, bank);
  test_second_context(kernel, bank);

  ptxgen_bank_close(bank);
  ptxgen_bundle_close(bundle);
  ptxgen_bank_close(NULL);
  ptxgen_bundle_close(NULL);
  return 0;
}
