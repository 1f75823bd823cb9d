#include "runtime/context.hpp"

#include <array>
#include <utility>

namespace ptxgen::runtime {

Context::Context(const Driver& driver, cu::Context handle, std::shared_ptr<void> retained)
    : driver_(&driver), identity_(identify(handle)), memory_owner_(identity_), retained_(std::move(retained)) {}

Context::Identity Context::identify(cu::Context handle) const {
  Identity identity{handle};
  if (driver_->cuCtxGetId) driver_->check(driver_->cuCtxGetId(handle, &identity.id), "identify the context");
  return identity;
}

Context Context::of(const Driver& driver, cu::Stream stream) {
  cu::Context owner = nullptr;
  cu::GreenContext green = nullptr;
  // Asking for the legacy stream's context would ruin the capture of a blocking stream. It is the current one.
  if (int status = 0; reinterpret_cast<std::uintptr_t>(stream) <= 1 &&
                      driver.cuStreamGetCaptureInfo_v2(stream, &status, nullptr, nullptr, nullptr, nullptr) ==
                          cu::kStreamCaptureImplicit) {
    driver.check(driver.cuCtxGetCurrent(&owner), "find the current context");
    return {driver, owner, nullptr};
  }
  // CUDA 12.5 brought both the later call and green contexts' streams, which the earlier call refuses until 13.0.
  driver.check(driver.cuStreamGetCtx_v2 ? driver.cuStreamGetCtx_v2(stream, &owner, &green)
                                        : driver.cuStreamGetCtx(stream, &owner),
               "find the stream's context");
  Context context{driver, owner, nullptr};
  if (green) {
    cu::Context part = nullptr;
    driver.check(driver.cuCtxFromGreenCtx(&part, green), "find the stream's green context");
    context.identity_ = context.identify(part);
  }
  return context;
}

Context Context::primary(const Driver& driver, int ordinal) {
  cu::Device device = 0;
  driver.check(driver.cuDeviceGet(&device, ordinal), "find device " + std::to_string(ordinal));
  cu::Context handle = nullptr;
  driver.check(driver.cuDevicePrimaryCtxRetain(&handle, device), "open the device");
  const auto release = [&driver, device](void*) { driver.cuDevicePrimaryCtxRelease_v2(device); };
  return {driver, handle, std::shared_ptr<void>(handle, release)};
}

DeviceInfo Context::device() const {
  const ContextScope current(*this);
  cu::Device device = 0;
  driver_->check(driver_->cuCtxGetDevice(&device), "find the context's device");
  const auto attribute = [&](int id) {
    int value = 0;
    driver_->check(driver_->cuDeviceGetAttribute(&value, id, device), "query the device");
    return value;
  };
  std::array<char, 256> name{};
  driver_->check(driver_->cuDeviceGetName(name.data(), name.size() - 1, device), "query the device's name");
  return {.name = name.data(),
          .capability = 10 * attribute(cu::kDeviceCapabilityMajor) + attribute(cu::kDeviceCapabilityMinor),
          .sm_count = is_green() ? sm_count_of_partition() : attribute(cu::kDeviceMultiprocessorCount),
          .max_shared_bytes = attribute(cu::kDeviceMaxSharedPerBlockOptIn),
          .driver_version = driver_->version(),
          .ordinal = device,
          .reaches_pageable_memory = attribute(cu::kDevicePageableMemoryAccess) != 0};
}

int Context::sm_count_of_partition() const {
  cu::Resource resource{};
  driver_->check(driver_->cuCtxGetDevResource(handle(), &resource, cu::kResourceSm), "query the green context");
  return static_cast<int>(resource.sm_count);
}

void Context::synchronize(cu::Stream stream) const {
  const ContextScope current(*this);
  driver_->check(driver_->cuStreamSynchronize(stream), "finish the stream's work");
}

Capture Context::capture(cu::Stream stream) const {
  Capture capture;
  int status = cu::kCaptureStatusNone;
  const cu::Result result =
      driver_->cuStreamGetCaptureInfo_v2(stream, &status, &capture.id, &capture.graph, nullptr, nullptr);
  if (result == cu::kStreamCaptureImplicit) return {Capture::State::Implicit};
  driver_->check(result, "query the stream");
  if (status == cu::kCaptureStatusNone) return {};
  capture.state = status == cu::kCaptureStatusActive ? Capture::State::Recording : Capture::State::Ruined;
  return capture;
}

bool Context::is_capturing(cu::Stream stream) const {
  const ContextScope current(*this);
  return capture(stream).state != Capture::State::None;
}

bool Context::release(const std::function<void()>& release) const noexcept {
  // Failures are dropped: at exit the driver may have shut down first, and has then released everything itself.
  // No caller can retry a destructor, so each step that would cause a leak, or ruin a capture, gets a second try here.
  const auto succeeds = [](auto step) {
    const bool at_once = step();
    return at_once || step();
  };
  if (!succeeds([&] { return is_alive() && driver_->cuCtxPushCurrent_v2(handle()) == cu::kSuccess; })) return false;
  int mode = cu::kCaptureModeRelaxed;
  const bool relaxed = succeeds([&] { return driver_->cuThreadExchangeStreamCaptureMode(&mode) == cu::kSuccess; });
  release();
  if (relaxed) driver_->cuThreadExchangeStreamCaptureMode(&mode);
  cu::Context popped = nullptr;
  driver_->cuCtxPopCurrent_v2(&popped);
  return true;
}

bool Context::is_alive() const noexcept {
  std::uint64_t now = 0;
  return !driver_->cuCtxGetId || (driver_->cuCtxGetId(handle(), &now) == cu::kSuccess && now == id());
}

ContextScope::ContextScope(const Context& context) : driver_(context.driver()) {
  cu::Context current = nullptr;
  driver_.check(driver_.cuCtxGetCurrent(&current), "query the current context");
  if (current == context.handle()) return;
  driver_.check(driver_.cuCtxPushCurrent_v2(context.handle()), "make the context current");
  pushed_ = true;
}

ContextScope::~ContextScope() {
  cu::Context popped = nullptr;
  if (pushed_) driver_.cuCtxPopCurrent_v2(&popped);
}

RelaxedCaptureScope::RelaxedCaptureScope(const Driver& driver) : driver_(driver) {
  driver_.check(driver_.cuThreadExchangeStreamCaptureMode(&mode_), "set the thread's capture mode");
}

RelaxedCaptureScope::~RelaxedCaptureScope() { driver_.cuThreadExchangeStreamCaptureMode(&mode_); }

}  // namespace ptxgen::runtime
