#pragma once

#include <span>

#include "emitters/entry.hpp"
#include "emitters/formats/activations.hpp"

namespace ptxgen::emitters {

/// Of an operand of weights: `name` for plane 0, and that of the gate's for plane 1.
inline std::string plane_name(const std::string& name, int plane) { return plane == 0 ? name : name + "_gate"; }

/// One matrix of weights.
struct WeightChoice {
  dsl::U32 matrix;
  dsl::U32 plane;
};

/// A linear's parameters inside a kernel, and the rows of its operands. y has a row for each slot of each of the m
/// *tokens*, and so may x.
class LinearOperands {
 public:
  LinearOperands(EntryBuilder& builder, const LinearProblem& problem);

  dsl::Ptr x_row(const dsl::U32& row) const { return x_.at(row, x_pitch_); }
  dsl::Ptr y_row(const dsl::U32& row) const { return y_.at(row, y_pitch_); }
  WeightRow weight_row(const WeightChoice& weights, const dsl::U32& row) const;

  dsl::U32 x_rows() const { return m * problem_.x_slots(); }
  dsl::U32 y_rows() const { return m * problem_.slots(); }
  dsl::U32 x_row_of(const dsl::U32& y_row) const { return y_row / (problem_.slots() / problem_.x_slots()); }

  /// The entry of `ids` for a row of y. Read as unsigned, a negative one is too large.
  dsl::U32 id(const dsl::U32& y_row, const dsl::Pred& guard = true) const;

  /// The values of a run of x, scales included. It has at least one valid column.
  RunValues x_values(const dsl::U32& row, const Run& run) const;

  /// What y holds in a column below n, given the product with each plane of a matrix.
  dsl::F32 result(std::span<const dsl::F32> products, const dsl::U32& matrix, const dsl::U32& column) const;

  /// Where the scale of x[row, column] is, if x has scales.
  dsl::Ptr x_scale(const dsl::U32& row, const dsl::U32& column) const;

  /// The bytes from one row to the next.
  const dsl::Value& x_pitch() const { return x_pitch_; }
  const dsl::Value& w_pitch() const { return w_pitch_; }
  const dsl::Value& scale_pitch() const { return scale_pitch_; }
  const dsl::Value& y_pitch() const { return y_pitch_; }

  /// For a planar format: the scales of all matrices, and how many rows of them each has.
  dsl::Ptr scales(const dsl::U32& plane) const { return pick(scales_, plane); }
  dsl::U32 scale_rows() const { return ceil_div(n, problem_.weight.scales->rows); }

  /// How many of the `columns` from `first` on are below k. `first` is a multiple of `columns`.
  dsl::U32 columns_below_k(const dsl::U32& first, int columns) const;

  /// The same for a run whose `first` column is below k.
  dsl::U32 run_length(const dsl::U32& first) const;

  dsl::U32 m, n, k;
  dsl::F32 alpha = 1.0F;  ///< What every result is multiplied by.

 private:
  static dsl::Ptr pick(const std::vector<dsl::Ptr>& planes, const dsl::U32& plane);

  const LinearProblem& problem_;
  dsl::Ptr x_, x_scales_, ids_, bias_, y_;
  std::vector<dsl::Ptr> w_, scales_;  ///< By plane.
  dsl::Value x_pitch_, w_pitch_, scale_pitch_, y_pitch_;
};

}  // namespace ptxgen::emitters
