// Adds results to a spec's tuning file, and keeps all else that it holds.
#pragma once

#include <map>

#include "generator/spec/tuning.hpp"

namespace ptxgen::generator {

struct TuningResult {
  emitters::Pin pin;
  std::string device;
  double us = 0, untuned_us = 0;
};

class TuningWriter {
 public:
  /// Throws at once if the file could not be rewritten, or not without a loss.
  explicit TuningWriter(const std::filesystem::path& spec);

  const std::filesystem::path& file() const { return file_; }

  /// Replaces the file, and in it the measured entries that the result covers. It reads the file anew each time, so
  /// runs on other cards may share it.
  void add(const emitters::Problem& problem, const ptx::Target& target, const TuningResult& result) const;

 private:
  std::string current_text() const;

  std::filesystem::path file_;
  std::map<std::string, std::string> kernel_texts_;  ///< The spec's entries, by name.
};

}  // namespace ptxgen::generator
