#include "integrations/ggml/kernels.hpp"

#include <cinttypes>
#include <vector>
#include <xxhash.h>

#include <fmt/format.h>

#include "ggml-impl.h"
#include "ptxgen_compile.hpp"

namespace ptxgen::ggml {
namespace {

/// The name is part of the PTX, so it must not depend on the other kernels if the cache is to find the code.
std::string name_of(const std::string& keys) {
  const XXH128_hash_t hash = XXH3_128bits(keys.data(), keys.size());
  return fmt::format("k{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace

Kernels::ByKeys Kernels::provide(const std::set<std::string>& wanted, const cuda::Stream& stream) {
  const std::scoped_lock lock{mutex_};
  std::vector<std::string> entries;
  for (const std::string& keys : wanted) {
    if (loaded_.contains(keys)) continue;
    GGML_LOG_DEBUG("ptxgen: new kernel {%s}\n", keys.c_str());
    entries.push_back(fmt::format(R"({{"name": "{}", {}}})", name_of(keys), keys));
  }
  if (!entries.empty()) {
    const std::int64_t start = ggml_time_ms();
    const Bundle bundle = compile_cached(
        fmt::format(R"({{"targets": ["{}"], "kernels": [{}]}})", best_target(stream.get()), fmt::join(entries, ",\n")));
    const std::int64_t generated = ggml_time_ms();
    bundle.prepare(stream.get());
    GGML_LOG_DEBUG("ptxgen: generating took %" PRId64 " ms, and loading %" PRId64 "\n", generated - start,
                   ggml_time_ms() - generated);
    for (const std::string& keys : wanted) {
      if (!loaded_.contains(keys)) loaded_.emplace(keys, bundle.find(name_of(keys)));
    }
  }
  ByKeys found;
  for (const std::string& keys : wanted) found.insert(*loaded_.find(keys));
  return found;
}

}  // namespace ptxgen::ggml
