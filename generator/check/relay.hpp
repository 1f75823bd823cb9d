#pragma once

#include "generator/bytes.hpp"
#include "generator/check/device.hpp"

namespace ptxgen::generator {

/// Plays the layer before the kernel under test: a kernel that lets its successor start at once, and only then writes
/// that one's input. A successor that reads before `griddepcontrol.wait` faults in the simulator, and races on a GPU.
class Relay {
 public:
  /// `contents` is a whole number of 16-bit words, and `destination` is aligned to one.
  Relay(const Device& device, const ptx::Target& target, ByteView contents, runtime::Buffer destination);

  void launch() const;

 private:
  LoadedKernel kernel_;
  runtime::DeviceMemory source_;
  runtime::Buffer destination_;
};

}  // namespace ptxgen::generator
