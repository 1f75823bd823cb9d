#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <map>
#include <stdexcept>
#include <string>
#include <string_view>

namespace ptxgen::test {

inline std::string contents_of_file(const std::filesystem::path& path) {
  std::ifstream file{path, std::ios::binary};
  if (!file) throw std::runtime_error("cannot read " + path.string());
  return {std::istreambuf_iterator<char>{file}, {}};
}

/// A new, empty folder that lasts as long as this object.
class Scratch {
 public:
  Scratch() {
    std::string name = (std::filesystem::temp_directory_path() / "ptxgen test-XXXXXX").string();
    if (!mkdtemp(name.data())) throw std::runtime_error("cannot create a scratch folder");
    path_ = name;
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(std::string_view name) const { return path_ / name; }
  bool has(std::string_view name) const { return std::filesystem::exists(path_ / name); }
  std::string read(std::string_view name) const { return contents_of_file(path_ / name); }

  void write(std::string_view name, std::string_view contents) const {
    std::filesystem::create_directories((path_ / name).parent_path());
    std::ofstream{path_ / name, std::ios::binary} << contents;
  }

  /// Every folder, and every file with its contents and time.
  std::map<std::string, std::string> snapshot() const {
    std::map<std::string, std::string> entries;
    for (const auto& entry : std::filesystem::recursive_directory_iterator{path_}) {
      std::string& state = entries[entry.path().string()];
      if (!entry.is_regular_file()) continue;
      state = contents_of_file(entry) + std::to_string(entry.last_write_time().time_since_epoch().count());
    }
    return entries;
  }

 private:
  std::filesystem::path path_;
};

}  // namespace ptxgen::test
