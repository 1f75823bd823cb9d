#pragma once

#include <cstddef>
#include <span>

#include "runtime/bank.hpp"
#include "runtime/device_memory.hpp"
#include "runtime/model/plan.hpp"
#include "runtime/reach.hpp"

namespace ptxgen::runtime {

/// A launch's scalars, in whichever precision the caller has them.
class Scalars {
 public:
  Scalars() = default;
  Scalars(std::span<const float> floats) : floats_(floats) {}
  Scalars(std::span<const double> doubles) : doubles_(doubles) {}

  std::size_t size() const { return floats_.size() + doubles_.size(); }
  double operator[](std::size_t index) const { return floats_.empty() ? doubles_[index] : floats_[index]; }

 private:
  std::span<const float> floats_;
  std::span<const double> doubles_;
};

/// What a launch takes besides its plan.
struct Launch {
  std::span<const Buffer> operands;  ///< One for each of the kernel's. With a bank, the weights' entries stay empty.
  const Bank* bank = nullptr;
  bool constant_weights = false;  ///< The caller promises that no work in flight writes its weight operands.
  Buffer workspace{};
  cu::Stream stream = nullptr;
  Scalars scalars{};  ///< One for each of the kernel's.
};

/// A launch's buffers, once they are known to suit its plan: present, long enough, aligned, and with nothing that is
/// written overlapping anything else. It refers to its arguments and allocates nothing.
class Binding {
  friend class PreparedKernel;

  /// Throws InvalidArgument or WrongContext.
  Binding(const Context& context, const model::Kernel& kernel, const model::Plan& plan, const Launch& launch);

  /// The bytes of a kernel parameter whose planned value is `value`.
  std::uint64_t parameter(const model::Argument& argument, std::int64_t value) const;

  bool weights_are_constant() const;

  /// Throws WrongContext unless the device can reach the caller's buffers.
  void check_reach(const Reach& reach, const Capture& capture) const;

  /// Makes the graph that is being captured hold the bank, if there is one.
  void hold_bank(const Driver& driver, const Capture& capture) const;

  /// Operands by their index, and after them the workspace.
  struct Slot;
  Slot slot(std::size_t index) const;
  Buffer operand(std::size_t index) const;
  bool is_output_itself(std::size_t input, std::size_t output) const;
  void check_bank(const Context& context) const;

  const model::Kernel& kernel_;
  const model::Plan& plan_;
  const Launch& launch_;
};

}  // namespace ptxgen::runtime
