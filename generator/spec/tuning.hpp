// Tuning files, which lie beside their specs and pin schedules. docs/tuning.md has the format.
#pragma once

#include "generator/spec/spec.hpp"

namespace ptxgen::generator {

inline constexpr int kTuningVersion = 1;

/// model.tuning.json, for model.json.
std::filesystem::path tuning_path(const std::filesystem::path& spec);

/// Whether there is such a file, and it is not a spec that happens to have the name.
bool is_tuning_file(const std::filesystem::path& path);

struct TuningEntry {
  std::string key;
  const ptx::Target* target = nullptr;
  emitters::Pin pin;
  bool is_measured = false;  ///< If not, a person wrote it.
  std::string obstacle;      ///< Why it can serve no spec, such as an unknown target. Only `is_measured` is then set.
};

/// Whether a linear's m can be in the part. Always true of an einsum.
bool has_part(const emitters::Problem& problem, const emitters::Part& part);

/// In the file's order. Throws InputError if it is malformed; what is only outdated is read.
std::vector<TuningEntry> parse_tuning(std::string_view text, const std::filesystem::path& file);

/// None if the spec has no tuning file.
std::vector<TuningEntry> read_tuning(const std::filesystem::path& spec);

/// Gives the spec its pins, for its targets. Returns a warning for each entry that is ignored. `declared` are the
/// targets that its file names, which a command may have replaced.
std::vector<std::string> apply_tuning(Spec& spec, const Targets& declared);

}  // namespace ptxgen::generator
