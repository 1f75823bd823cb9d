// From a model's layers to a spec with one kernel for each kind of them.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "generator/import/layers.hpp"

namespace ptxgen::generator {

struct ImportOptions {
  model::Element input = model::Element::BF16;
  std::int64_t max_m = 0;
  std::int64_t ranks = 1;
  std::optional<std::int64_t> top_k;
  std::string_view precision;  ///< If empty, the key is left out.
  bool fuse = false;
};

struct ImportedKernel {
  std::string name;
  std::string_view op;
  std::string keys;                          ///< The JSON members that say what it computes.
  std::vector<const StoredTensor*> tensors;  ///< None for a `quantize`.

  /// All its JSON members but `tensors`.
  std::string members() const;
};

struct ModelSpec {
  std::vector<ImportedKernel> kernels;
  std::set<std::string> notes;  ///< What the user should know, since it is not as asked or expected.
  std::string text;
};

ModelSpec make_spec(const Checkpoint& checkpoint, const Layers& layers, const ImportOptions& options);

/// Whether `make_spec` gave this very text, by the hash that it holds of itself.
bool is_as_imported(std::string_view text);

}  // namespace ptxgen::generator
