// Holds a weight's tensors against the planes that its format's row lists.
#pragma once

#include <string_view>

#include "generator/import/format_reading.hpp"

namespace ptxgen::generator {

/// A maker's names for a weight's other tensors. The scales are known by their words.
struct PlaneNames {
  std::string_view zeros;
  std::string_view tensor_scale;
  std::string_view groups_of_columns;
  std::string_view shape;  ///< Of a tensor that holds n and k.
};

/// Gives the layer its shape, its tensors and that format, with what the tensors and the config settle of the scales'
/// type, their group and an optional plane.
Obstacle read_planes(const FormatReading& reading, model::WeightFormat format, const PlaneNames& names = {});

/// Gives the layer its tensor for a plane, if that has the plane's type and shape.
Obstacle take_plane(const FormatReading& reading, const model::Plane& plane, const StoredTensor& tensor);

}  // namespace ptxgen::generator
