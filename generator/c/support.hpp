// The C that a generated source shares among its kernels.
#pragma once

#include <string>
#include <string_view>

namespace ptxgen::generator::c {

/// The text of support.c, less the functions that `code` does not use, since compilers warn of those.
std::string support_for(std::string_view code);

}  // namespace ptxgen::generator::c
