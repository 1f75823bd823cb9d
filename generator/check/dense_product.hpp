// The product that does as much arithmetic as a kernel, to time beside it.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <string>

#include <fmt/format.h>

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

  model::Element input() const {
    using enum model::Element;
    return std::array{BF16, E4M3, E4M3, F32, F64}.at(static_cast<std::size_t>(inputs));
  }
  model::Element output() const { return is_scaled() ? model::Element::BF16 : input(); }
  bool is_scaled() const { return input() == model::Element::E4M3; }
  std::int64_t weight_bytes() const { return bytes_of(input(), n * k); }
  std::string text() const {
    constexpr std::array kNames = {"bf16", "FP8", "block-scaled FP8", "f32", "f64"};
    return fmt::format("{} product of m = {}, n = {}, k = {}", kNames.at(static_cast<std::size_t>(inputs)), m, n, k);
  }

  auto operator<=>(const DenseProduct&) const = default;
};

inline bool has_wide_floats(DenseProduct::Inputs inputs) {
  return inputs == DenseProduct::Inputs::F32 || inputs == DenseProduct::Inputs::F64;
}

}  // namespace ptxgen::generator
