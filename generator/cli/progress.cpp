#include "generator/cli/progress.hpp"

#include <cstdlib>
#include <unistd.h>

#include <fmt/format.h>

namespace ptxgen::generator {
namespace {

constexpr std::chrono::milliseconds kRedrawInterval{50};
constexpr const char* kEraseLine = "\x1B[K";

bool errors_go_to_terminal() {
  const char* const kind = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && (kind == nullptr || std::string_view{kind} != "dumb");
}

}  // namespace

Progress::Progress(std::string_view activity, std::size_t total)
    : activity_(activity), total_(total), shown_(errors_go_to_terminal()) {
  draw();
}

Progress::~Progress() { erase(); }

void Progress::advance() {
  const std::scoped_lock lock{mutex_};
  ++done_;
  if (std::chrono::steady_clock::now() - drawn_at_ >= kRedrawInterval) draw();
}

void Progress::print(std::FILE* stream, std::string_view lines) {
  const std::scoped_lock lock{mutex_};
  erase();
  fmt::print(stream, "{}", lines);
  std::fflush(stream);
  draw();
}

/// The cursor goes back to the line's start, so that text from elsewhere, such as our own through tee, covers the
/// counter and does not follow it.
void Progress::draw() {
  if (!shown_) return;
  std::fputs(fmt::format("{}{} {}/{}\r", kEraseLine, activity_, done_, total_).c_str(), stderr);
  drawn_at_ = std::chrono::steady_clock::now();
}

void Progress::erase() const {
  if (shown_) std::fputs(kEraseLine, stderr);
}

}  // namespace ptxgen::generator
