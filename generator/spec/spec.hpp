// The spec reader: the one place where a user's request is checked and normalised.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "emitters/operations.hpp"
#include "generator/spec/json_document.hpp"

namespace ptxgen::generator {

inline constexpr std::int64_t kMaxSpecBytes = 64 << 20;

/// Without repeats and in the order of ptx::targets(), so that output does not depend on how they were listed.
using Targets = std::vector<const ptx::Target*>;

struct Spec {
  std::filesystem::path file;
  Targets targets;
  std::vector<emitters::Problem> problems;

  /// `apply_tuning` sets these two. The pins are by kernel name and target.
  std::optional<std::filesystem::path> tuning_file;
  std::map<std::pair<std::string, const ptx::Target*>, emitters::Pins> pins;

  emitters::Pins pins_of(const emitters::Problem& problem, const ptx::Target& target) const;
};

enum class Naming : std::uint8_t { Required, Optional };

/// These throw InputError. `file` only names the text in messages.
Spec parse_spec(std::string_view text, const std::filesystem::path& file);
Spec read_spec(const std::filesystem::path& file);
emitters::Problem read_problem(const JsonNode& node, Naming naming = Naming::Required);
void check_length(std::string_view text, const std::filesystem::path& file);

Targets default_targets();

/// Targets as the command line names them.
Targets parse_targets(std::span<const std::string> names);

}  // namespace ptxgen::generator
