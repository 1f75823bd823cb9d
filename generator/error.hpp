#pragma once

#include <stdexcept>

namespace ptxgen::generator {

/// What the user gave is wrong. The message names the file, the place in it, the cause and the remedy.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The device or the operating system failed.
class SystemError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace ptxgen::generator
