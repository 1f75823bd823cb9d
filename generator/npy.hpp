// NumPy's .npy files, as operands.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/model/element.hpp"

namespace ptxgen::generator {

/// A dense, row-major array.
struct ArrayType {
  model::Element element = model::Element::F32;
  std::vector<std::int64_t> shape;  ///< In values.
};

/// What goes before the array's bytes. Types that NumPy lacks become uint16 (bf16) or rows of uint8 (the others).
std::string npy_header(const ArrayType& type);

/// The array's bytes in row-major order. Throws InputError, naming `file`, unless the array could be of `type`: it has
/// that dtype or is plain bytes, and it is flat or has rows of the right length.
std::string npy_data(std::string contents, const ArrayType& type, std::string_view file);

}  // namespace ptxgen::generator
