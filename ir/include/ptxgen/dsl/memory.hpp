// Pointers, loads and stores. An access is as wide as what is known of its address allows.
#pragma once

#include <cstdint>
#include <vector>

#include "ptxgen/dsl/value.hpp"

namespace ptxgen::dsl {

enum class Space : std::uint8_t {
  Global,
  /// Global memory that no running kernel writes. ptxas may move such a load above `wait_for_previous_kernel`.
  ReadOnly,
  Shared,
};

/// An address in bytes.
class Ptr {
 public:
  Ptr() = default;
  Ptr(Space space, const Value& address) : space_(space), address_(address) {}

  Space space() const { return space_; }
  const Value& address() const { return address_; }

  Ptr operator+(const Value& bytes) const;

  /// The same address, with a promise about it.
  Ptr multiple_of(std::uint64_t bytes) const { return {space_, address_.multiple_of(bytes)}; }

  /// Element `index` of an array of `stride` bytes each. In global memory the product may pass 2^32.
  Ptr at(const U32& index, const Value& stride) const;

 private:
  Space space_ = Space::Global;
  Value address_;
};

using Words = std::vector<U32>;

/// 1, 2 or 4 bytes, zero-extended; 0 where `guard` is false.
U32 load(const Ptr& from, int bytes, const Pred& guard = true);

inline F32 load_f32(const Ptr& from, const Pred& guard = true) { return load(from, 4, guard).reinterpret(Type::F32); }

/// `bytes` bytes, a multiple of 4. Only the first `valid_bytes` are touched, and the rest read as zeros.
Words load_words(const Ptr& from, int bytes, const U32& valid_bytes);
inline Words load_words(const Ptr& from, int bytes) { return load_words(from, bytes, bytes); }

/// All of them, or zeros where `guard` is false.
Words load_words_if(const Pred& guard, const Ptr& from, int bytes);

/// Four bytes at any address. In shared memory they come out of the aligned words that hold them, so those must be
/// there whole.
U32 load_unaligned(const Ptr& from, const Pred& guard = true);

// These two may come before `wait_for_previous_kernel`.
/// A word of global memory that an earlier kernel may still be writing. It is good only for choosing what to prefetch.
U32 peek(const Ptr& at);
/// Starts to bring `kPrefetchBytes` aligned bytes of global memory into L2.
void prefetch(const Ptr& at, const Pred& guard = true);
inline constexpr int kPrefetchBytes = 128;

/// The low 1, 2 or 4 bytes of `value`.
void store(const Ptr& to, const U32& value, int bytes, const Pred& guard = true);
void store_words(const Ptr& to, const Words& words, const Pred& guard = true);
inline void store_f32(const Ptr& to, const F32& value, const Pred& guard = true) {
  store(to, value.reinterpret(Type::U32), 4, guard);
}

}  // namespace ptxgen::dsl
