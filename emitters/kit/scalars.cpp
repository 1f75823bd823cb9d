#include "emitters/kit/scalars.hpp"

#include <algorithm>
#include <bit>

#include "ptxgen/dsl/convert.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;
using model::Element;

bool is_half(Element element) { return element == Element::F16 || element == Element::BF16; }

/// Indices of places that follow each other in memory.
using Run = std::vector<std::size_t>;

/// The first of the places that is known to be `place`; past the last if there is none.
std::size_t find(const std::vector<Ptr>& places, const Ptr& place) {
  return std::ranges::find_if(places, [&](const Ptr& other) { return other.address().same_as(place.address()); }) -
         places.begin();
}

/// Covers the distinct places with runs whose lengths are powers of two.
std::vector<Run> runs_of(const std::vector<Ptr>& places, int size) {
  std::vector<Run> runs;
  for (std::size_t first = 0; first < places.size(); ++first) {
    if (find(places, places[first]) != first || find(places, places[first] + std::int64_t{-size}) < places.size())
      continue;
    Run all;
    for (std::size_t next = first; next < places.size(); next = find(places, places[next] + size)) all.push_back(next);
    for (auto begin = all.begin(); begin != all.end(); begin += std::ssize(runs.back())) {
      runs.emplace_back(
          begin, begin + static_cast<std::ptrdiff_t>(std::bit_floor(static_cast<std::size_t>(all.end() - begin))));
    }
  }
  return runs;
}

Value unpack(Element element, const Words& words, int index) {
  const int size = info(element).block_bytes, word = index * size / 4;
  if (is_half(element)) return half_to_float(words[word], index % 2, half_type(element));
  if (size == 8) return join_words(words[word], words[word + 1]).reinterpret(register_type(element));
  return (words[word] >> index * size % 4 * 8).reinterpret(register_type(element));
}

/// The low `size` bytes of a word, 1 or 2, as the whole of one.
U32 extended(const U32& word, int size, bool is_signed) {
  if (is_signed) return permute_bytes(word, word, size == 1 ? 0x8880 : 0x9910);
  return word & (size == 1 ? 0xFF : 0xFFFF);
}

Words pack(Element element, const std::vector<Value>& values) {
  int size = info(element).block_bytes;
  Words words;
  if (is_half(element) && values.size() > 1) {
    for (std::size_t i = 0; i < values.size(); i += 2)
      words.push_back(floats_to_pair(values[i], values[i + 1], half_type(element)));
    return words;
  }
  for (const Value& value : values) {
    if (size == 8) {
      std::ranges::copy(split_words(value), std::back_inserter(words));
    } else {
      words.emplace_back(is_half(element) ? float_to_half(value, half_type(element)) : value.reinterpret(Type::U32));
    }
  }
  for (; size < 4 && words.size() > 1; size *= 2) {
    for (std::size_t i = 0; i < words.size() / 2; ++i)
      words[i] = permute_bytes(words[2 * i], words[2 * i + 1], size == 1 ? 0x40 : 0x5410);
    words.resize(words.size() / 2);
  }
  return words;
}

}  // namespace

Element sum_element(Element element) { return is_half(element) ? Element::F32 : element; }

Element bits_element(Element element) {
  constexpr std::array kBySize{Element::U8, Element::U16, Element::U32, Element::U64, Element::C128};
  return kBySize.at(std::countr_zero(static_cast<unsigned>(info(element).block_bytes)));
}

Type register_type(Element element) {
  if (sum_element(element) == Element::F32) return Type::F32;
  if (element == Element::F64) return Type::F64;
  return info(element).block_bytes == 8 ? Type::U64 : Type::U32;
}

Value converted(const Value& value, Element from, Element to) {
  const Type type = register_type(to);
  if (!is_integer(from)) {
    if (value.is(0)) return Value::from_bits(type, 0);
    return value.type() == type ? value : compute({ptx::Op::Convert, type, value.type()}, {value});
  }
  const int size = info(from).block_bytes;
  if (info(to).block_bytes <= size) return value.type() == type ? value : Value{narrow(value)};
  const U32 word = size == 4 ? U32{value} : extended(value, size, is_signed_integer(from));
  if (type == Type::U32) return word;
  return is_signed_integer(from) ? sign_extend(word) : widen(word);
}

std::vector<Value> load_scalars(Element element, const std::vector<Ptr>& places, const Pred& guard) {
  const int size = info(element).block_bytes;
  std::vector<Value> values(places.size());
  for (const Run& run : runs_of(places, size)) {
    const int bytes = size * static_cast<int>(run.size());
    const Words words =
        bytes < 4 ? Words{load(places[run[0]], bytes, guard)} : load_words_if(guard, places[run[0]], bytes);
    for (std::size_t i = 0; i < run.size(); ++i) values[run[i]] = unpack(element, words, static_cast<int>(i));
  }
  for (std::size_t i = 0; i < places.size(); ++i) values[i] = values[find(places, places[i])];
  return values;
}

void store_scalars(Element element, const std::vector<Ptr>& places, const std::vector<Value>& values,
                   const Pred& guard) {
  const int size = info(element).block_bytes;
  for (const Run& run : runs_of(places, size)) {
    std::vector<Value> in_order;
    for (const std::size_t index : run) in_order.push_back(values[index]);
    const Words words = pack(element, in_order);
    if (const int bytes = size * static_cast<int>(run.size()); bytes < 4) {
      store(places[run[0]], words[0], bytes, guard);
    } else {
      store_words(places[run[0]], words, guard);
    }
  }
}

void store_sums(const Kernel& k, const tile::Accumulator& sums, const tile::SharedTile& to, Element element) {
  const auto store_each = [&](const auto& places, const auto& values) { store_scalars(element, places, values, true); };
  sums.store(k, to, half_type(element), store_each);
}

}  // namespace ptxgen::emitters
