// cuBLAS is column-major, so it sees the transpose of y as that of A = w[k, n], times B = x[k, m].
#include "generator/bench/cublas.hpp"

#include <dlfcn.h>

#include <fmt/format.h>

#include "generator/check/codec.hpp"
#include "generator/check/random.hpp"
#include "generator/error.hpp"
#include "ptxgen/tile/shared.hpp"

namespace ptxgen::generator {
namespace {

using model::Element;
using runtime::cu::Address;
using tile::round_up;
using Inputs = DenseProduct::Inputs;

// From cublasLt.h, cublas_api.h and library_types.h.
constexpr int kTransposed = 1;
constexpr int kF32 = 0;
constexpr int kF64 = 1;
constexpr int kBf16 = 14;
constexpr int kE4M3 = 28;
constexpr int kComputeF32 = 68;
constexpr int kComputeF64 = 70;
constexpr int kTransposeA = 3;
constexpr int kScalesOfA = 17;
constexpr int kScalesOfB = 18;
constexpr int kScaleModeOfA = 31;
constexpr int kScaleModeOfB = 32;
constexpr int kScalePer128 = 4;
constexpr int kScalePer128x128 = 5;
constexpr int kMostWorkspace = 1;

constexpr std::uint64_t kWorkspaceBytes = 64 << 20;
constexpr std::int64_t kCublasAlignment = 256;  ///< What the heuristic assumes of every pointer.

/// Never closed, like the driver.
void* library() {
  static void* const handle = [] {
    for (const char* name : {"libcublasLt.so.13", "libcublasLt.so.12", "libcublasLt.so.11", "libcublasLt.so",
                             "/usr/local/cuda/lib64/libcublasLt.so"}) {
      if (void* opened = dlopen(name, RTLD_LAZY | RTLD_LOCAL)) return opened;
    }
    throw SystemError("libcublasLt is not installed, or not on the library path");
  }();
  return handle;
}

template <class... Parameters>
auto entry_point(const std::string& name) {
  void* const symbol = dlsym(library(), name.c_str());
  if (!symbol) throw SystemError(fmt::format("libcublasLt lacks {}", name));
  return reinterpret_cast<int (*)(Parameters...)>(symbol);
}

template <class... Arguments>
void call(const std::string& name, Arguments... arguments) {
  const int status = entry_point<Arguments...>(name)(arguments...);
  if (status != 0) throw SystemError(fmt::format("{} gave cuBLAS status {}", name, status));
}

template <class... Arguments>
std::shared_ptr<void> create(const std::string& type, Arguments... arguments) {
  const auto destroy = entry_point<void*>(type + "Destroy");
  void* created = nullptr;
  call(type + "Create", &created, arguments...);
  return {created, destroy};
}

/// A dense row-major matrix.
std::shared_ptr<void> layout(Element element, std::int64_t rows, std::int64_t columns) {
  const int type = element == Element::E4M3   ? kE4M3
                   : element == Element::BF16 ? kBf16
                   : element == Element::F32  ? kF32
                                              : kF64;
  return create("cublasLtMatrixLayout", type, columns, rows, columns);
}

/// At least `bytes` of one random tile, repeated. Zeros would draw less power and run at a higher clock.
Replicas random_values(const runtime::Context& context, Element element, double low, double high, std::int64_t bytes) {
  // No power of two, so that the rows of a matrix differ from their neighbours.
  Bytes tile(1021 * kCublasAlignment);
  Random random{static_cast<std::uint64_t>(bytes)};
  for (std::int64_t i = 0; i < std::ssize(tile) / info(element).block_bytes; ++i) {
    encode(element, tile.data(), i, random.uniform(low, high));
  }
  return {context, std::array{ByteView{tile}}, bytes / std::ssize(tile) + 1};
}

Replicas random_inputs(const runtime::Context& context, const DenseProduct& product, std::int64_t bytes) {
  const double largest = product.is_scaled() ? kLargestE4M3 : 1;
  return random_values(context, product.input(), -largest, largest, bytes);
}

/// The block-scaled product takes only multiples of four rows, so its callers pad x.
DenseProduct padded(DenseProduct product) {
  library();  // Before anything is allocated.
  if (product.inputs == Inputs::BlockFp8) product.m = round_up(product.m, 4);
  return product;
}

/// Room for the scales of `rows` rows, which the library pads to fours along k.
std::int64_t scale_bytes(std::int64_t rows, std::int64_t k) {
  return round_up(bytes_of(Element::F32, rows * round_up(k, 4 * 128) / 128), kCublasAlignment);
}

std::int64_t weight_pitch(const DenseProduct& product) { return round_up(product.weight_bytes(), kCublasAlignment); }
std::int64_t scale_pitch(const DenseProduct& product) { return scale_bytes(round_up(product.n, 128) / 128, product.k); }

}  // namespace

template <class T>
void CublasProduct::set(int attribute, T value) const {
  call("cublasLtMatmulDescSetAttribute", operation_.get(), attribute, &value, sizeof value);
}

CublasProduct::CublasProduct(const runtime::Context& context, const DenseProduct& product, std::int64_t weight_copies)
    : product_(padded(product)),
      weights_(random_inputs(context, product, weight_copies * weight_pitch(product))),
      x_(random_inputs(context, product, bytes_of(product.input(), product_.m * product.k))),
      scales_(random_values(context, Element::F32, 1e-4, 1e-2,
                            weight_copies * scale_pitch(product) + scale_bytes(product_.m, product.k))),
      y_(context, bytes_of(product.output(), product_.m * product.n)),
      workspace_(context, kWorkspaceBytes),
      handle_(create("cublasLt")),
      operation_(product.inputs == Inputs::F64 ? create("cublasLtMatmulDesc", kComputeF64, kF64)
                                               : create("cublasLtMatmulDesc", kComputeF32, kF32)),
      w_layout_(layout(product.input(), product.n, product.k)),
      x_layout_(layout(product.input(), product_.m, product.k)),
      y_layout_(layout(product.output(), product_.m, product.n)) {
  set(kTransposeA, kTransposed);
  if (product.inputs == Inputs::BlockFp8) {
    set(kScaleModeOfA, kScalePer128x128);
    set(kScaleModeOfB, kScalePer128);
  }
  if (product.is_scaled()) {
    set(kScalesOfA, scales_.whole(0).address);
    set(kScalesOfB, scales_.whole(0).address + weight_copies * scale_pitch(product));
  }
  choose_algorithm();
}

void CublasProduct::choose_algorithm() {
  const Owner preference = create("cublasLtMatmulPreference");
  call("cublasLtMatmulPreferenceSetAttribute", preference.get(), kMostWorkspace, &kWorkspaceBytes,
       sizeof kWorkspaceBytes);
  int found = 0;
  call("cublasLtMatmulAlgoGetHeuristic", handle_.get(), operation_.get(), w_layout_.get(), x_layout_.get(),
       y_layout_.get(), y_layout_.get(), preference.get(), 1, &chosen_, &found);
  if (found == 0) throw SystemError("cublasLtMatmulAlgoGetHeuristic offers no algorithm");
}

void CublasProduct::launch(std::int64_t copy, runtime::cu::Stream stream) const {
  if (product_.is_scaled()) set(kScalesOfA, scales_.whole(0).address + copy * scale_pitch(product_));
  static constexpr float kOneF32 = 1;
  static constexpr double kOneF64 = 1, kZero = 0;
  const void* const one = product_.inputs == Inputs::F64 ? static_cast<const void*>(&kOneF64) : &kOneF32;
  const Address w = weights_.whole(0).address + copy * weight_pitch(product_);
  const Address y = y_.buffer().address;
  call("cublasLtMatmul", handle_.get(), operation_.get(), one, w, w_layout_.get(), x_.whole(0).address, x_layout_.get(),
       &kZero, y, y_layout_.get(), y, y_layout_.get(), &chosen_.algorithm, workspace_.buffer().address, kWorkspaceBytes,
       stream);
}

}  // namespace ptxgen::generator
