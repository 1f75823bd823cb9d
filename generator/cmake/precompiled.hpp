// The library headers that most files include, parsed once for all of them. A file still includes what it uses.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <numeric>
#include <optional>
#include <set>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <unordered_map>
#include <variant>
#include <vector>

#include <fmt/format.h>

// Each file that formats would spend seconds on its own copy of fmt's core, which is a template until fmt 11.
#if defined(FMT_HEADER_ONLY) && FMT_VERSION < 110000
#define PTXGEN_FMT_CORE decltype(fmt::detail::vformat_to<char>) fmt::detail::vformat_to<char>
extern template PTXGEN_FMT_CORE;
#endif
