#pragma once

#include "emitters/entry.hpp"
#include "emitters/formats/decoder.hpp"

namespace ptxgen::emitters {

/// A linear's parameters inside a kernel, and the rows of its operands.
class LinearOperands {
 public:
  LinearOperands(EntryBuilder& builder, const LinearProblem& problem);

  dsl::Ptr x_row(const dsl::U32& row) const { return x_.at(row, x_pitch_); }
  dsl::Ptr y_row(const dsl::U32& row) const { return y_.at(row, y_pitch_); }
  WeightRow weight_row(const dsl::U32& row) const;

  /// The plane of scales, for a planar format.
  const dsl::Ptr& scales() const { return scales_; }

  /// How many of the `columns` from `first` on are below k. `first` is a multiple of `columns`.
  dsl::U32 columns_below_k(const dsl::U32& first, int columns) const;

  dsl::U32 m, n, k;

 private:
  std::optional<model::ScalePlane> plane_;
  dsl::Ptr x_, w_, scales_, y_;
  dsl::Value x_pitch_, w_pitch_, scale_pitch_, y_pitch_;
};

}  // namespace ptxgen::emitters
