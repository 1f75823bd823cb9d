// One file of a model, read through a small buffer, so that no size in its header decides how much memory is taken.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "generator/bytes.hpp"

namespace ptxgen::generator {

inline constexpr std::uint64_t kMaxHeaderBytes = 256 << 20;
inline constexpr std::uint64_t kMaxNameBytes = 65535;
inline constexpr std::size_t kMaxHeaderNesting = 64;

/// Throws InputError. The path is escaped if need be, since a folder or an index may have given it.
[[noreturn]] void fail_in(const std::filesystem::path& path, std::string_view message);

class ModelFile {
 public:
  explicit ModelFile(std::filesystem::path path);
  ModelFile(const ModelFile&) = delete;
  ModelFile& operator=(const ModelFile&) = delete;
  ~ModelFile();

  std::uint64_t size() const { return size_; }
  void read_at(std::uint64_t offset, std::span<std::uint8_t> bytes) const;

  // The header is read in order. It ends with the file or at the limit, unless it is given a length.

  void limit_header(std::uint64_t bytes);
  std::uint64_t position() const { return buffered_to_ - (last_ - next_); }
  bool at_end() const { return position() == header_end_; }

  /// Refuses a header that has no room left for `count` things of at least `bytes` each.
  void require(std::uint64_t count, std::uint64_t bytes, std::string_view things) const;

  char peek() {
    if (next_ == last_) refill();
    return static_cast<char>(*next_);
  }
  char get() {
    if (next_ == last_) refill();
    return static_cast<char>(*next_++);
  }
  void skip(std::uint64_t bytes);

  /// Little-endian, of up to 8 bytes.
  std::uint64_t number(int bytes);

  [[noreturn]] void fail(std::string_view message) const { fail_in(path_, message); }
  [[noreturn]] void fail_here(std::string_view message) const;
  [[noreturn]] void fail_at_end() const { fail_here("the header runs " + beyond_end()); }

 private:
  void refill();
  void seek(std::uint64_t offset);
  std::string beyond_end() const;

  std::filesystem::path path_;
  int descriptor_ = -1;
  std::uint64_t size_ = 0;
  std::uint64_t header_end_ = 0;
  std::uint64_t buffered_to_ = 0;  ///< The offset in the file of `last_`.
  std::array<std::uint8_t, 1 << 16> buffer_;
  const std::uint8_t* next_ = nullptr;
  const std::uint8_t* last_ = nullptr;
};

}  // namespace ptxgen::generator
