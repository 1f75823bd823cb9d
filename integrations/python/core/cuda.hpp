// The calls of the CUDA driver that the package makes itself, declared here so that building needs no toolkit.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "ptxgen.h"

namespace ptxgen::python::cuda {

using Address = std::uint64_t;

/// Opens the driver for the runtime too. Call it once, before all else here. Failures throw ptxgen::Error.
void open(const std::string& path);

/// While it lives, the device's primary context is current: the one that PyTorch, CuPy and JAX work in.
class OnDevice {
 public:
  explicit OnDevice(int ordinal);
  OnDevice(const OnDevice&) = delete;
  OnDevice& operator=(const OnDevice&) = delete;
  ~OnDevice();

 private:
  bool pushed_ = false;
};

class Memory {
 public:
  Memory(int ordinal, std::size_t bytes);
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  ~Memory();

  Address address() const { return address_; }

 private:
  void* context_;
  Address address_ = 0;
};

// These need a current context. Host memory is the caller's again when they return.

void upload(Address to, Address from, std::size_t bytes);
void download(Address to, Address from, std::size_t bytes);
void wait_for(ptxgen_stream stream);

}  // namespace ptxgen::python::cuda
