#pragma once

#include <map>
#include <span>

#include "emitters/formats/activations.hpp"
#include "emitters/formats/stored_weights.hpp"
#include "emitters/kit/entry.hpp"
#include "emitters/linear/problem.hpp"
#include "emitters/linear/stage_kernels.hpp"

namespace ptxgen::emitters {

/// One matrix of weights.
struct WeightChoice {
  dsl::U32 matrix;
  dsl::U32 branch;
};

/// A linear's parameters inside a kernel, and the rows of its operands. y has a row for each slot of each of the m
/// *tokens*, and so may x.
class LinearOperands {
 public:
  LinearOperands(EntryBuilder& builder, const LinearProblem& problem);

  dsl::Ptr x_row(const dsl::U32& row) const { return x_.at(row, x_pitch_); }
  dsl::Ptr norm_weight() const { return by_name_.at("norm_weight"); }
  dsl::Ptr y_row(const dsl::U32& row) const { return y_.at(row, y_pitch_); }
  WeightRow weight_row(const WeightChoice& weights, const dsl::U32& row) const;
  /// Which row of its matrix a branch's row is.
  dsl::U32 row_in_matrix(int branch, const dsl::U32& row) const {
    return first_line({0, branch}, n) + row * problem_.row_step();
  }
  MatrixScale product_scale(const WeightChoice& weights) const;

  dsl::U32 x_rows() const { return m * problem_.x_slots(); }
  dsl::U32 y_rows() const { return m * problem_.slots(); }
  dsl::U32 x_row_of(const dsl::U32& y_row) const { return y_row / (problem_.slots() / problem_.x_slots()); }

  /// The entry of `ids` for a row of y. Read as unsigned, a negative one is too large.
  dsl::U32 id(const dsl::U32& y_row, const dsl::Pred& guard = true) const;

  /// The values of a run of x, scales included. It has at least one valid column.
  RunValues x_values(const dsl::U32& row, const Run& run) const;

  /// Some of the problem's stages, one after another, from a value for each branch.
  dsl::F32 run(std::span<const OutputStage> stages, std::vector<dsl::F32> values, const OutputPlace& place) const;
  /// What y holds, given the product with each branch.
  dsl::F32 result(const std::vector<dsl::F32>& products, const OutputPlace& place) const {
    return run(problem_.stages, products, place);
  }

  /// Where the scale of x[row, column] is, if x has scales.
  dsl::Ptr x_scale(const dsl::U32& row, const dsl::U32& column) const;

  /// The bytes from one row to the next.
  const dsl::Value& x_pitch() const { return x_pitch_; }
  const dsl::Value& w_pitch() const { return plane_pitches_.at(model::PlaneRole::Codes); }

  PlaneLines lines(const model::Plane& plane, const WeightChoice& weights) const;

  /// How many of the `columns` from `first` on are below k. `first` is a multiple of `columns`.
  dsl::U32 columns_below_k(const dsl::U32& first, int columns) const;

  /// The same for a run whose `first` column is below k.
  dsl::U32 run_length(const dsl::U32& first) const;
  Run run_at(const dsl::U32& first) const {
    return {first / kSegmentColumns, first % kSegmentColumns / kRunColumns, run_length(first)};
  }

  dsl::U32 m, n, k;

 private:
  /// The operand `name` or its twin.
  dsl::Ptr of_branch(std::string_view name, const dsl::U32& branch) const;
  /// The first line of those weights in an operand where a matrix has `lines` for each branch.
  dsl::U32 first_line(const WeightChoice& weights, const dsl::U32& lines) const;
  dsl::F32 value_of(const StageOperand& operand, const OutputPlace& place, int branch) const;

  const LinearProblem& problem_;
  dsl::F32 scalar_ = 1.0F;
  dsl::Ptr x_, x_scales_, ids_, y_;
  std::map<std::string, dsl::Ptr> by_name_;  ///< The planes of weights, and the operands of the norm and the stages.
  std::map<model::PlaneRole, dsl::Value> plane_pitches_;
  dsl::Value x_pitch_, y_pitch_;
  /// The caller's output type, even where a skeleton writes f32 to the workspace.
  model::Element bias_element_ = model::Element::F32;
};

}  // namespace ptxgen::emitters
