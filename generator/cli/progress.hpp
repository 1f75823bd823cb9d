// A counter on the terminal's last line, for commands that take a while.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdio>
#include <mutex>
#include <string_view>

namespace ptxgen::generator {

/// It shows only if standard error is a terminal, and leaves no trace. Any thread may use it.
class Progress {
 public:
  /// As in "verifying 3/40".
  Progress(std::string_view activity, std::size_t total);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void advance();

  /// Prints whole lines above the counter, at once.
  void print(std::FILE* stream, std::string_view lines);

 private:
  void draw();
  void erase() const;

  std::string_view activity_;
  std::size_t total_;
  bool shown_;
  std::mutex mutex_;
  std::size_t done_ = 0;
  std::chrono::steady_clock::time_point drawn_at_;
};

}  // namespace ptxgen::generator
