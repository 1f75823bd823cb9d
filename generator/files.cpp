#include "generator/files.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <charconv>
#include <cstdio>
#include <fcntl.h>
#include <memory>
#include <sstream>
#include <sys/file.h>
#include <sys/stat.h>
#include <system_error>
#include <unistd.h>

#include <fmt/format.h>

#include "generator/error.hpp"

namespace ptxgen::generator {
namespace {

namespace fs = std::filesystem;

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

std::error_code last_error() { return {errno, std::generic_category()}; }

/// A path that cannot be right is the user's mistake; anything else is the system's failure.
[[noreturn]] void fail_to(std::string_view action, const fs::path& path, std::error_code error) {
  const std::string message = fmt::format("{}: cannot {}: {}", path.string(), action, error.message());
  for (const std::errc mistake : {std::errc::no_such_file_or_directory, std::errc::not_a_directory,
                                  std::errc::is_a_directory, std::errc::file_exists, std::errc::filename_too_long}) {
    if (error == mistake) throw InputError(message);
  }
  throw SystemError(message);
}

void write_and_close(File file, std::string_view contents, const fs::path& path) {
  const bool written = contents.empty() || std::fwrite(contents.data(), contents.size(), 1, file.get()) == 1;
  if (!written || std::fclose(file.release()) != 0) fail_to("write", path, last_error());
}

/// Hands the file to `take` piece by piece, for as long as that returns true.
void read_pieces(const fs::path& path, const auto& take) {
  const auto unreadable = [&] {
    const std::error_code error = last_error();
    return InputError(fmt::format("{}: cannot read: {}", path.string(), error.message()));
  };
  const File file{std::fopen(path.c_str(), "rb")};
  if (!file) throw unreadable();

  std::array<char, 1 << 16> piece{};
  while (!std::feof(file.get())) {
    const std::size_t size = std::fread(piece.data(), 1, piece.size(), file.get());
    if (std::ferror(file.get())) throw unreadable();
    if (!take(std::string_view{piece.data(), size})) return;
  }
}

fs::path temporary_name(unsigned process, unsigned serial) { return fmt::format(".ptxgen-{}-{}.tmp", process, serial); }

bool is_temporary(const fs::path& name) {
  std::string numbers = name.string();
  std::ranges::replace_if(numbers, [](char c) { return c < '0' || c > '9'; }, ' ');
  unsigned process = 0, serial = 0;
  std::istringstream{numbers} >> process >> serial;
  return name == temporary_name(process, serial);
}

void remove_temporaries(const fs::path& folder) {
  std::error_code ignored;
  bool removed = false;
  for (const fs::directory_entry& entry : fs::directory_iterator{folder, ignored}) {
    if (is_temporary(entry.path().filename())) removed |= unlink(entry.path().c_str()) == 0;
  }
  if (removed) rmdir(folder.c_str());
}

/// Gives whether it has the lock. That ends with its process, so a kill leaves none behind.
bool wait_for_lock(int descriptor, const std::function<void()>& on_wait) {
  if (flock(descriptor, LOCK_EX | LOCK_NB) == 0) return true;
  if (errno != EWOULDBLOCK) return false;
  if (on_wait) on_wait();
  while (flock(descriptor, LOCK_EX) != 0) {
    if (errno != EINTR) return false;
  }
  return true;
}

bool still_names(const fs::path& path, int descriptor) {
  struct stat named{}, opened{};
  return stat(path.c_str(), &named) == 0 && fstat(descriptor, &opened) == 0 && named.st_dev == opened.st_dev &&
         named.st_ino == opened.st_ino;
}

}  // namespace

bool is_file(const fs::path& path) {
  std::error_code absent;
  return fs::is_regular_file(path, absent);
}

std::optional<int> open_descriptor(const fs::path& path) {
  const std::string name = path.filename();
  int descriptor = 0;
  if (std::error_code absent; std::from_chars(name.data(), name.data() + name.size(), descriptor).ec == std::errc{} &&
                              fs::equivalent(path.parent_path(), "/dev/fd", absent) && still_names(path, descriptor)) {
    return descriptor;
  }
  for (const int standard : {STDOUT_FILENO, STDERR_FILENO}) {
    if (still_names(path, standard)) return standard;
  }
  return std::nullopt;
}

std::string read_file(const fs::path& path, std::int64_t limit) {
  std::string contents;
  std::error_code unknown_size;
  if (const auto size = fs::file_size(path, unknown_size); !unknown_size && size <= static_cast<std::uint64_t>(limit)) {
    contents.reserve(size);
  }
  read_pieces(path, [&](std::string_view piece) { return std::ssize(contents.append(piece)) <= limit; });
  return contents;
}

bool file_holds(const fs::path& path, std::string_view contents) {
  if (!is_file(path)) return false;
  bool same = true;
  read_pieces(path, [&](std::string_view piece) {
    same = contents.starts_with(piece);
    if (same) contents.remove_prefix(piece.size());
    return same;
  });
  return same && contents.empty();
}

FileTransaction::~FileTransaction() {
  std::error_code ignored;
  for (const Replacement& replacement : replacements_) fs::remove(replacement.temporary, ignored);
  for (; !new_folders_.empty(); new_folders_.pop_back()) rmdir(new_folders_.back().c_str());
  for (const auto& [folder, descriptor] : locks_) {
    if (descriptor < 0) continue;
    // Closing alone would leave the lock to a child that the caller has forked meanwhile.
    flock(descriptor, LOCK_UN);
    close(descriptor);
  }
}

void FileTransaction::create_folders(const fs::path& folder) {
  fs::path prefix;
  for (const fs::path& part : folder) {
    prefix /= part;
    std::error_code error;
    if (fs::is_directory(prefix, error)) continue;
    if (fs::create_directory(prefix, error)) new_folders_.push_back(prefix);
    if (error) fail_to("create this folder", prefix, error);
  }
}

void FileTransaction::lock(const fs::path& folder, const std::function<void()>& on_wait) {
  const auto [entry, is_new] = locks_.emplace(folder, -1);
  // A transaction that fails removes the folder that it made, perhaps while this one waits for it.
  constexpr int kAttempts = 100;
  for (int attempt = 0; is_new && attempt < kAttempts; ++attempt) {
    create_folders(folder);
    const int descriptor = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0 && errno == ENOENT) continue;
    if (descriptor < 0) return;
    const bool locked = wait_for_lock(descriptor, on_wait);
    if (locked && still_names(folder, descriptor)) {
      entry->second = descriptor;
      return;
    }
    close(descriptor);
    if (!locked) return;
  }
}

void FileTransaction::write(const fs::path& path, std::string_view contents, Turn turn) {
  std::error_code absent;
  const fs::file_status status = fs::status(path, absent);
  // Opened anew, a log that the shell appends to would lose what it holds.
  const std::optional<int> descriptor = fs::is_regular_file(status) ? open_descriptor(path) : std::nullopt;
  if (descriptor || (fs::exists(status) && !fs::is_regular_file(status))) {
    File file{descriptor ? fdopen(dup(*descriptor), "wb") : std::fopen(path.c_str(), "wb")};
    if (!file) fail_to("write", path, last_error());
    write_and_close(std::move(file), contents, path);
    return;
  }

  // A link stays a link: what it points to is replaced.
  const fs::path destination = fs::exists(status) ? fs::canonical(path) : path;
  static std::atomic<unsigned> serial = 0;
  fs::path temporary;
  File file;
  while (!file) {
    temporary = destination.parent_path() / temporary_name(getpid(), serial++);
    file.reset(std::fopen(temporary.c_str(), "wbx"));
    if (!file && errno != EEXIST) fail_to("write", path, last_error());
  }
  replacements_.insert(turn == Turn::First ? replacements_.begin() : replacements_.end(), {temporary, destination});
  // A private file stays private. Some file systems have no permissions to set.
  std::error_code unsupported;
  if (fs::exists(status)) fs::permissions(temporary, status.permissions() & fs::perms::all, unsupported);
  write_and_close(std::move(file), contents, path);
}

void FileTransaction::remove(const fs::path& path) { removals_.push_back(path); }

void FileTransaction::withdraw(const fs::path& path) {
  if (is_file(path)) removals_.push_back(fs::canonical(path));
}

void FileTransaction::sweep(const fs::path& locked, const fs::path& subfolder) {
  // Without the lock they may be those of a process that is still at work.
  if (locks_.at(locked) >= 0) swept_.push_back(locked / subfolder);
}

void FileTransaction::commit() {
  std::error_code error;
  // Files may have changed by now, so this is never the user's mistake.
  const auto check = [&](std::string_view action, const fs::path& path) {
    if (error) throw SystemError(fmt::format("{}: cannot {}: {}", path.string(), action, error.message()));
  };
  for (const fs::path& path : removals_) {
    fs::remove(path, error);
    check("remove", path);
    rmdir(path.parent_path().c_str());
  }
  for (const Replacement& replacement : replacements_) {
    fs::rename(replacement.temporary, replacement.path, error);
    check("replace", replacement.path);
  }
  for (const fs::path& folder : swept_) remove_temporaries(folder);
  swept_.clear();
  new_folders_.clear();
  replacements_.clear();
  removals_.clear();
}

}  // namespace ptxgen::generator
