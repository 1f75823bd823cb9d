// From a program's sums to its output: what is added to them, and where they are stored.
#pragma once

#include <functional>

#include "emitters/einsum/kernels/numbers.hpp"

namespace ptxgen::emitters {

class Results {
 public:
  Results(EntryBuilder& k, const IndexProgram& program, const KernelTensors& tensors);

  /// Where some sums belong in one of the program's tensors.
  using PlacesIn = std::function<Places(int tensor)>;

  /// Scaled, and with what was there before.
  Numbers finished(Numbers sums, const PlacesIn& places_in, const dsl::Pred& guard) const;

  /// Into the output, and into the carry if there is one.
  void store(const Numbers& results, const PlacesIn& places_in, const dsl::Pred& guard) const;

 private:
  /// The tensor that keeps a continued sum: the carry, or else the output.
  int last() const { return static_cast<int>(program_.tensors.size()) - 1; }

  const IndexProgram& program_;
  const KernelTensors& tensors_;
  dsl::Pred continues_ = false;
  Number alpha_, beta_;
};

}  // namespace ptxgen::emitters
