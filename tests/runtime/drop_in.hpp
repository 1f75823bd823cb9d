// For programs that see only the public API, and are linked to the simulator's libcuda.so.1.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include <doctest/doctest.h>

#include "ptxgen.hpp"

extern "C" {
int cuInit(unsigned flags);
int cuCtxCreate_v2(void** context, unsigned flags, int device);
int cuCtxDestroy_v2(void* context);
int cuCtxSynchronize();
int cuMemAlloc_v2(std::uint64_t* address, std::size_t bytes);
int cuMemcpyHtoD_v2(std::uint64_t address, const void* data, std::size_t bytes);
int cuMemcpyDtoH_v2(void* data, std::uint64_t address, std::size_t bytes);
}

namespace ptxgen::test {

/// A current context, which frees its buffers when it goes.
class DropIn {
 public:
  DropIn() {
    REQUIRE(cuInit(0) == 0);
    REQUIRE(cuCtxCreate_v2(&context_, 0, 0) == 0);
  }
  DropIn(const DropIn&) = delete;
  DropIn& operator=(const DropIn&) = delete;
  ~DropIn() { cuCtxDestroy_v2(context_); }

  static ptxgen_device_buffer allocate(std::uint64_t bytes) {
    ptxgen_device_buffer buffer{0, bytes};
    if (bytes != 0) REQUIRE(cuMemAlloc_v2(&buffer.address, bytes) == 0);
    return buffer;
  }

  template <class Item>
  static ptxgen_device_buffer upload(const std::vector<Item>& items) {
    const ptxgen_device_buffer buffer = allocate(items.size() * sizeof(Item));
    REQUIRE(cuMemcpyHtoD_v2(buffer.address, items.data(), buffer.bytes) == 0);
    return buffer;
  }

  template <class Item>
  static std::vector<Item> download(ptxgen_device_buffer buffer) {
    std::vector<Item> items(buffer.bytes / sizeof(Item));
    REQUIRE(cuCtxSynchronize() == 0);
    REQUIRE(cuMemcpyDtoH_v2(items.data(), buffer.address, buffer.bytes) == 0);
    return items;
  }

 private:
  void* context_ = nullptr;
};

template <class Action>
void check_fails(ptxgen_status status, const std::string& words, Action action) {
  try {
    action();
    FAIL_CHECK("no error, but expected: ", words);
  } catch (const Error& error) {
    const std::string message = error.what();
    INFO(message, " should mention: ", words);
    CHECK(error.status() == status);
    CHECK(message.find(words) != std::string::npos);
  }
}

}  // namespace ptxgen::test
