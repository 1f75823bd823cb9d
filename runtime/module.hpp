#pragma once

#include <string>

#include "runtime/context.hpp"
#include "runtime/graph_resource.hpp"
#include "runtime/model/manifest.hpp"

namespace ptxgen::runtime {

/// A cubin, or PTX that the driver then compiles, loaded into a context.
class Module : public GraphResource {
 public:
  /// Throws Jit, with the compiler's log, or DriverTooOld.
  Module(Context context, const model::Code& code, const std::string& image);
  ~Module();
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;

  /// Finishes loading an entry, and lets it use `shared_bytes` of dynamic shared memory.
  cu::Function function(const std::string& entry, int shared_bytes) const;

 private:
  Context context_;
  std::string file_;
  cu::Module handle_ = nullptr;
};

}  // namespace ptxgen::runtime
