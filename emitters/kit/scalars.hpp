// The plain number types in memory and in registers.
#pragma once

#include <vector>

#include "ir/tile/accumulator.hpp"
#include "ptxgen/dsl/memory.hpp"
#include "runtime/model/element.hpp"

namespace ptxgen::emitters {

/// The type in which sums are kept: f32 for f16 and bf16, else the element's own.
model::Element sum_element(model::Element element);

inline dsl::Type half_type(model::Element element) {
  return element == model::Element::F16 ? dsl::Type::F16 : dsl::Type::BF16;
}

/// The unsigned type of the same size, or C128, whose bits no load or store changes.
model::Element bits_element(model::Element element);

/// What a scalar is in a register: F32, F64, U32 or U64. Integers wrap, so signs do not matter, and the bits above a
/// narrow one may hold anything.
dsl::Type register_type(model::Element element);

/// A value that was loaded as a `from`, as a `to` is in a register. Both are floats, or both are integers.
dsl::Value converted(const dsl::Value& value, model::Element from, model::Element to);

/// One value from each place, or zeros where `guard` is false. Places that are known to touch share a load.
std::vector<dsl::Value> load_scalars(model::Element element, const std::vector<dsl::Ptr>& places,
                                     const dsl::Pred& guard);

/// Rounds and stores one value at each place. Places that are known to touch share a store.
void store_scalars(model::Element element, const std::vector<dsl::Ptr>& places, const std::vector<dsl::Value>& values,
                   const dsl::Pred& guard);

/// The same for a lane's sums, at their places in a tile.
void store_sums(const dsl::Kernel& k, const tile::Accumulator& sums, const tile::SharedTile& to,
                model::Element element);

}  // namespace ptxgen::emitters
