#pragma once

#include <atomic>
#include <cstddef>
#include <mutex>
#include <vector>

#include "runtime/device_memory.hpp"
#include "runtime/graph_resource.hpp"
#include "runtime/model/admission.hpp"
#include "runtime/model/plan.hpp"

namespace ptxgen::runtime {

/// Weights that passed admission, in device memory whose address only a launch sees. Only a sealed bank is launched
/// with, and nothing can write to that, so a kernel may read it before the one ahead of it has finished. A bank serves
/// every kernel with its geometry.
class Bank {
 public:
  /// Checks the bytes, uploads them through `stream`, waits for them and seals. `values` matter only where n or k is
  /// ranged.
  static Bank admit(const Context& context, const model::Kernel& kernel, model::Values values,
                    const model::WeightPlanes& planes, cu::Stream stream = nullptr, const Allocator& allocator = {});

  /// The same in parts: room for the weights, then each matrix once, in any order and from any threads, then the seal.
  /// A part that fails changes nothing.
  static Bank begin(const Context& context, const model::Kernel& kernel, model::Values values,
                    const Allocator& allocator = {});
  void admit_matrix(std::size_t index, const model::WeightPlanes& planes, cu::Stream stream = nullptr);
  void seal();

  Bank(Bank&&) noexcept = default;
  Bank& operator=(Bank&&) noexcept = default;
  Bank(const Bank&) = delete;
  Bank& operator=(const Bank&) = delete;
  ~Bank() = default;

  const Context& context() const { return context_; }
  const model::BankGeometry& geometry() const { return geometry_; }
  /// 0 until it is sealed.
  std::uint64_t fingerprint() const { return memory_->sealed ? memory_->fingerprint : 0; }

 private:
  friend class Binding;

  struct Memory : GraphResource {
    std::vector<DeviceMemory> planes;  ///< One for each weight operand, in their order.
    std::uint64_t fingerprint = 0;
    std::atomic<bool> sealed = false;

    std::mutex mutex;  ///< Held for an upload and for the seal. These two have an entry for each matrix.
    std::vector<bool> admitted;
    std::vector<std::uint64_t> fingerprints;
  };

  Bank(Context context, model::BankGeometry geometry) : context_(std::move(context)), geometry_(std::move(geometry)) {}

  Context context_;
  model::BankGeometry geometry_;
  std::shared_ptr<Memory> memory_ = std::make_shared<Memory>();
};

}  // namespace ptxgen::runtime
