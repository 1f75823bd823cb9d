/* Launches the kernel of model.json, and checks its result. */
#include <stdio.h>
#include <stdlib.h>

#include "model/model.h"

enum { kKeys = 100, kWidth = 128 };

#define CHECK(call) check(call, #call)

static void check(CUresult result, const char* call) {
  const char* name = NULL;
  if (result == CUDA_SUCCESS) return;
  cuGetErrorName(result, &name);
  fprintf(stderr, "%s gave %d (%s)\n", call, (int)result, name ? name : "unknown");
  exit(EXIT_FAILURE);
}

static CUdeviceptr upload(const void* data, size_t bytes) {
  CUdeviceptr copy = 0;
  CHECK(cuMemAlloc(&copy, bytes));
  CHECK(cuMemcpyHtoD(copy, data, bytes));
  return copy;
}

int main(void) {
  /* Sums of small integers are exact in any order. */
  static float keys[kKeys][kWidth];
  static float query[kWidth];
  static float expected[kKeys];
  static float scores[kKeys];
  for (int d = 0; d < kWidth; ++d) {
    query[d] = (float)(d % 5 + 1);
    for (int s = 0; s < kKeys; ++s) {
      keys[s][d] = (float)((s + d) % 7 + s);
      expected[s] += keys[s][d] * query[d];
    }
  }

  CUdevice device = 0;
  CUcontext context = NULL;
  CHECK(cuInit(0));
  CHECK(cuDeviceGet(&device, 0));
  CHECK(cuDevicePrimaryCtxRetain(&context, device));
  CHECK(cuCtxSetCurrent(context));

  model_scores_kernel kernel;
  size_t workspace_bytes = 0;
  CUdeviceptr workspace = 0;
  CHECK(model_scores_load(&kernel));
  CHECK(model_scores_workspace(kKeys, &workspace_bytes));
  if (workspace_bytes > 0) CHECK(cuMemAlloc(&workspace, workspace_bytes));

  const CUdeviceptr in0 = upload(keys, sizeof keys);
  const CUdeviceptr in1 = upload(query, sizeof query);
  const CUdeviceptr out = upload(scores, sizeof scores);
  CHECK(model_scores_launch(&kernel, in0, in1, out, kKeys, workspace, workspace_bytes, 0, NULL));
  CHECK(cuMemcpyDtoH(scores, out, sizeof scores));

  CHECK(model_scores_unload(&kernel));
  /* The memory goes with the context. */
  CHECK(cuDevicePrimaryCtxRelease(device));

  for (int s = 0; s < kKeys; ++s) {
    if (scores[s] != expected[s]) {
      fprintf(stderr, "score %d is %g, not %g\n", s, scores[s], expected[s]);
      return EXIT_FAILURE;
    }
  }
  printf("all %d scores are right\n", kKeys);
  return EXIT_SUCCESS;
}
