// A problem's operands on the host, at given sizes.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "generator/bytes.hpp"
#include "runtime/model/manifest.hpp"

namespace ptxgen::generator {

/// Launch variables by name.
using Sizes = std::map<std::string, std::int64_t, std::less<>>;

/// One value for each variable, in their order; its largest if `sizes` does not name it.
std::vector<std::int64_t> values_of(std::span<const model::Variable> variables, const Sizes& sizes);

/// "m=3 k=512"
std::string to_string(const Sizes& sizes);

/// Each ranged or fixed size of a linear or a quantize. `n` is 1 for an operation that has none.
struct Shape {
  std::int64_t m = 1;
  std::int64_t n = 1;
  std::int64_t k = 1;
};

/// Where an operand's rows lie.
struct Matrix {
  model::Element element = model::Element::F32;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t stride = 0;  ///< In values.

  std::int64_t row_bytes() const { return model::bytes_of(element, columns); }
  std::int64_t row_offset(std::int64_t row) const { return row * model::bytes_of(element, stride); }
  std::int64_t bytes() const { return rows == 0 ? 0 : row_offset(rows - 1) + row_bytes(); }
};

inline Matrix dense(model::Element element, std::int64_t rows, std::int64_t columns) {
  return {element, rows, columns, columns};
}

/// By operand name, the outputs included. The matrices of a stack lie one below the other, as do a row's slots.
using Layouts = std::map<std::string, Matrix>;

/// Operands' bytes by name, and those of each scalar in the kernel's type for them.
using Operands = std::map<std::string, Bytes, std::less<>>;

/// The kernel's scalars, in their order.
std::vector<double> scalars_of(const model::Kernel& kernel, const Operands& operands);

}  // namespace ptxgen::generator
