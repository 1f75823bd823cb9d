// What the C API's opaque handles point to.
#pragma once

#include <deque>
#include <list>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <vector>

#include "ptxgen.h"
#include "runtime/model/tensor_search.hpp"
#include "runtime/prepared_kernel.hpp"

namespace ptxgen::c_api {

inline runtime::Context context_of(ptxgen_stream stream) {
  return runtime::Context::of(runtime::Driver::system(), stream);
}

}  // namespace ptxgen::c_api

struct ptxgen_kernel {
  ptxgen_kernel(const ptxgen::runtime::Bundle& bundle, const ptxgen::model::Kernel& kernel)
      : model(kernel), bundle_(bundle) {}

  /// The kernel in that context. None of its variants need be loaded yet.
  const ptxgen::runtime::PreparedKernel& in(const ptxgen::runtime::Context& context);

  const ptxgen::model::Kernel& model;

 private:
  const ptxgen::runtime::PreparedKernel* find(const ptxgen::runtime::Context& context);

  const ptxgen::runtime::Bundle& bundle_;
  std::shared_mutex list_mutex_;
  std::list<ptxgen::runtime::PreparedKernel> prepared_;  ///< One for each context; none is ever removed.
};

struct ptxgen_bundle {
  explicit ptxgen_bundle(ptxgen::runtime::Bundle opened);

  ptxgen_kernel& handle_of(const ptxgen::model::Kernel& kernel) {
    return kernels[&kernel - bundle.manifest().kernels.data()];
  }

  ptxgen::runtime::Bundle bundle;
  std::deque<ptxgen_kernel> kernels;  ///< In the manifest's order.
  std::vector<ptxgen_file> files;
  ptxgen::model::TensorIndex tensors{bundle.manifest()};
};

struct ptxgen_bank {
  ptxgen::runtime::Bank bank;
  /// The name and operands of the kernel that made it, whose bundle may close first.
  ptxgen::model::Kernel maker;
  std::string geometry = bank.geometry().text();
};
