// What a kernel is called in C, and the signatures of its functions. Programs depend on both.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime/model/manifest.hpp"

namespace ptxgen::generator::c {

/// "llama-3.1" gives "llama_3_1", and "7b" gives "spec_7b".
std::string prefix_of(std::string_view stem);

/// The parameter for one of a kernel's operands or scalars.
std::string argument_name(const model::Kernel& kernel, const std::string& name);

class Interface {
 public:
  Interface(std::string_view prefix, const model::Kernel& kernel);

  const model::Kernel& kernel() const { return kernel_; }

  /// `<prefix>_<kernel>_<suffix>`. No suffix may end in `_` and another, or the names of two kernels could meet.
  std::string symbol(std::string_view suffix) const;

  /// The parameter for one of the kernel's launch variables.
  std::string parameter(std::string_view variable) const;

  std::string load_signature() const;
  std::string unload_signature() const;
  std::string workspace_signature() const;
  std::string launch_signature() const;

  /// The kernel's part of the header.
  std::string declarations() const;

 private:
  std::string signature(std::string_view suffix, const std::vector<std::string>& parameters) const;
  void add_variables(std::vector<std::string>& parameters) const;
  std::string comment() const;

  std::string name_;
  const model::Kernel& kernel_;
};

}  // namespace ptxgen::generator::c
