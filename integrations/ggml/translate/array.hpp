#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "ggml.h"

namespace ptxgen::ggml {

/// Some bytes of a tensor, or with none, of the step's scratch memory. It names no address, since graphs are also
/// translated before they have memory.
struct Place {
  const ggml_tensor* tensor = nullptr;
  std::size_t offset = 0, bytes = 0;

  /// Up to 16.
  std::size_t alignment() const;
};

/// A strided view. As in ggml, the innermost axis comes first and strides count bytes.
struct Array {
  using Extents = std::array<std::int64_t, GGML_MAX_DIMS>;
  using Strides = std::array<std::size_t, GGML_MAX_DIMS>;

  Array(const ggml_tensor* whole);
  /// A dense one.
  Array(const ggml_tensor* within, std::size_t at, ggml_type of, const Extents& shape);

  operator Place() const;

  std::int64_t rows() const { return extents[1] * extents[2] * extents[3]; }
  /// In values.
  std::int64_t stride(int axis) const { return static_cast<std::int64_t>(strides[axis] / ggml_type_size(type)); }
  bool is_dense() const;
  /// In values, if each row is dense and they are evenly spaced.
  std::optional<std::int64_t> row_stride() const;

  /// Only a dense array can be reshaped.
  Array reshaped(const Extents& shape) const { return {tensor, offset, type, shape}; }
  Array transposed(int first, int second) const;
  /// It keeps the axis.
  Array sliced(int axis, std::int64_t first, std::int64_t count = 1) const;
  /// Stretches the axes of extent 1. Nothing if another differs.
  std::optional<Array> broadcast(const Extents& shape) const;

  const ggml_tensor* tensor;
  std::size_t offset = 0;
  ggml_type type;
  Extents extents;
  Strides strides;
};

inline bool is_16_bit_float(ggml_type type) { return type == GGML_TYPE_F16 || type == GGML_TYPE_BF16; }
inline bool is_float(ggml_type type) { return type == GGML_TYPE_F32 || is_16_bit_float(type); }

/// Whether it is `count` f32s, side by side on its first axis.
inline bool is_f32_list(const ggml_tensor* tensor, std::int64_t count) {
  return tensor->type == GGML_TYPE_F32 && tensor->ne[0] == count && ggml_nrows(tensor) == 1 &&
         ggml_is_contiguous(tensor);
}

}  // namespace ptxgen::ggml
