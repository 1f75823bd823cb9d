// What every function of the C API does at its boundary: no exception leaves, and no pointer or struct is trusted.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <span>
#include <string_view>
#include <vector>

#include "ptxgen.h"
#include "runtime/model/fail.hpp"

namespace ptxgen::c_api {

using model::fail;
using model::Status;

/// Makes the exception that is being handled the thread's last error.
ptxgen_status record_exception() noexcept;

template <class Body>
ptxgen_status guarded(Body body) noexcept {
  try {
    body();
    return PTXGEN_OK;
  } catch (...) {
    return record_exception();
  }
}

template <class T>
T& required(T* pointer, std::string_view name) {
  if (!pointer) fail(Status::InvalidArgument, "'{}' is null", name);
  return *pointer;
}

template <class T>
std::span<const T> array(const T* items, std::size_t count, std::string_view name) {
  return count == 0 ? std::span<const T>() : std::span(&required(items, name), count);
}

/// A result, which is null unless the call succeeds.
template <class Handle>
Handle*& cleared(Handle** result, std::string_view name) {
  return required(result, name) = nullptr;
}

template <class Items>
auto& item_at(Items& items, std::size_t index, std::string_view what) {
  if (index >= items.size()) fail(Status::InvalidArgument, "there is no {} {}, but only {}", what, index, items.size());
  return items[index];
}

/// A struct may end after any of its fields. The size of a pointer, or one that is not aligned, is a slip.
template <class Struct>
std::size_t checked_size(const Struct* given, std::string_view name) {
  const std::size_t size = required(given, name).struct_size;
  if (size <= sizeof size || size % alignof(Struct) != 0) {
    fail(Status::InvalidArgument, "set '{}->struct_size' to the size of the struct", name);
  }
  return size;
}

/// Fields that a smaller struct lacks are zero. Those that a larger one adds must be.
template <class Struct>
Struct read_struct(const Struct* given, std::string_view name) {
  const std::span bytes(reinterpret_cast<const std::byte*>(given), checked_size(given, name));
  const std::size_t shared = std::min(bytes.size(), sizeof(Struct));
  if (std::ranges::any_of(bytes.subspan(shared), [](std::byte byte) { return byte != std::byte{0}; })) {
    fail(Status::InvalidArgument, "'{}' sets fields that this runtime does not know; upgrade the runtime", name);
  }
  Struct known{};
  std::memcpy(&known, given, shared);
  return known;
}

template <class Struct>
void write_struct(Struct* given, std::string_view name, Struct value) {
  value.struct_size = checked_size(given, name);
  std::memset(given, 0, value.struct_size);
  std::memcpy(given, &value, std::min(value.struct_size, sizeof(Struct)));
}

}  // namespace ptxgen::c_api
