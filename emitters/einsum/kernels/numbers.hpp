// An einsum's numbers in registers, and the ways in which its tensors hold them.
#pragma once

#include <optional>

#include "emitters/einsum/planning/index_program.hpp"
#include "emitters/kit/entry.hpp"

namespace ptxgen::emitters {

struct Number {
  dsl::Value real;
  std::optional<dsl::Value> imaginary;
};
using Numbers = std::vector<Number>;
using Places = std::vector<dsl::Ptr>;

Number operator+(const Number& a, const Number& b);

/// a b + c, or a b alone. Floats are fused.
Number multiply_add(const Number& a, const Number& b, const std::optional<Number>& c = {});

/// All their values, the halves of a complex one side by side; and the reverse.
std::vector<dsl::Value> values_of(const Numbers& numbers);
Numbers numbers_of(const std::vector<dsl::Value>& values, bool are_complex);

/// Reads and writes a tensor's elements as numbers of the type `sum`, or of two such halves.
class NumberFormat {
 public:
  /// `part_bytes` is for a tensor in parts.
  NumberFormat(TensorPlace place, model::Element sum, dsl::Value part_bytes = 0)
      : place_(std::move(place)), sum_(sum), part_bytes_(part_bytes) {}

  const TensorPlace& place() const { return place_; }
  dsl::Ptr part_at(const dsl::Ptr& first, int part) const { return part == 0 ? first : first + part_bytes_ * part; }

  /// Zeros where `guard` is false.
  Numbers load(const Places& places, const dsl::Pred& guard) const;
  void store(const Places& places, const Numbers& numbers, const dsl::Pred& guard) const;

 private:
  Places scalar_places(const Places& places, int part) const;

  TensorPlace place_;
  model::Element sum_;
  dsl::Value part_bytes_;
};

/// A program's tensors, as a kernel's parameters.
struct KernelTensors {
  KernelTensors(EntryBuilder& k, const IndexProgram& program);

  std::vector<dsl::Ptr> bases;
  std::vector<NumberFormat> formats;
};

}  // namespace ptxgen::emitters
