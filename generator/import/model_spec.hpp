// From a model's layers to a spec with one kernel for each kind of them.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "generator/import/layers.hpp"

namespace ptxgen::generator {

struct ImportOptions {
  model::Element input = model::Element::BF16;
  std::int64_t max_m = 0;
  std::int64_t ranks = 1;
};

struct ImportedKernel {
  std::string name;
  std::string keys;  ///< The JSON members that say what it computes.
  std::vector<const StoredTensor*> tensors;

  /// All its JSON members but `tensors`.
  std::string members() const;
};

struct ModelSpec {
  std::vector<ImportedKernel> kernels;
  std::set<std::string> notes;  ///< What the user should know, since it had to be guessed or changed.
  std::string text;
};

ModelSpec make_spec(const Checkpoint& checkpoint, const Layers& layers, const ImportOptions& options);

}  // namespace ptxgen::generator
