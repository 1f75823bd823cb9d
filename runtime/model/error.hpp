#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace ptxgen::model {

/// Why a call failed. The numbers are those of `ptxgen_status`: the caller's input is at fault below 100, the device
/// or the system from there on.
enum class Status : std::uint8_t {
  InvalidArgument = 1,
  NotFound = 2,
  BadBundle = 3,
  BadWeights = 4,
  WrongContext = 5,
  Capturing = 6,
  BadSpec = 7,

  NoDriver = 100,
  NoDevice = 101,
  DriverTooOld = 102,
  NoTarget = 103,
  Jit = 104,
  OutOfMemory = 105,
  Driver = 106,
  System = 107,
};

/// What the model and the runtime throw. The message gives the cause and, where there is one, the remedy.
class Error : public std::runtime_error {
 public:
  Error(Status status, const std::string& message) : std::runtime_error(message), status_(status) {}

  Status status() const { return status_; }
  bool is_bad_input() const { return status_ < Status::NoDriver; }

 private:
  Status status_;
};

}  // namespace ptxgen::model
