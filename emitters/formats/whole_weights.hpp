// Follows a `WeightRecipe` for a lane's rows of weights, one step of k after another.
//
// Each lane of a quad works out the scales of a quarter of a step, and lends them to the others. Sums of products with
// the weights are in a unit of their row's own, which may change when a step begins.
#pragma once

#include "emitters/formats/weight_recipe.hpp"
#include "ptxgen/dsl/kernel.hpp"

namespace ptxgen::emitters {

/// One row, for one step.
struct WholeRow {
  std::function<dsl::Words(int segment)> fetch;
  /// The pairs of `CodePairs`, as weights.
  std::function<dsl::Words(int segment, const dsl::Words& fetched)> pairs;
};

class WholeWeights {
 public:
  /// Must multiply the sums of each row by its factor.
  using Rescale = std::function<void(const std::vector<dsl::F32>& factors)>;

  /// Rows end at column `end`.
  WholeWeights(dsl::Kernel& k, const Decoder& decoder, const WeightRecipe& recipe, int rows, const dsl::U32& end);

  /// The whole warp must be here.
  std::vector<WholeRow> begin_step(const std::vector<WeightRow>& rows, const Rescale& rescale) const;
  /// What a row's sum stands for, after the last step. An F16 x may be in a unit too, which is a power of two.
  dsl::F32 value_of(const dsl::F32& sum, std::size_t row, const dsl::F32& x_unit = 1.0F) const;

 private:
  struct Group : Scaling {
    dsl::U32 zero;
  };
  using Groups = std::vector<Group>;

  int groups_in_step() const { return recipe_.step_columns / recipe_.group_columns; }
  bool lends() const { return groups_in_step() >= 4; }
  Group group_at(const WeightRow& row, const dsl::U32& column) const;
  Groups own_groups(const WeightRow& row) const;
  void guard(const std::vector<WeightRow>& rows, const std::vector<Groups>& groups, const Rescale& rescale) const;

  /// Minus the minimum, in the recipe's unit and times `factor`.
  dsl::F32 minimum_in_units(const Group& group, const dsl::F32& factor) const;
  /// The recipe's numbers for a group, in the order in which `weigh` takes them.
  std::vector<dsl::F32> terms(const Group& group, const dsl::F32& factor) const;
  dsl::U32 weigh(const dsl::U32& codes, const dsl::U32& raised, const dsl::Words& terms) const;
  /// Gives those numbers for pair `index` of a segment, each as a pair.
  using TermSource = std::function<dsl::Words(int segment, int index)>;
  TermSource shared_terms(const Groups& groups, const dsl::F32& factor) const;
  TermSource own_terms(const WeightRow& row) const;

  dsl::Kernel& k_;
  const Decoder& decoder_;
  const WeightRecipe& recipe_;
  dsl::U32 end_, member_;
  std::vector<dsl::Var> units_;  ///< By row: its factor if the recipe is guarded, or its mantissa if those are apart.
};

}  // namespace ptxgen::emitters
