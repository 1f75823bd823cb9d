#include "runtime/read_file.hpp"

#include <cerrno>
#include <cstdio>
#include <memory>

namespace ptxgen::runtime {
namespace {

struct FileCloser {
  void operator()(std::FILE* file) const { std::fclose(file); }
};

}  // namespace

std::optional<std::string> read_file(const std::filesystem::path& path, std::error_code& error) {
  const std::uintmax_t size = std::filesystem::file_size(path, error);
  if (!error) {
    std::string text(size, '\0');
    if (const std::unique_ptr<std::FILE, FileCloser> file{std::fopen(path.c_str(), "rbe")}) {
      text.resize(std::fread(text.data(), 1, text.size(), file.get()));
      if (std::ferror(file.get()) == 0) return text;
    }
    error.assign(errno, std::generic_category());
  } else if (error == std::errc::no_such_file_or_directory || error == std::errc::not_a_directory ||
             error == std::errc::is_a_directory || error == std::errc::not_supported) {
    error.clear();
  }
  return std::nullopt;
}

}  // namespace ptxgen::runtime
