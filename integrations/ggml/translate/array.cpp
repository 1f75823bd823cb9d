#include "integrations/ggml/translate/array.hpp"

#include <algorithm>
#include <utility>

namespace ptxgen::ggml {

// ggml aligns each tensor that is no view as its buffer type asks.
std::size_t Place::alignment() const {
  const std::size_t bits = (offset + (tensor ? tensor->view_offs : 0)) | 16;
  return bits & -bits;
}

Array::Array(const ggml_tensor* whole)
    : tensor(whole), type(whole->type), extents(std::to_array(whole->ne)), strides(std::to_array(whole->nb)) {}

Array::Array(const ggml_tensor* within, std::size_t at, ggml_type of, const Extents& shape)
    : tensor(within), offset(at), type(of), extents(shape), strides{ggml_type_size(of), ggml_row_size(of, shape[0])} {
  for (int axis = 2; axis < GGML_MAX_DIMS; ++axis) strides[axis] = strides[axis - 1] * extents[axis - 1];
}

Array::operator Place() const {
  std::size_t bytes = ggml_type_size(type) + (extents[0] / ggml_blck_size(type) - 1) * strides[0];
  for (int axis = 1; axis < GGML_MAX_DIMS; ++axis) bytes += (extents[axis] - 1) * strides[axis];
  return {tensor, offset, bytes};
}

bool Array::is_dense() const {
  const Array dense = reshaped(extents);
  for (int axis = 0; axis < GGML_MAX_DIMS; ++axis) {
    if (extents[axis] > 1 && strides[axis] != dense.strides[axis]) return false;
  }
  return true;
}

std::optional<std::int64_t> Array::row_stride() const {
  if (extents[0] > 1 && stride(0) != 1) return std::nullopt;
  // One row keeps its stride, so that it runs the kernel of many.
  if (rows() == 1) return std::max(stride(1), extents[0]);
  std::int64_t first = 0, before = 1;
  for (int axis = 1; axis < GGML_MAX_DIMS; before *= extents[axis++]) {
    if (before == 1) first = stride(axis);
    if (extents[axis] > 1 && stride(axis) != first * before) return std::nullopt;
  }
  return first >= extents[0] ? std::optional{first} : std::nullopt;
}

Array Array::transposed(int first, int second) const {
  Array view = *this;
  std::swap(view.extents[first], view.extents[second]);
  std::swap(view.strides[first], view.strides[second]);
  return view;
}

Array Array::sliced(int axis, std::int64_t first, std::int64_t count) const {
  Array view = *this;
  view.offset += first * strides[axis];
  view.extents[axis] = count;
  return view;
}

std::optional<Array> Array::broadcast(const Extents& shape) const {
  Array view = *this;
  view.extents = shape;
  for (int axis = 0; axis < GGML_MAX_DIMS; ++axis) {
    if (extents[axis] == shape[axis]) continue;
    if (extents[axis] != 1) return std::nullopt;
    view.strides[axis] = 0;
  }
  return view;
}

}  // namespace ptxgen::ggml
