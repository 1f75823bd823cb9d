// What some nodes of a graph are translated to.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <fmt/format.h>

#include "integrations/ggml/translate/array.hpp"

namespace ptxgen::ggml {

/// The members of a JSON object. No text is a user's, so none needs escaping.
class Keys {
 public:
  /// A number, a boolean, or text that is JSON already.
  template <class Value>
  Keys& add(std::string_view key, const Value& value) {
    fmt::format_to(std::back_inserter(text_), R"({}"{}": {})", text_.empty() ? "" : ", ", key, value);
    return *this;
  }

  Keys& choose(std::string_view key, std::string_view choice) { return add(key, fmt::format(R"("{}")", choice)); }
  Keys& choose(std::string_view key, ggml_type type) { return choose(key, ggml_type_name(type)); }

  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

/// A launch of the kernel that the keys describe.
struct Call : Keys {
  struct Operand {
    std::string name;
    Place place;
    bool written;
  };

  explicit Call(std::string_view op) { choose("op", op); }

  /// A size that is given at launch.
  Call& range(const std::string& key, std::int64_t value, std::int64_t most);
  Call& reads(std::string name, const Place& place);
  Call& writes(std::string name, const Place& place);

  std::map<std::string, std::int64_t, std::less<>> values;
  std::vector<Operand> operands;
};

struct Copy {
  Place to, from;
};

/// Of f32s.
struct Fill {
  Place to;
  float value;
};

struct Step {
  using Action = std::variant<Call, Copy, Fill>;
  static constexpr std::size_t kScratchAlignment = 256;

  /// Tells the kernel if its operands are poorly aligned.
  void launch(Call call);

  Place reserve(std::size_t bytes);
  Array temporary(ggml_type type, const Array::Extents& extents);

  /// Each place that an action reads, or each that one writes.
  std::vector<Place*> places(bool written);

  std::vector<Action> actions;
  std::size_t scratch_bytes = 0;
};

/// The end of a range of rows that serves any tensor with that stride.
std::int64_t most_rows(std::int64_t stride);

/// The same for kernels whose variants depend on it. All usual batches share one.
std::int64_t most_tokens(std::int64_t tokens);

}  // namespace ptxgen::ggml
