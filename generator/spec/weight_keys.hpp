// The keys that say how weights are stored.
#pragma once

#include <functional>

#include "generator/spec/matrix_keys.hpp"

namespace ptxgen::generator {

/// The names of the formats of which `holds` is true.
std::vector<std::string_view> formats_where(const std::function<bool(const model::WeightInfo&)>& holds);

/// The names of the elements that any format has in one of its lists.
std::vector<std::string_view> in_any_format(std::vector<model::Element> model::WeightInfo::* list);

/// `weight`, then `others`, then the keys of a format's choices.
std::vector<Key> with_weight_keys(std::vector<Key> others);

/// For rows of `k` weights.
model::WeightFormat read_weight_format(const Fields& fields, emitters::Extent k);

}  // namespace ptxgen::generator
