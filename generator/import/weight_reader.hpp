#pragma once

#include <set>
#include <string>
#include <variant>

#include "generator/import/layers.hpp"
#include "generator/import/stored_weight.hpp"

namespace ptxgen::generator {

/// Tells whether a weight is a linear's, and makes a layer of it.
class WeightReader {
 public:
  WeightReader(const Checkpoint& checkpoint, std::set<std::string>& notes);

  /// Throws InputError if its scales are missing, or they or its bias cannot be right.
  std::variant<Layer, Omission> read(const StoredWeight& weight) const;

 private:
  Role role_in_model(const StoredWeight& weight, const Tower& tower) const;

  const Checkpoint& checkpoint_;
  std::set<std::string>& notes_;
  bool has_logits_ = false;
  std::int64_t vocabulary_ = 0;  ///< The most rows of any token embedding.
};

}  // namespace ptxgen::generator
