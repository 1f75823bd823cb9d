#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <stdexcept>
#include <string>
#include <string_view>

#include "generator/error.hpp"
#include "generator/files.hpp"
#include "generator/spec/spec.hpp"

namespace ptxgen::test {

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
  std::string read(std::string_view name) const { return generator::read_file(path_ / name); }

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
      state = generator::read_file(entry) + std::to_string(entry.last_write_time().time_since_epoch().count());
    }
    return entries;
  }

 private:
  std::filesystem::path path_;
};

/// A spec with one kernel, named "k", that has these keys besides.
inline std::string spec_with(std::string_view keys) {
  return R"({"kernels": [{"name": "k", )" + std::string{keys} + "}]}";
}

inline emitters::Problem problem_with(std::string_view keys) {
  return generator::parse_spec(spec_with(keys), "test.json").problems.front();
}

/// The message with which `action` refuses its input.
template <class Action>
std::string refusal_of(Action action) {
  try {
    action();
  } catch (const generator::InputError& error) {
    return error.what();
  }
  return "(accepted)";
}

}  // namespace ptxgen::test

#define CHECK_MENTIONS(text, part)                            \
  do {                                                        \
    const std::string whole_text{text};                       \
    const std::string wanted_part{part};                      \
    INFO(whole_text, " should mention: ", wanted_part);       \
    CHECK(whole_text.find(wanted_part) != std::string::npos); \
  } while (false)
