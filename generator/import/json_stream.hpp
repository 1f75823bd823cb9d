// JSON that programs wrote, read one value at a time. Unlike a JsonDocument it keeps nothing, not even a long string.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "generator/import/model_file.hpp"

namespace ptxgen::generator {

/// Each call takes the next value, and throws InputError if that is of another type.
class JsonStream {
 public:
  /// The rest of the file's header must be one object.
  static void read(ModelFile& file, const std::function<void(JsonStream&, const std::string& key)>& read_member);

  /// Each call of a function must take one value.
  void object(const std::function<void(const std::string& key)>& read_member);
  void list(const std::function<void()>& read_item);

  std::string string();  ///< Of at most kMaxNameBytes.
  std::uint64_t whole_number();
  double number();
  bool boolean();
  void skip();

  /// The first character of the next value, which stays unread.
  char next();

 private:
  explicit JsonStream(ModelFile& file) : file_(file) {}

  void expect(char wanted);
  bool enter(char open, char close);
  bool go_on(char close);
  void scan_string(std::string* text);
  void scan_word(std::string* text);
  std::uint32_t escaped_code();

  ModelFile& file_;
  int depth_ = 0;
};

}  // namespace ptxgen::generator
