// Which tensors make up a weight of which format.
#pragma once

#include <set>
#include <string>

#include "generator/import/format_reading.hpp"

namespace ptxgen::generator {

/// `layer` comes with the shape of the stored codes, if they have that of a matrix or a stack, and gets its format, its
/// other tensors and its true shape. Or else this says why no kernel takes it, and names its format. Throws InputError
/// for scales that are missing or cannot be right.
Obstacle read_format(const Checkpoint& checkpoint, const StoredWeight& weight, Layer& layer,
                     std::set<std::string>& notes);

}  // namespace ptxgen::generator
