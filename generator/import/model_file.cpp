#include "generator/import/model_file.hpp"

#include <algorithm>
#include <cerrno>
#include <fcntl.h>
#include <system_error>
#include <unistd.h>
#include <utility>

#include <fmt/format.h>

#include "generator/error.hpp"
#include "generator/import/name_text.hpp"

namespace ptxgen::generator {
namespace {

std::string last_error() { return "cannot read: " + std::generic_category().message(errno); }

}  // namespace

void fail_in(const std::filesystem::path& path, std::string_view message) {
  const std::string& name = path.native();
  const bool is_plain = std::ranges::all_of(name, [](char c) { return c >= ' ' && c <= '~'; });
  throw InputError(fmt::format("{}: {}", is_plain ? name : json_string(as_utf8(name)), message));
}

ModelFile::ModelFile(std::filesystem::path path) : path_(std::move(path)) {
  // This also refuses a pipe, on which `open` would wait.
  std::error_code error;
  size_ = std::filesystem::file_size(path_, error);
  if (error) fail(error == std::errc::not_supported ? "not a regular file" : "cannot read: " + error.message());
  header_end_ = std::min(size_, kMaxHeaderBytes);
  descriptor_ = open(path_.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor_ < 0) fail(last_error());
}

ModelFile::~ModelFile() { close(descriptor_); }

void ModelFile::read_at(std::uint64_t offset, std::span<std::uint8_t> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = pread(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0) fail(last_error());
    if (count == 0) fail("the file became shorter while it was being read");
    offset += count;
    bytes = bytes.subspan(count);
  }
}

void ModelFile::limit_header(std::uint64_t bytes) {
  if (bytes > kMaxHeaderBytes) {
    fail(fmt::format("a header of {} bytes is above the limit of {} MiB", bytes, kMaxHeaderBytes >> 20));
  }
  header_end_ = std::min(size_, position() + bytes);
  require(bytes, 1, "bytes of header");
  seek(position());
}

void ModelFile::require(std::uint64_t count, std::uint64_t bytes, std::string_view things) const {
  if (count <= (header_end_ - position()) / bytes) return;
  fail_here(fmt::format("{} {} would run {}", count, things, beyond_end()));
}

void ModelFile::skip(std::uint64_t bytes) {
  require(bytes, 1, "bytes");
  if (std::cmp_greater(bytes, last_ - next_)) return seek(position() + bytes);
  next_ += bytes;
}

std::uint64_t ModelFile::number(int bytes) {
  std::uint64_t value = 0;
  for (int i = 0; i < bytes; ++i) value |= std::uint64_t{static_cast<std::uint8_t>(get())} << 8 * i;
  return value;
}

void ModelFile::fail_here(std::string_view message) const { fail(fmt::format("byte {}: {}", position(), message)); }

void ModelFile::refill() {
  if (at_end()) fail_at_end();
  const std::size_t bytes = std::min<std::uint64_t>(buffer_.size(), header_end_ - buffered_to_);
  read_at(buffered_to_, std::span{buffer_}.first(bytes));
  buffered_to_ += bytes;
  next_ = buffer_.data();
  last_ = next_ + bytes;
}

void ModelFile::seek(std::uint64_t offset) {
  buffered_to_ = offset;
  next_ = last_;
}

std::string ModelFile::beyond_end() const {
  if (header_end_ == size_) return "past the end of the file, which is truncated or damaged; get it again";
  if (header_end_ == kMaxHeaderBytes) return fmt::format("past a header's limit of {} MiB", kMaxHeaderBytes >> 20);
  return "past its stated length; the file is damaged";
}

}  // namespace ptxgen::generator
