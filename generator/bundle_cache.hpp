// From the text of a spec to a bundle in memory, by generating it or from a cache on disk.
#pragma once

#include <string_view>

#include "runtime/bundle.hpp"
#include "runtime/code_cache.hpp"

namespace ptxgen::generator {

runtime::Bundle compile(std::string_view spec);

/// The same, but it is generated only if the cache has nothing for this text from this version of the generator.
runtime::Bundle compile(std::string_view spec, const runtime::CodeCache& cache);

}  // namespace ptxgen::generator
