// Dense products in cuBLASLt, which is opened at run time, to time beside ours.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <memory>
#include <string>

#include "generator/bench/replicas.hpp"
#include "generator/check/dense_product.hpp"

namespace ptxgen::generator {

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
