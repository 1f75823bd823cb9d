#include "generator/check/weights.hpp"

#include <optional>
#include <stdexcept>

#include "emitters/linear/problem.hpp"
#include "generator/check/codec.hpp"
#include "generator/check/random_values.hpp"

namespace ptxgen::generator {
namespace {

using model::Element;

/// What a plane of one matrix has for the weight at a row and a column.
double plane_value(const model::WeightFormat& format, const model::Plane& plane, const Matrix& stack,
                   const std::uint8_t* matrix, std::int64_t row, std::int64_t column) {
  std::int64_t line = row / plane.rows, index = column / plane.columns;
  if (plane.major == model::Major::K) std::swap(line, index);
  const std::uint8_t* const values = matrix + stack.row_offset(line);
  if (plane.element != Element::I32) return decode(plane.element, values, index);
  const std::int64_t of_row = info(format.kind).nibbles.value().of_row[row % 8];
  return decode(Element::U4, values, 8 * index + (plane.rows == 8 ? of_row : column % 8));
}

}  // namespace

Bytes random_plane(model::PlaneRole role, const Matrix& plane, Random& random) {
  switch (role) {
    case model::PlaneRole::Codes:
    case model::PlaneRole::Zeros:
      return random_codes(plane, random);
    case model::PlaneRole::Scales:
    case model::PlaneRole::TensorScale:
      return random_scales(plane, random);
  }
  throw std::logic_error("a plane cannot be seeded");
}

std::vector<double> weight_row(const WeightSet& weights, const Layouts& layouts, const Operands& operands,
                               std::int64_t matrix, std::int64_t row) {
  using enum model::PlaneRole;
  const auto& [format, k, matrices, set] = weights;
  const std::optional<model::Nibbles>& nibbles = info(format.kind).nibbles;
  std::vector<double> values(k), scales(k, 1), zeros(k, nibbles ? nibbles->usual_zero : 0);
  for (const model::Plane& plane : format.planes()) {
    const std::string name = emitters::operand_name(plane, set);
    const Matrix& stack = layouts.at(name);
    const std::uint8_t* const first = operands.at(name).data() + stack.row_offset(matrix * (stack.rows / matrices));
    double value = 0;
    for (std::int64_t i = 0; i < k; ++i) {
      if (plane.role == Codes || i % plane.columns == 0) value = plane_value(format, plane, stack, first, row, i);
      // clang-format off
      switch (plane.role) {
        case Codes:       values[i] = value; break;
        case Zeros:       zeros[i] = value + format.zero_offset; break;
        case Scales:      scales[i] *= value; break;
        case TensorScale: scales[i] *= format.tensor_scale_divides ? 1 / value : value; break;
      }
      // clang-format on
    }
  }
  for (std::int64_t i = 0; i < k; ++i) values[i] = (values[i] - zeros[i]) * scales[i];
  if (const std::string_view scalar = info(format.kind).scalar; !scalar.empty()) {
    for (double& value : values) value *= load<float>(operands.find(scalar)->second.data());
  }
  return values;
}

}  // namespace ptxgen::generator
