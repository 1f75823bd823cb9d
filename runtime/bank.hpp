#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "runtime/device_memory.hpp"
#include "runtime/graph_resource.hpp"
#include "runtime/model/plan.hpp"

namespace ptxgen::runtime {

/// Weights that passed admission, in device memory whose address only a launch sees. Nothing can write to them, so a
/// kernel may read them before the one ahead of it has finished. A bank serves every kernel with its geometry.
class Bank {
 public:
  /// Checks the bytes, uploads them through `stream` and waits for them. `values` matter only where n or k is ranged.
  static Bank admit(const Context& context, const model::Kernel& kernel, model::Values values,
                    std::span<const std::byte> codes, std::span<const std::byte> scales, cu::Stream stream = nullptr,
                    const Allocator& allocator = {});

  Bank(Bank&&) noexcept = default;
  Bank& operator=(Bank&&) noexcept = default;
  Bank(const Bank&) = delete;
  Bank& operator=(const Bank&) = delete;
  ~Bank() = default;

  const model::WeightGeometry& geometry() const { return geometry_; }
  std::uint64_t fingerprint() const { return fingerprint_; }

 private:
  friend class Binding;

  struct Memory : GraphResource {
    std::vector<DeviceMemory> planes;  ///< One for each weight operand, in their order.
  };

  Bank(Context context, const model::WeightGeometry& geometry) : context_(std::move(context)), geometry_(geometry) {}

  Context context_;
  model::WeightGeometry geometry_;
  std::uint64_t fingerprint_ = 0;
  std::shared_ptr<Memory> memory_ = std::make_shared<Memory>();
};

}  // namespace ptxgen::runtime
