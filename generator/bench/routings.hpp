#pragma once

#include <cstdint>
#include <vector>

#include "emitters/problem.hpp"
#include "generator/bytes.hpp"

namespace ptxgen::generator {

/// Values of `ids` to time a linear with. In each, every row picks distinct experts uniformly at random. They differ
/// only in the experts' numbers, so all are the same work, and no two share an expert, so none finds another's in L2.
class Routings {
 public:
  Routings(const emitters::WeightStack& stack, std::int64_t rows);

  /// The experts that each one names.
  std::int64_t named() const { return named_; }
  std::int64_t count() const;
  Bytes ids(std::int64_t routing) const;

 private:
  std::vector<std::int32_t> ranks_;  ///< For each slot, its expert's place in the order of their first use.
  std::int64_t named_ = 0;
  std::vector<std::int32_t> experts_;  ///< All of them, shuffled. Each routing takes the next `named_`.
};

}  // namespace ptxgen::generator
