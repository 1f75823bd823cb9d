// How many weights share each scale.
#pragma once

#include <optional>

#include "generator/import/layers.hpp"

namespace ptxgen::generator {

/// Whether the tensor has that plane's shape for each of the layer's matrices. Axes of size 1 change no byte, so they
/// do not count.
bool has_shape_of(const StoredTensor& tensor, const LayerShape& shape, const model::Plane& plane);

/// Whether it has a scale for each such block.
bool has_blocks_of(const StoredTensor& scales, const LayerShape& shape, ScaleBlock block);

/// A block that the config states. If it states none, one that the shape of the scales leaves no doubt of.
std::optional<ScaleBlock> find_block(const StoredTensor& scales, const LayerShape& shape,
                                     const Quantization& quantization);

}  // namespace ptxgen::generator
