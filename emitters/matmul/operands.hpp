#pragma once

#include "emitters/entry.hpp"
#include "emitters/formats/activations.hpp"

namespace ptxgen::emitters {

/// Of an operand of weights: `name` for plane 0, and that of the gate's for plane 1.
inline std::string plane_name(const std::string& name, int plane) { return plane == 0 ? name : name + "_gate"; }

/// A linear's parameters inside a kernel, and the rows of its operands.
class LinearOperands {
 public:
  LinearOperands(EntryBuilder& builder, const LinearProblem& problem);

  dsl::Ptr x_row(const dsl::U32& row) const { return x_.at(row, x_pitch_); }
  dsl::Ptr y_row(const dsl::U32& row) const { return y_.at(row, y_pitch_); }
  WeightRow weight_row(const dsl::U32& row) const;

  /// The values of a run of x, scales included. Past its first `valid_columns`, at least one, it is zeros.
  RunValues x_values(const dsl::U32& row, const dsl::U32& group, const dsl::U32& run,
                     const dsl::U32& valid_columns) const;

  /// Where the scale of x[row, column] is, if x has scales.
  dsl::Ptr x_scale(const dsl::U32& row, const dsl::U32& column) const;

  /// The bytes from one row to the next.
  const dsl::Value& x_pitch() const { return x_pitch_; }
  const dsl::Value& w_pitch() const { return w_pitch_; }
  const dsl::Value& scale_pitch() const { return scale_pitch_; }
  const dsl::Value& y_pitch() const { return y_pitch_; }

  /// The plane of scales, for a planar format.
  const dsl::Ptr& scales() const { return scales_; }

  /// How many of the `columns` from `first` on are below k. `first` is a multiple of `columns`.
  dsl::U32 columns_below_k(const dsl::U32& first, int columns) const;

  dsl::U32 m, n, k;
  dsl::F32 alpha = 1.0F;  ///< What every result is multiplied by.

 private:
  std::optional<model::ScalePlane> plane_;
  model::Element input_;
  std::int64_t x_scale_columns_;
  dsl::Ptr x_, x_scales_, w_, scales_, y_;
  dsl::Value x_pitch_, w_pitch_, scale_pitch_, y_pitch_;
};

}  // namespace ptxgen::emitters
