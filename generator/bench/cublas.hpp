// Dense products in cuBLASLt, which is opened at run time, to time beside ours.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <memory>
#include <string>

#include "generator/bench/replicas.hpp"
#include "runtime/model/element.hpp"

namespace ptxgen::generator {

/// y[m, n] is x[m, k] times the transpose of w[n, k].
struct DenseProduct {
  enum class Inputs : std::uint8_t {
    Bf16,
    Fp8,       ///< E4M3 with one scale.
    BlockFp8,  ///< E4M3 with f32 scales for 128 x 128 of w and for 1 x 128 of x.
    F32,       ///< Without TF32.
    F64,
  };

  Inputs inputs = Inputs::Bf16;
  std::int64_t m = 1;
  std::int64_t n = 1;
  std::int64_t k = 1;

  model::Element input() const;
  model::Element output() const { return is_scaled() ? model::Element::BF16 : input(); }
  bool is_scaled() const { return input() == model::Element::E4M3; }
  std::int64_t weight_bytes() const { return bytes_of(input(), n * k); }
  std::string text() const;

  auto operator<=>(const DenseProduct&) const = default;
};

inline bool has_wide_floats(DenseProduct::Inputs inputs) {
  return inputs == DenseProduct::Inputs::F32 || inputs == DenseProduct::Inputs::F64;
}

/// A product on random operands, by the first algorithm that the library's heuristic offers, as in PyTorch. The context
/// must be current while it lives. Both calls throw SystemError, with the library's status if it gave one.
class CublasProduct {
 public:
  CublasProduct(const runtime::Context& context, const DenseProduct& product, std::int64_t weight_copies);

  void launch(std::int64_t copy, runtime::cu::Stream stream) const;

 private:
  using Owner = std::shared_ptr<void>;

  /// cublasLtMatmulHeuristicResult_t
  struct Heuristic {
    std::array<std::uint64_t, 8> algorithm;
    std::array<std::uint64_t, 4> rest;
  };

  template <class T>
  void set(int attribute, T value) const;
  void choose_algorithm();

  DenseProduct product_;
  Replicas weights_;
  Replicas x_;
  Replicas scales_;
  runtime::DeviceMemory y_;
  runtime::DeviceMemory workspace_;
  Owner handle_;
  Owner operation_;
  Owner w_layout_;
  Owner x_layout_;
  Owner y_layout_;
  Heuristic chosen_{};
};

}  // namespace ptxgen::generator
