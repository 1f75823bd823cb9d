#pragma once

#include <string>
#include <variant>

#include "generator/import/layers.hpp"

namespace ptxgen::generator {

/// Makes a layer of one tensor, with its scales and its bias.
class WeightReader {
 public:
  explicit WeightReader(const Checkpoint& checkpoint);

  /// Or else says why it is none. Throws InputError if its scales are missing, or they or its bias do not fit it.
  std::variant<Layer, std::string> read(const StoredTensor& tensor) const;

 private:
  const Checkpoint& checkpoint_;
  bool embedding_is_tied_;  ///< The token embedding also gives the logits.
};

}  // namespace ptxgen::generator
