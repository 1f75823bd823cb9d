#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "runtime/driver.hpp"

namespace ptxgen::runtime {

/// What choosing a target and planning a launch need to know of a device and its driver.
struct DeviceInfo {
  std::string name;
  int capability = 0;  ///< 10 * major + minor.
  int sm_count = 0;    ///< In a green context, those of its partition.
  int max_shared_bytes = 0;
  int driver_version = 0;
  int ordinal = 0;
  bool reaches_pageable_memory = false;
};

/// What a stream does with the work that it is given.
struct Capture {
  enum class State : std::uint8_t {
    None,
    Recording,
    Ruined,    ///< An illegal call has already invalidated its capture.
    Implicit,  ///< It is the legacy stream while a blocking stream is captured: to use it would ruin that capture.
  };

  State state = State::None;
  std::uint64_t id = 0;  ///< Never reused in a process.
  cu::Graph graph = nullptr;
};

/// A CUDA context. It need not be current: whatever uses one makes it so for the length of the call.
class Context {
 public:
  /// Borrows the context that `stream` belongs to, which for the default streams is the thread's current one.
  static Context of(const Driver& driver, cu::Stream stream);

  /// A device's primary context, retained while any copy of the result lives.
  static Context primary(const Driver& driver, int ordinal = 0);

  const Driver& driver() const { return *driver_; }
  cu::Context handle() const { return identity_.handle; }
  std::uint64_t id() const { return identity_.id; }

  /// Asks the driver each time.
  DeviceInfo device() const;

  /// Waits for the work in `stream`, and throws if any of it failed.
  void synchronize(cu::Stream stream = nullptr) const;

  /// The context must be current.
  Capture capture(cu::Stream stream) const;

  bool is_capturing(cu::Stream stream) const;

  /// Calls `release` in this context and gives true, unless the context is gone and took its resources with it. For
  /// destructors.
  bool release(const std::function<void()>& release) const noexcept;

  bool operator==(const Context& other) const { return identity_ == other.identity_; }

  /// A primary context and its green contexts do.
  bool shares_memory_with(const Context& other) const { return memory_owner_ == other.memory_owner_; }

 private:
  struct Identity {
    cu::Context handle = nullptr;
    std::uint64_t id = 0;  ///< A handle outlives a device reset, which its modules and memory do not.

    bool operator==(const Identity&) const = default;
  };

  Context(const Driver& driver, cu::Context handle, std::shared_ptr<void> retained);
  Identity identify(cu::Context handle) const;
  bool is_alive() const noexcept;
  bool is_green() const { return identity_ != memory_owner_; }
  int sm_count_of_partition() const;

  const Driver* driver_;
  Identity identity_;
  Identity memory_owner_;
  std::shared_ptr<void> retained_;
};

/// Makes a context current on this thread, and puts back what was there before.
class ContextScope {
 public:
  explicit ContextScope(const Context& context);
  ~ContextScope();
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;

 private:
  const Driver& driver_;
  bool pushed_ = false;
};

/// Lets this thread allocate, free and load while another stream is being captured, which would otherwise ruin that
/// capture.
class RelaxedCaptureScope {
 public:
  explicit RelaxedCaptureScope(const Driver& driver);
  ~RelaxedCaptureScope();
  RelaxedCaptureScope(const RelaxedCaptureScope&) = delete;
  RelaxedCaptureScope& operator=(const RelaxedCaptureScope&) = delete;

 private:
  const Driver& driver_;
  int mode_ = cu::kCaptureModeRelaxed;
};

}  // namespace ptxgen::runtime
