// An entry is the code followed by a seal. It is written under another name and then renamed, so readers never see a
// part of one, and the seal shows up what a power cut or a full disk did.
#include "runtime/code_cache.hpp"

#include <chrono>
#include <cstdlib>
#include <fcntl.h>
#include <map>
#include <sys/stat.h>
#include <unistd.h>
#include <utility>

#include <fmt/format.h>

#include "runtime/model/manifest.hpp"
#include "runtime/read_file.hpp"

namespace ptxgen::runtime {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kEntryEnding = ".ptxgen-code", kUnfinishedEnding = ".ptxgen-part";
constexpr std::size_t kHashDigits = 16;

/// No writer takes so long.
constexpr std::chrono::hours kAbandonedAfter{1};

std::string digits_of(std::uint64_t hash) { return fmt::format("{:016x}", hash); }

std::string seal_of(std::uint64_t key, std::string_view code) { return digits_of(model::content_hash(code) ^ key); }

}  // namespace

CodeCache CodeCache::of_user(const char* kind) {
  if (const char* const chosen = secure_getenv("PTXGEN_CACHE_DIR"))
    return CodeCache{*chosen == '\0' ? fs::path{} : fs::path{chosen} / kind};
  for (const auto& [variable, below] : {std::pair{"XDG_CACHE_HOME", "ptxgen"}, {"HOME", ".cache/ptxgen"}}) {
    const char* const folder = secure_getenv(variable);
    if (folder && *folder == '/') return CodeCache{fs::path{folder} / below / kind};
  }
  return CodeCache{};
}

fs::path CodeCache::path_of(std::uint64_t key) const { return folder_ / digits_of(key).append(kEntryEnding); }

std::optional<std::string> CodeCache::find(std::uint64_t key) const {
  if (folder_.empty()) return std::nullopt;
  std::error_code unreadable;
  std::optional<std::string> entry = read_file(path_of(key), unreadable);
  if (!entry || entry->size() < kHashDigits) return std::nullopt;
  const std::string seal = entry->substr(entry->size() - kHashDigits);
  entry->resize(entry->size() - kHashDigits);
  if (seal != seal_of(key, *entry)) return std::nullopt;
  utimensat(AT_FDCWD, path_of(key).c_str(), nullptr, 0);
  return entry;
}

void CodeCache::keep(std::uint64_t key, const std::string& code) const {
  if (folder_.empty()) return;
  std::error_code unwritable;
  fs::create_directories(folder_, unwritable);
  std::string unfinished = (folder_ / "XXXXXX").string().append(kUnfinishedEnding);
  const int file = mkostemps(unfinished.data(), kUnfinishedEnding.size(), O_CLOEXEC);
  if (file < 0) return;
  // So that a filled folder can be shipped to other users.
  fchmod(file, S_IRUSR | S_IWUSR | S_IRGRP | S_IROTH);
  const std::string entry = code + seal_of(key, code);
  const bool whole = write(file, entry.data(), entry.size()) == std::ssize(entry);
  if (close(file) != 0 || !whole || rename(unfinished.c_str(), path_of(key).c_str()) != 0) unlink(unfinished.c_str());
}

void CodeCache::trim() const {
  std::multimap<fs::file_time_type, fs::path, std::greater<>> newest_first;
  std::error_code error, gone;
  for (fs::directory_iterator file{folder_, error}; !error && file != end(file); file.increment(error)) {
    const fs::file_time_type used = file->last_write_time(gone);
    const std::string& name = file->path().native();
    if (name.ends_with(kEntryEnding)) newest_first.emplace(used, name);
    if (name.ends_with(kUnfinishedEnding) && used + kAbandonedAfter < fs::file_time_type::clock::now())
      unlink(name.c_str());
  }
  std::uintmax_t total = 0;
  for (const auto& [used, path] : newest_first) {
    const std::uintmax_t bytes = fs::file_size(path, gone);
    if (gone) continue;
    total += bytes;
    if (total > most_bytes_) unlink(path.c_str());
  }
}

}  // namespace ptxgen::runtime
