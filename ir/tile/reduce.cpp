#include "ir/tile/reduce.hpp"

#include "ir/dsl/warp.hpp"

namespace ptxgen::tile {

dsl::Value reduce(std::vector<dsl::Value> values, Combine combine) {
  for (std::size_t distance = 1; distance < values.size(); distance *= 2) {
    for (std::size_t i = 0; i + distance < values.size(); i += 2 * distance)
      values[i] = combine(values[i], values[i + distance]);
  }
  return values.at(0);
}

dsl::Value reduce_lanes(dsl::Value value, int lanes, Combine combine) {
  for (int distance = 1; distance < lanes; distance *= 2) value = combine(value, dsl::shuffle_xor(value, distance));
  return value;
}

}  // namespace ptxgen::tile
