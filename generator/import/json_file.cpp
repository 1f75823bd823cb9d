#include "generator/import/json_file.hpp"

#include <istream>
#include <streambuf>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "generator/import/name_text.hpp"

namespace ptxgen::generator {
namespace {

using nlohmann::json;

/// A value takes up to 200 bytes of memory, however short its text.
constexpr std::size_t kMaxHeaderValues = 5'000'000;

/// The parser's message about a bad value holds many copies of it. safetensors allows no longer header.
constexpr std::size_t kMaxValueBytes = 100 << 20;

bool is_blank(char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; }

/// Feeds a header to the parser, with quotes around the words that Python writes for floats that are not finite.
class HeaderText final : public std::streambuf {
 public:
  explicit HeaderText(ModelFile& file) : file_(file) {}

  bool has_run_out() const { return has_run_out_; }

 private:
  int_type underflow() override {
    has_run_out_ = file_.at_end();
    if (has_run_out_) return traits_type::eof();
    const char c = file_.get();
    // The parser would take it for the end of the text.
    if (c == '\0') file_.fail_here("found a zero byte where the JSON needs text");
    value_bytes_ = !is_in_string_ && c == ',' ? 0 : value_bytes_ + 1;
    if (value_bytes_ > kMaxValueBytes) {
      file_.fail_here(fmt::format("a value is longer than the limit of {} MiB", kMaxValueBytes >> 20));
    }
    piece_.assign(1, c);
    if (is_in_string_) {
      is_in_string_ = is_escaped_ || c != '"';
      is_escaped_ = !is_escaped_ && c == '\\';
    } else if (c == '"') {
      is_in_string_ = true;
    } else if (is_blank(c)) {
      // The parser keeps all blanks for its message, and spells out each line end in eight bytes.
      while (!file_.at_end() && is_blank(file_.peek())) file_.get();
      piece_ = " ";
    } else if (c == 'N' || c == 'I' || (c == '-' && file_.peek() == 'I')) {
      quote_word(c == 'N' ? "NaN" : c == 'I' ? "Infinity" : "-Infinity");
    }
    setg(piece_.data(), piece_.data(), piece_.data() + piece_.size());
    return traits_type::to_int_type(piece_[0]);
  }

  void quote_word(std::string_view word) {
    while (piece_.size() < word.size()) piece_ += file_.get();
    if (piece_ != word) file_.fail_here(fmt::format("found {} where the JSON needs a value", shown(piece_)));
    piece_ = fmt::format("\"{}\"", word);
  }

  ModelFile& file_;
  std::string piece_;
  std::size_t value_bytes_ = 0;
  bool is_in_string_ = false;
  bool is_escaped_ = false;
  bool has_run_out_ = false;
};

/// Builds the document from the parser's events, and stops as soon as it passes a limit.
class BoundedBuilder {
 public:
  BoundedBuilder(ModelFile& file, const HeaderText& text, RepeatedKeys repeats, json& root)
      : file_(file), text_(text), repeats_(repeats), root_(root) {}

  bool null() { return add(nullptr); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(std::int64_t value) { return add(value); }
  bool number_unsigned(std::uint64_t value) { return add(value); }
  bool number_float(double value, const std::string&) { return add(value); }
  bool string(std::string& value) { return add(std::move(value)); }
  bool binary(json::binary_t& value) { return add(std::move(value)); }
  bool start_object(std::size_t) { return open(json::object()); }
  bool start_array(std::size_t) { return open(json::array()); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }

  bool key(std::string& name) {
    if (name.size() > kMaxNameBytes) file_.fail_here(fmt::format("a name is longer than {} bytes", kMaxNameBytes));
    if (repeats_ == RepeatedKeys::Refuse && open_.back()->contains(name)) {
      file_.fail_here(fmt::format("an object repeats the key {}", shown(name)));
    }
    member_ = &(*open_.back())[name];
    return true;
  }

  bool parse_error(std::size_t, const std::string&, const json::exception& error) {
    if (values_ > 0 && open_.empty()) file_.fail_here("the header goes on after its JSON object; the file is damaged");
    if (text_.has_run_out()) file_.fail_at_end();
    // The library's own place is in the altered text, and what it last read may be huge, or unsafe to print.
    constexpr std::string_view kBeforeCause = " - ";
    std::string_view cause = error.what();
    if (dynamic_cast<const json::out_of_range*>(&error)) file_.fail_here("a number is too large");
    cause.remove_prefix(cause.find(kBeforeCause) + kBeforeCause.size());
    file_.fail_here(fmt::format("not JSON: {}", cause.substr(0, cause.find("; last read"))));
  }

 private:
  json& place(json value) {
    if (++values_ > kMaxHeaderValues) file_.fail(fmt::format("more than the limit of {} values", kMaxHeaderValues));
    if (!open_.empty()) {
      return open_.back()->is_array() ? open_.back()->emplace_back(std::move(value)) : *member_ = std::move(value);
    }
    if (!value.is_object()) file_.fail(fmt::format("found a JSON {}; expected an object", value.type_name()));
    return root_ = std::move(value);
  }

  bool add(json value) {
    place(std::move(value));
    return true;
  }

  bool open(json empty) {
    if (open_.size() == kMaxHeaderNesting) {
      file_.fail_here(fmt::format("nested more than {} levels deep", kMaxHeaderNesting));
    }
    open_.push_back(&place(std::move(empty)));
    return true;
  }

  bool close() {
    open_.pop_back();
    return true;
  }

  ModelFile& file_;
  const HeaderText& text_;
  RepeatedKeys repeats_;
  json& root_;
  std::vector<json*> open_;
  json* member_ = nullptr;
  std::size_t values_ = 0;
};

}  // namespace

json read_json_header(ModelFile& file, RepeatedKeys repeats) {
  HeaderText text{file};
  std::istream stream{&text};
  json root;
  BoundedBuilder builder{file, text, repeats, root};
  json::sax_parse(stream, &builder);
  return root;
}

json read_json_file(const std::filesystem::path& path, RepeatedKeys repeats) {
  ModelFile file{path};
  file.limit_header(file.size());
  return read_json_header(file, repeats);
}

}  // namespace ptxgen::generator
