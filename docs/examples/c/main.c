/* Multiplies two rows by FP8 weights, with only the vendored pair and the driver. */
#include <stdio.h>
#include <stdlib.h>

#include "model/model.h"

enum { M = 2, N = 64, K = 256 };

static void check(CUresult result) {
  const char* name = "an unknown error";
  if (result == CUDA_SUCCESS) return;
  cuGetErrorName(result, &name);
  fprintf(stderr, "failed with %s\n", name);
  exit(1);
}

static CUdeviceptr upload(const void* data, size_t bytes) {
  CUdeviceptr address = 0;
  check(cuMemAlloc(&address, bytes));
  check(cuMemcpyHtoD(address, data, bytes));
  return address;
}

int main(void) {
  /* Small numbers, so that every sum is exact. The code 0x38 + i stands for 1 + i / 8 in E4M3. */
  static float x[M][K], y[M][N];
  static unsigned char w[N][K];
  const float alpha = 0.5F;
  for (int i = 0; i < M * K; ++i) x[i / K][i % K] = (float)(i % 7 - 3);
  for (int i = 0; i < N * K; ++i) w[i / K][i % K] = (unsigned char)(0x38 + i % 5);

  CUcontext context = NULL;
  check(cuInit(0));
  check(cuDevicePrimaryCtxRetain(&context, 0));
  check(cuCtxSetCurrent(context));
  const CUdeviceptr device_x = upload(x, sizeof x), device_w = upload(w, sizeof w), device_y = upload(y, sizeof y);

  model_up_kernel up;
  CUdeviceptr workspace = 0;
  size_t workspace_bytes = 0;
  check(model_up_load(&up));
  check(model_up_workspace(M, &workspace_bytes));
  if (workspace_bytes > 0) check(cuMemAlloc(&workspace, workspace_bytes));
  check(model_up_launch(&up, device_x, device_w, device_y, M, alpha, workspace, workspace_bytes, 0, NULL));
  check(cuMemcpyDtoH(y, device_y, sizeof y));
  check(model_up_unload(&up));
  check(cuDevicePrimaryCtxRelease(0));

  int wrong = 0;
  for (int i = 0; i < M * N; ++i) {
    float sum = 0;
    for (int j = 0; j < K; ++j) sum += x[i / N][j] * (1 + (float)(w[i % N][j] - 0x38) / 8);
    wrong += y[i / N][i % N] != alpha * sum;
  }
  printf("%d of %d outputs are wrong\n", wrong, M * N);
  return wrong != 0;
}
