// One launch on seeded data, held against the reference:
//
//   const Device device{DeviceKind::Sim};
//   const LoadedKernel kernel = device.load(emitters::describe(problem), emitters::emit(problem, target));
//   const Verdict verdict = Trial{problem, {{"m", 3}}}.check(device, kernel);
#pragma once

#include <cstdint>

#include "generator/check/checker.hpp"
#include "generator/check/device.hpp"
#include "generator/check/operands.hpp"

namespace ptxgen::generator {

class Trial {
 public:
  Trial(const emitters::Problem& problem, const Sizes& sizes, std::uint64_t seed = 0);

  /// With the caller's own operands, such as seeded ones with extreme values put in.
  Trial(const emitters::Problem& problem, Sizes sizes, Operands operands);

  const Sizes& sizes() const { return sizes_; }

  /// Each operand lies between guard bytes, and is no more aligned than the kernel asks. The output starts poisoned,
  /// and the last input is written by a kernel that this one is launched to overlap. A fault is a failed verdict in the
  /// simulator; on a GPU it ruins the context, and throws. If `fenced` gives memory that ends at an unmapped page,
  /// each operand ends as near to that page as its alignment allows.
  Verdict check(const Device& device, const LoadedKernel& kernel, const runtime::Allocator& fenced = {}) const;

 private:
  Sizes sizes_;
  Operands operands_;
  Judge judge_;
};

}  // namespace ptxgen::generator
