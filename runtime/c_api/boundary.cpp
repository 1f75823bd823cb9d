#include "runtime/c_api/boundary.hpp"

#include <array>
#include <new>

#include "runtime/model/manifest.hpp"

namespace ptxgen::c_api {
namespace {

template <auto kInternal, int kPublic>
constexpr bool kSame = static_cast<int>(kInternal) == kPublic;

static_assert(kSame<Status::InvalidArgument, PTXGEN_INVALID_ARGUMENT> && kSame<Status::NotFound, PTXGEN_NOT_FOUND> &&
              kSame<Status::BadBundle, PTXGEN_BAD_BUNDLE> && kSame<Status::BadWeights, PTXGEN_BAD_WEIGHTS> &&
              kSame<Status::WrongContext, PTXGEN_WRONG_CONTEXT> && kSame<Status::Capturing, PTXGEN_CAPTURING> &&
              kSame<Status::BadSpec, PTXGEN_BAD_SPEC> && kSame<Status::NoDriver, PTXGEN_NO_DRIVER> &&
              kSame<Status::NoDevice, PTXGEN_NO_DEVICE> && kSame<Status::DriverTooOld, PTXGEN_DRIVER_TOO_OLD> &&
              kSame<Status::NoTarget, PTXGEN_NO_TARGET> && kSame<Status::Jit, PTXGEN_JIT_FAILED> &&
              kSame<Status::OutOfMemory, PTXGEN_OUT_OF_MEMORY> && kSame<Status::Driver, PTXGEN_DRIVER_FAILED> &&
              kSame<Status::System, PTXGEN_SYSTEM_FAILED>);
static_assert(kSame<model::OperandRole::Input, PTXGEN_ROLE_INPUT> &&
              kSame<model::OperandRole::Weight, PTXGEN_ROLE_WEIGHT> &&
              kSame<model::OperandRole::Output, PTXGEN_ROLE_OUTPUT> &&
              kSame<model::OperandRole::InOut, PTXGEN_ROLE_IN_OUT>);

// A plain array: recording an error must not fail, and must work from handlers that run at exit.
thread_local std::array<char, 4096> last_error;

ptxgen_status record(Status status, std::string_view message) noexcept {
  last_error[message.copy(last_error.data(), last_error.size() - 1)] = '\0';
  return static_cast<ptxgen_status>(status);
}

}  // namespace

ptxgen_status record_exception() noexcept {
  try {
    throw;
  } catch (const model::Error& error) {
    return record(error.status(), error.what());
  } catch (const std::bad_alloc&) {
    return record(Status::OutOfMemory, "the host is out of memory");
  } catch (const std::exception& error) {
    return record(Status::System, error.what());
  } catch (...) {
    return record(Status::System, "a callback threw an exception");
  }
}

}  // namespace ptxgen::c_api

const char* ptxgen_last_error() { return ptxgen::c_api::last_error.data(); }
