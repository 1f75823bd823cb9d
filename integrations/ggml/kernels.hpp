#pragma once

#include <map>
#include <mutex>
#include <set>
#include <string>

#include "integrations/ggml/cuda.hpp"
#include "ptxgen.hpp"

namespace ptxgen::ggml {

/// A device's kernels, each under the keys of its spec. Any thread may ask.
class Kernels {
 public:
  using ByKeys = std::map<std::string, Kernel>;

  /// Generates those that are new, and loads all their variants, together so that every core helps.
  ByKeys provide(const std::set<std::string>& wanted, const cuda::Stream& stream);

 private:
  std::mutex mutex_;
  ByKeys loaded_;
};

}  // namespace ptxgen::ggml
