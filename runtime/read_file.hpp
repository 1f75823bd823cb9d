#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <system_error>

namespace ptxgen::runtime {

/// Nothing if `path` is no regular file, or if that cannot be read, which alone sets `error`.
std::optional<std::string> read_file(const std::filesystem::path& path, std::error_code& error);

}  // namespace ptxgen::runtime
