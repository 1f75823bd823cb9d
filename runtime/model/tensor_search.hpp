// Finding kernels by the names of the tensors that they serve.
#pragma once

#include <string_view>
#include <utility>
#include <vector>

#include "runtime/model/manifest.hpp"

namespace ptxgen::model {

/// `*` stands for any run of characters.
bool matches(std::string_view pattern, std::string_view name);

/// An engine asks once for each of a model's tensors, which may be a hundred thousand.
class TensorIndex {
 public:
  /// It points into the manifest.
  explicit TensorIndex(const Manifest& manifest);

  /// In the manifest's order. Throws Status::NotFound if there is none.
  std::vector<const Kernel*> kernels_of(std::string_view tensor) const;

 private:
  using Entry = std::pair<std::string_view, const Kernel*>;

  std::vector<Entry> names_;  ///< Sorted.
  std::vector<Entry> patterns_;
};

}  // namespace ptxgen::model
