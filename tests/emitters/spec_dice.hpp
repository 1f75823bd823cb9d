#pragma once

#include <random>
#include <string>

#include <fmt/format.h>

#include "generator/check/operands.hpp"
#include "runtime/model/weight_format.hpp"

namespace ptxgen::test {

/// Draws the keys of an entry in a spec, the same for a seed on every host. So every draw must be a statement or an
/// element of a braced list, since compilers differ in the order of arguments.
class SpecDice {
 public:
  explicit SpecDice(unsigned seed) : random_(seed) {}

  std::string keys;
  generator::Sizes sizes;  ///< For those that are ranged.

  int below(std::size_t count) { return static_cast<int>(random_() % count); }
  bool one_in(int count) { return below(count) == 0; }

  template <class T>
  T one_of(std::initializer_list<T> options) {
    return options.begin()[below(options.size())];
  }

  template <class Value>
  void add(const char* key, const Value& value) {
    const bool quoted = std::is_same_v<Value, const char*>;
    keys += fmt::format(R"({0}"{1}": {2}{3}{2})", keys.empty() ? "" : ", ", key, quoted ? "\"" : "", value);
  }

  /// A ranged one is launched with a multiple that is at least `least`.
  void add_size(const char* key, int most, int multiple, bool ranged, int least = 0) {
    if (!ranged) return add(key, most);
    add(key, fmt::format(R"({{"max": {}}})", most));
    sizes[key] = std::max(multiple * (1 + below(most / multiple)), least);
  }

  /// The keys that a format leaves open, but for a block. A `group` of 0 is a row.
  void add_format_choices(const model::WeightInfo& row, int group) {
    if (row.scale_key == model::ScaleKey::Group) {
      group == 0 ? add("group", one_of({"row"})) : add("group", group);
      add("scale", one_of({"f16", "bf16", "f32"}));
    }
    if (row.optional_plane) add(std::string{row.planes.back().name()}.c_str(), one_in(2));
    if (row.zero_offset) add("zero_offset", below(2));
    if (row.may_divide) add("tensor_scale_divides", one_in(2));
  }

 private:
  std::mt19937 random_;
};

}  // namespace ptxgen::test
