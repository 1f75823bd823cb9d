// ptxgen_compile.h for C++17 and later.
#ifndef PTXGEN_COMPILE_HPP
#define PTXGEN_COMPILE_HPP

#include <string>
#include <string_view>

#include "ptxgen.hpp"
#include "ptxgen_compile.h"

namespace ptxgen {

inline Bundle compile(std::string_view spec) {
  return Bundle(detail::result_of<ptxgen_bundle*>(ptxgen_compile, spec.data(), spec.size()));
}

inline Bundle compile_cached(std::string_view spec) {
  return Bundle(detail::result_of<ptxgen_bundle*>(ptxgen_compile_cached, spec.data(), spec.size()));
}

inline void save(const Bundle& bundle, const std::string& folder) {
  detail::check(ptxgen_bundle_save(bundle.get(), folder.c_str()));
}

}  // namespace ptxgen

#endif
