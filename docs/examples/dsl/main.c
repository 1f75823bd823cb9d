/* Launches the kernel of sampling.cpp, and checks its result. */
#include <stdio.h>
#include <stdlib.h>

#include "sampling/sampling.h"

enum { kRows = 4, kTokens = 1000 };

#define CHECK(call) check(call, #call)

static void check(CUresult result, const char* call) {
  if (result == CUDA_SUCCESS) return;
  fprintf(stderr, "%s gave error %d\n", call, (int)result);
  exit(EXIT_FAILURE);
}

int main(void) {
  /* Each row has 0 to 999. With a share of 0.1, 100 to 999 stay, whose sum is exactly 494550 in any order. */
  static float p[kRows * kTokens];
  static float q[kRows * kTokens];
  for (int i = 0; i < kRows * kTokens; ++i) p[i] = (float)((i + i / kTokens) % kTokens);

  CUdevice device = 0;
  CUcontext context = NULL;
  CHECK(cuInit(0));
  CHECK(cuDeviceGet(&device, 0));
  CHECK(cuDevicePrimaryCtxRetain(&context, device));
  CHECK(cuCtxSetCurrent(context));

  CUdeviceptr in = 0;
  CUdeviceptr out = 0;
  CHECK(cuMemAlloc(&in, sizeof p));
  CHECK(cuMemAlloc(&out, sizeof q));
  CHECK(cuMemcpyHtoD(in, p, sizeof p));

  sampling_min_p_kernel kernel;
  CHECK(sampling_min_p_load(&kernel));
  CHECK(sampling_min_p_launch(&kernel, in, out, kRows, 0.1F, 0, 0, 0, NULL));
  CHECK(cuMemcpyDtoH(q, out, sizeof q));
  CHECK(sampling_min_p_unload(&kernel));
  /* The memory goes with the context. */
  CHECK(cuDevicePrimaryCtxRelease(device));

  for (int i = 0; i < kRows * kTokens; ++i) {
    const float expected = p[i] < 100 ? 0 : p[i] / 494550;
    if (q[i] != expected) {
      fprintf(stderr, "value %d is %g, not %g\n", i, q[i], expected);
      return EXIT_FAILURE;
    }
  }
  printf("all %d values are right\n", kRows * kTokens);
  return EXIT_SUCCESS;
}
