// Reading where arrays lie, whichever library made them.
#pragma once

#include <cstdint>
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "integrations/python/core/launch.hpp"

namespace ptxgen::python {

namespace nb = nanobind;

/// A device is a GPU's ordinal, or one of these.
inline constexpr int kHost = -1, kForeignDevice = -2;

/// Arrays that are not aligned to this get kernels of their own.
inline constexpr std::uint64_t kFullAlignment = 16;

struct View {
  using Integers = std::vector<std::int64_t>;
  /// DLPack's code, and the bits of an element.
  using Type = std::pair<std::uint8_t, int>;

  std::uint64_t address = 0;
  int device = kHost;
  Type type;
  Integers shape;
  Integers strides;  ///< In elements.
  bool writable = true;
  nb::object owner;  ///< Keeps the memory alive.

  /// Takes strides in bytes, as NumPy has them. Nothing if they or the address split an element.
  static std::optional<View> of_bytes(std::uint64_t address, int device, Type type, Integers shape, Integers strides,
                                      bool writable, nb::object owner);
  static View of_capsule(nb::handle capsule);
  /// Dense, in memory of its own.
  static View allocate(Integers shape, Type type, int device);
  /// An object that any library's from_dlpack takes.
  nb::object exported() const;
};

/// A View's fields, borrowed.
struct Layout {
  std::uint64_t address;
  int device;
  View::Type type;
  std::span<const std::int64_t> shape;
  std::span<const std::int64_t> strides;
  bool writable = true;
  bool is_tensor = false;

  Span span() const;
};

/// `reader` gives an array of exactly this type as a View, or None if it must be copied first. For PyTorch's tensors it
/// is the capsule of DLPack's exchange API, which spares a call into Python.
void set_reader(nb::handle type, nb::handle reader);

/// Nothing if the array has no reader, or that refuses it. Unless it is a tensor, `array` becomes its View, and the
/// result lasts as long as that.
std::optional<Layout> read(nb::object& array);

std::optional<View> view_of(nb::handle array);
Span span_of(nb::handle array);

}  // namespace ptxgen::python
