// What a linear does in steps of its own, around any skeleton:
//
//     x -> [norm] -> workspace -> skeleton -> workspace -> [late stages] -> y
//
// The skeleton gets a plainer problem, the *core*, whose x or y may then lie in the workspace. The late stages are
// `Combine` and those after it; or all, if a gate's branches lie so that no skeleton can read them apart.
#pragma once

#include "emitters/linear/launches.hpp"

namespace ptxgen::emitters {

/// It keeps its `norm`, which a skeleton may choose to apply itself. The core of a core is the same.
LinearProblem core_of(LinearProblem problem);

class StepsAround {
 public:
  /// For a bucket of `problem`, whose core is given.
  StepsAround(const Job& job, LinearProblem problem, LinearProblem core, bool skeleton_norms);

  /// What the skeleton is given.
  const Job& job() const { return core_job_; }
  const LinearProblem& core() const { return core_; }

  /// Adds the steps to those of the skeleton.
  Launches surround(const std::string& name, Launches launches) const;

  /// At `m` rows, given what the skeleton needs there.
  model::Expr workspace_bytes(const model::Expr& m, const model::Expr& of_skeleton) const;

 private:
  struct Offsets {
    model::Expr x, y, end;
  };
  Offsets offsets(const model::Expr& m, const model::Expr& of_skeleton) const;

  Launchable emit_norm(const std::string& name, const model::Expr& offset) const;
  Launchable emit_late_stages(const std::string& name, const model::Expr& offset) const;

  const Job& job_;
  LinearProblem problem_, core_;
  Job core_job_;
  bool has_norm_step_, has_late_stages_;
};

}  // namespace ptxgen::emitters
