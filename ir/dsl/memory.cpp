#include "ptxgen/dsl/memory.hpp"

#include <algorithm>
#include <stdexcept>

namespace ptxgen::dsl {
namespace {

using ptx::Op;

constexpr int kWidestAccess = 16;

ptx::Opcode access(Op op, int bytes) {
  if (bytes < 4) return {op, bytes == 1 ? Type::U8 : Type::U16};
  return {op, Type::B32, Type::None, bytes / 4};
}

void require_word_or_less(int bytes) {
  if (bytes != 1 && bytes != 2 && bytes != 4)
    throw std::logic_error("load and store move 1, 2 or 4 bytes; for more, use load_words or store_words");
}

Op load_op(Space space) {
  if (space == Space::Shared) return Op::LoadShared;
  return space == Space::ReadOnly ? Op::LoadReadOnly : Op::LoadGlobal;
}

/// The widest access that tiles `bytes` bytes at `at`.
int access_bytes(const Ptr& at, int bytes) { return at.address().alignment(Value{bytes}.alignment(kWidestAccess)); }

Words load_pieces(const Ptr& from, int bytes, int piece, const auto& guard_at) {
  Words words((bytes + 3) / 4);
  for (int offset = 0; offset < bytes; offset += piece) {
    const auto loaded =
        instruction(nullptr, access(load_op(from.space()), piece), {(from + offset).address()}, guard_at(offset));
    if (piece >= 4) {
      std::ranges::copy(loaded, words.begin() + offset / 4);
    } else {
      words[offset / 4] = words[offset / 4] | loaded[0].at_most((1 << 8 * piece) - 1) << offset % 4 * 8;
    }
  }
  return words;
}

void store_pieces(const Ptr& to, const Words& words, int bytes, const Pred& guard) {
  if (to.space() == Space::ReadOnly) throw std::logic_error("weights and tables are read-only, and take no store");
  const Op op = to.space() == Space::Shared ? Op::StoreShared : Op::StoreGlobal;
  const int piece = access_bytes(to, bytes);
  for (int offset = 0; offset < bytes; offset += piece) {
    std::vector<Value> inputs{(to + offset).address()};
    for (int word = 0; word < std::max(piece / 4, 1); ++word)
      inputs.push_back(words[offset / 4 + word] >> offset % 4 * 8);
    instruction(nullptr, access(op, piece), inputs, guard);
  }
}

}  // namespace

Ptr Ptr::operator+(const Value& bytes) const {
  return {space_, address_ + (space_ == Space::Shared ? bytes : Value{widen(bytes)})};
}

Ptr Ptr::at(const U32& index, const Value& stride) const {
  return *this + (space_ == Space::Shared ? index * stride : Value{mul_wide(index, stride)});
}

U32 load(const Ptr& from, int bytes, const Pred& guard) {
  require_word_or_less(bytes);
  return load_words_if(guard, from, bytes)[0];
}

U32 load_unaligned(const Ptr& from, const Pred& guard) {
  if (from.space() != Space::Shared || from.address().alignment(4) == 4) return load(from, 4, guard);
  // Whole words of the constant stay apart, so that neighbouring loads share their arithmetic and their words.
  const std::uint64_t far = from.address().addend() / 4 * 4;
  const U32 near = from.address().without_addend() + from.address().addend() % 4, skew = near % 4;
  const U32 first = skew.constant() ? near - skew : near & ~3U;
  const U32 last = skew.constant() ? first + 4 : (near + 3) & ~3U;
  const auto word = [&](const U32& address) { return load({Space::Shared, address + far}, 4, guard); };
  return permute_bytes(word(first), word(last), 0x3210 + skew * 0x1111);
}

Words load_words(const Ptr& from, int bytes, const U32& valid_bytes) {
  const int piece = valid_bytes.alignment(access_bytes(from, bytes));
  // Where the count is a multiple of a wider piece, one comparison serves all of that piece.
  const int decided_together = valid_bytes.alignment(Value{bytes}.alignment(bytes));
  return load_pieces(from, bytes, piece, [&](int offset) { return offset - offset % decided_together < valid_bytes; });
}

Words load_words_if(const Pred& guard, const Ptr& from, int bytes) {
  return load_pieces(from, bytes, access_bytes(from, bytes), [&](int) { return guard; });
}

U32 peek(const Ptr& at) { return instruction(nullptr, access(Op::PeekGlobal, 4), {at.address()})[0]; }

void prefetch(const Ptr& at, const Pred& guard) { instruction(nullptr, {Op::PrefetchGlobal}, {at.address()}, guard); }

void store(const Ptr& to, const U32& value, int bytes, const Pred& guard) {
  require_word_or_less(bytes);
  store_pieces(to, {value}, bytes, guard);
}

void store_words(const Ptr& to, const Words& words, const Pred& guard) {
  store_pieces(to, words, 4 * static_cast<int>(words.size()), guard);
}

}  // namespace ptxgen::dsl
