#include "emitters/kit/row_norm.hpp"
#include "emitters/rows/float_rows.hpp"
#include "emitters/rows/rows.hpp"

namespace ptxgen::emitters {

using namespace dsl;

void describe(const RmsNormProblem& problem, model::Kernel& kernel) {
  const auto [m, k] = describe(problem.x, kernel);
  kernel.operands.push_back(list("norm_weight", problem.x.input, k));
  kernel.operands.push_back(matrix("y", model::OperandRole::Output, problem.output, m, k));
}

Emitted emit(const RmsNormProblem& problem, const Job& job) {
  EntryBuilder k{job.interface, job.entry_prefix(), job.target(), RowNorm::threads_for(problem.x.k.max)};
  const RowsOfX x{k, problem.x};
  const Ptr weights = k.operand("norm_weight"), y = k.operand("y");
  const RowNorm norm{problem.x.input, problem.output, problem.epsilon, x.k, weights, {k.threads()}, k.shared_memory()};
  k.let_next_kernel_start();
  k.wait_for_previous_kernel();
  norm.write(k, x.row(k.block()), y.at(k.block(), dense_pitch(problem.output, x.k)));
  return single_launch(job, to_string(problem.x),
                       k.finish({expression("m", problem.x.m), 1, 1}, RowNorm::kScratchBytes));
}

}  // namespace ptxgen::emitters
