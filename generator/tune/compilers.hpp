// Compiling takes far longer than timing, and the driver compiles one module at a time in each process. So child
// processes load modules first, which leaves them in the driver's cache for this one.
#pragma once

#include <filesystem>
#include <functional>
#include <sys/types.h>
#include <vector>

#include "generator/check/device.hpp"

namespace ptxgen::generator {

class Compilers {
 public:
  /// Make this before the process starts a thread or the driver. It gives the driver a temporary cache, so that the
  /// user's own keeps its contents.
  Compilers(DeviceKind kind, int count);
  Compilers(const Compilers&) = delete;
  Compilers& operator=(const Compilers&) = delete;
  ~Compilers();

  std::size_t size() const { return children_.size(); }

  /// Calls `emit` for each index below `count`, on several threads, and returns once all are compiled. Whatever fails
  /// in a child is left for the caller's own load to report.
  std::vector<emitters::Emitted> compile(const model::Kernel& kernel, std::size_t count,
                                         const std::function<emitters::Emitted(std::size_t)>& emit) const;

 private:
  struct Child {
    pid_t process;
    int socket;
  };

  void stop();

  std::filesystem::path cache_;
  std::vector<Child> children_;
};

}  // namespace ptxgen::generator
