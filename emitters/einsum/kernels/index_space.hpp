// From a flat index to the places of an index program's tensors, inside a kernel.
#pragma once

#include <map>

#include "emitters/einsum/planning/index_program.hpp"
#include "emitters/kit/entry.hpp"

namespace ptxgen::emitters {

/// Turns sizes into constants or parameters of the index type. Equal sizes share a parameter.
class IndexSizes {
 public:
  IndexSizes(EntryBuilder& k, bool wide) : k_(k), wide_(wide) {}

  /// A count of the program's points, which is known to fit the index type.
  dsl::Value count(const std::string& name, const Size& size);

  /// Any size, modulo the index type's range.
  dsl::Value wrapped(const std::string& name, const Size& size);

  /// What `dsl::divide` needs beside a divisor that is no constant.
  dsl::U64 reciprocal(const std::string& name, const Size& divisor);

  dsl::Value index(const dsl::U32& value) const { return wide_ ? dsl::Value{widen(value)} : dsl::Value{value}; }

 private:
  dsl::Value parameter(const std::string& name, const model::Expr& value, bool wide);

  EntryBuilder& k_;
  bool wide_;
  std::map<std::pair<std::string, bool>, dsl::Value> parameters_;
};

/// The kept or the summed axes of a program, counted in vectors along the first.
class IndexSpace {
 public:
  /// `name` begins the names of its parameters.
  IndexSpace(IndexSizes& sizes, const std::string& name, const IndexProgram& program,
             const std::vector<IndexAxis>& axes, int vector);

  const dsl::Value& vectors() const { return vectors_; }

  /// By tensor and by element of the vector, the bytes from the tensor's place to vector `index`.
  using Offsets = std::vector<std::vector<dsl::U64>>;
  Offsets offsets(const dsl::Value& index) const;

 private:
  struct Axis {
    dsl::Value extent;
    dsl::U64 reciprocal;
    std::vector<dsl::Value> strides;
  };

  struct Tensor {
    int element_bytes;
    bool may_go_down;
  };

  dsl::U64 bytes(int tensor, const dsl::Value& elements) const;

  int vector_;
  dsl::Value vectors_;
  std::vector<Axis> axes_;
  std::vector<Tensor> tensors_;
};

}  // namespace ptxgen::emitters
