// A folder of compiled code, such as cubins, which processes share. Nothing here fails: what cannot be read is
// compiled again, and what cannot be written is not kept.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

namespace ptxgen::runtime {

class CodeCache {
 public:
  static constexpr std::uintmax_t kDefaultBytes = std::uintmax_t{1} << 30;

  /// Without a folder it keeps nothing.
  explicit CodeCache(std::filesystem::path folder = {}, std::uintmax_t most_bytes = kDefaultBytes)
      : folder_(std::move(folder)), most_bytes_(most_bytes) {}

  /// The folder `kind` under PTXGEN_CACHE_DIR, or else in the user's cache folder.
  static CodeCache of_user(const char* kind = "cubins");

  /// `key` is a hash of all that the code depends on.
  std::optional<std::string> find(std::uint64_t key) const;
  void keep(std::uint64_t key, const std::string& code) const;

  /// Removes the least recently used entries beyond the limit, and what killed writers left.
  void trim() const;

 private:
  std::filesystem::path path_of(std::uint64_t key) const;

  std::filesystem::path folder_;
  std::uintmax_t most_bytes_;
};

}  // namespace ptxgen::runtime
