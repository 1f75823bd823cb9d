#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <vector>

namespace ptxgen::generator {

static_assert(std::endian::native == std::endian::little, "operands are little-endian and read in place");

using Bytes = std::vector<std::uint8_t>;
using ByteView = std::span<const std::uint8_t>;

/// Fills outputs and guards. It is a NaN in every float type, so whatever reads it or fails to overwrite it shows.
inline constexpr std::uint8_t kPoison = 0xFF;

template <class T>
T load(const std::uint8_t* at) {
  T value;
  std::memcpy(&value, at, sizeof value);
  return value;
}

template <class T>
void store(std::uint8_t* at, T value) {
  std::memcpy(at, &value, sizeof value);
}

inline void append(Bytes& bytes, Bytes more) {
  if (bytes.empty()) return bytes.swap(more);
  bytes.insert(bytes.end(), more.begin(), more.end());
}

inline ByteView view_bytes(std::string_view text) {
  return {reinterpret_cast<const std::uint8_t*>(text.data()), text.size()};
}

inline std::string_view view_text(ByteView bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace ptxgen::generator
