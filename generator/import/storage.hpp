// Which tensors make up a weight of which format. This is the one place that knows how makers store each.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "generator/import/layers.hpp"
#include "generator/import/stored_weight.hpp"

namespace ptxgen::generator {

/// `layer` comes with the shape of the stored codes, and gets its format, its scales and its true k. Or else this says
/// why no kernel takes it, and names its format. Throws InputError for scales that are missing or cannot be right.
std::optional<std::string> read_format(const Checkpoint& checkpoint, const StoredWeight& weight, Layer& layer,
                                       std::set<std::string>& notes);

/// As an element that a linear's x, y and bias can have.
std::optional<model::Element> float_element(const StoredTensor& tensor);

}  // namespace ptxgen::generator
