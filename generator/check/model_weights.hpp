// A model's own bytes as the operands of a spec's kernels.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "emitters/problem.hpp"
#include "generator/check/operands.hpp"
#include "generator/import/layers.hpp"
#include "generator/import/ranks.hpp"

namespace ptxgen::generator {

/// What one launch of a kernel takes from the model.
struct WeightSource {
  const Layer* layer = nullptr;
  const Layer* gate = nullptr;
  LayerShape shape;  ///< The layer's, or for a tensor-parallel kernel that of as much of its start as a rank has.
  std::vector<WeightSource> later_parts;  ///< Of a set of linears.

  /// For people: the first 512 columns of "blk.0.ffn_down.weight".
  std::string text() const;
};

class ModelWeights {
 public:
  explicit ModelWeights(const std::filesystem::path& model);

  const Checkpoint& checkpoint() const { return checkpoint_; }

  /// The layers that a linear's `tensors` name, where `*` stands for anything, or without that key all that fit it.
  /// Throws InputError for a name that the model lacks or whose weights the kernel cannot take, and for a kernel
  /// that computes something else than the model's config says.
  std::vector<WeightSource> sources_for(const emitters::Problem& problem) const;

  /// The weights, their scales, and the bias if both kernel and layer have one. Throws InputError for weights that
  /// admission refuses.
  Operands read(const WeightSource& source, const emitters::Problem& problem) const;

 private:
  std::vector<WeightSource> sources_for(const emitters::Problem& problem, const emitters::LinearSetProblem& set) const;
  Operands read(const WeightSource& source, const emitters::LinearProblem& linear) const;
  std::optional<WeightSource> fit(const Layer& named, const emitters::LinearProblem& linear) const;
  std::string why_unfit(const std::string& name, const Layer* named, const emitters::LinearProblem& linear) const;
  bool is_share_of(const Layer& layer, const LayerShape& shape) const;

  Checkpoint checkpoint_;
  Survey survey_;
  Ranks ranks_;
  std::map<std::string_view, const Layer*> layer_of_tensor_;
  std::map<const Layer*, const Layer*> up_of_gate_;
};

}  // namespace ptxgen::generator
