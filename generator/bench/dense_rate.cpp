#include "generator/bench/dense_rate.hpp"

#include <array>
#include <dlfcn.h>
#include <memory>

#include "generator/bench/replicas.hpp"
#include "generator/check/codec.hpp"
#include "generator/check/random.hpp"

namespace ptxgen::generator {
namespace {

using runtime::cu::Address;

constexpr int kSide = 8192;
constexpr std::int64_t kMatrixBytes = std::int64_t{2} * kSide * kSide;

// From cublas_api.h and library_types.h.
constexpr int kPlain = 0;
constexpr int kTransposed = 1;
constexpr int kBf16 = 14;
constexpr int kComputeF32 = 68;
constexpr int kDefaultAlgorithm = -1;

using Create = int (*)(void**);
using Destroy = int (*)(void*);
using SetStream = int (*)(void*, runtime::cu::Stream);
using Gemm = int (*)(void* handle, int op_a, int op_b, int m, int n, int k, const float* alpha, Address a, int type_a,
                     int stride_a, Address b, int type_b, int stride_b, const float* beta, Address c, int type_c,
                     int stride_c, int compute, int algorithm);

/// Never closed, like the driver.
void* open_cublas() {
  for (const char* name : {"libcublas.so.13", "libcublas.so.12", "libcublas.so.11", "libcublas.so",
                           "/usr/local/cuda/lib64/libcublas.so"}) {
    if (void* library = dlopen(name, RTLD_LAZY | RTLD_LOCAL)) return library;
  }
  return nullptr;
}

/// Three matrices of random values, since zeros draw less power and would run at a higher clock.
Replicas random_matrices(const runtime::Context& context) {
  Bytes tile(1 << 20);
  Random random{0};
  for (std::int64_t i = 0; i < std::ssize(tile) / 2; ++i)
    encode(model::Element::BF16, tile.data(), i, random.uniform(-1, 1));
  return {context, std::array{ByteView{tile}}, 3 * kMatrixBytes / std::ssize(tile)};
}

}  // namespace

std::optional<double> measure_dense_rate(const runtime::Context& context, const Timer& timer) {
  void* const library = open_cublas();
  if (!library) return std::nullopt;
  const auto create = reinterpret_cast<Create>(dlsym(library, "cublasCreate_v2"));
  const auto destroy = reinterpret_cast<Destroy>(dlsym(library, "cublasDestroy_v2"));
  const auto set_stream = reinterpret_cast<SetStream>(dlsym(library, "cublasSetStream_v2"));
  const auto gemm = reinterpret_cast<Gemm>(dlsym(library, "cublasGemmEx"));

  const runtime::ContextScope current{context};
  void* created = nullptr;
  if (!create || !destroy || !set_stream || !gemm || create(&created) != 0) return std::nullopt;
  const std::unique_ptr<void, Destroy> handle{created, destroy};
  if (set_stream(handle.get(), timer.stream()) != 0) return std::nullopt;

  const Replicas matrices = random_matrices(context);
  const Address a = matrices.whole(0).address;
  const float one = 1;
  const float zero = 0;
  int status = 0;
  const auto multiply = [&] {
    status |= gemm(handle.get(), kTransposed, kPlain, kSide, kSide, kSide, &one, a, kBf16, kSide, a + kMatrixBytes,
                   kBf16, kSide, &zero, a + 2 * kMatrixBytes, kBf16, kSide, kComputeF32, kDefaultAlgorithm);
  };
  multiply();  // The first call loads cuBLAS's kernels, which would pass for a warm-up.
  const double us = timer.median_us(multiply);
  return status == 0 ? std::optional{2.0 * kSide * kSide * kSide / us} : std::nullopt;
}

}  // namespace ptxgen::generator
