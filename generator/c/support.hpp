// The C that a generated source shares among its kernels.
#pragma once

#include <string>
#include <string_view>

namespace ptxgen::generator::c {

/// The types and static functions that `code` uses. The others are left out, since compilers warn of them.
std::string support_for(std::string_view code);

}  // namespace ptxgen::generator::c
