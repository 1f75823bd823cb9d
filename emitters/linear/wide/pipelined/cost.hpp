// The time of a wide schedule with mma.sync. It counts instructions and bytes, and takes their rates from the card.
#pragma once

#include "emitters/linear/wide/work.hpp"

namespace ptxgen::emitters {

class PipelineWorkload : WideWork {
 public:
  using Costs = PipelineCosts;

  PipelineWorkload(const LinearProblem& problem, const WideRoute& route, const WideSchedule& schedule,
                   const Card& card);

  /// For one launch in a chain of them.
  double microseconds() const { return microseconds(card_->pipeline); }
  double microseconds(const Costs& costs) const;

 private:
  /// What a warp does in a step.
  struct Counts {
    double tensor_cycles = 0;
    double mmas = 0, loads = 0, copies = 0;
    double decoding = 0, byte_fragments = 0;
    double multiples = 0, scaling = 0;
    double shared_cycles = 0;
  };
  void count_halves(const LinearProblem& problem);
  void count_bytes(const LinearProblem& problem);

  /// With so many blocks on the multiprocessor, and on the card.
  double step_cycles(const Costs& costs, double neighbours, double blocks) const;
  double work_cycles(const Costs& costs) const;

  Counts counts_;
};

}  // namespace ptxgen::emitters
