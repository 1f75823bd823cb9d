// The JSON of a model's files: safetensors headers, indexes and configs.
#pragma once

#include <filesystem>

#include <nlohmann/json.hpp>

#include "generator/import/model_file.hpp"

namespace ptxgen::generator {

/// Python's reader keeps the last, and people who edit a config rely on that.
enum class RepeatedKeys : bool { Refuse, KeepLast };

/// The rest of the file's header, which must be one object. Python's NaN, Infinity and -Infinity become strings.
/// Throws InputError.
nlohmann::json read_json_header(ModelFile& file, RepeatedKeys repeats);

/// Likewise for a whole file.
nlohmann::json read_json_file(const std::filesystem::path& path, RepeatedKeys repeats);

}  // namespace ptxgen::generator
