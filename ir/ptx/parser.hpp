#pragma once

#include <string_view>

#include "ir/ptx/verifier.hpp"

namespace ptxgen::ptx {

/// Reads the PTX that `print` writes, with any spacing and comments. Line comments and indentation are kept, so printed
/// text survives a round trip. Throws InvalidPtx, naming the line; what is well-formed may still fail `verify`.
Module parse(std::string_view text);

}  // namespace ptxgen::ptx
