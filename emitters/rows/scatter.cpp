#include "emitters/kit/row_runs.hpp"
#include "emitters/rows/float_rows.hpp"
#include "emitters/rows/rows.hpp"

namespace ptxgen::emitters {

using namespace dsl;

void describe(const ScatterProblem& problem, model::Kernel& kernel) {
  const auto [m, k] = describe(problem.x, kernel);
  kernel.operands.push_back(list("ids", problem.index, m));
  kernel.operands.push_back(
      matrix("y", model::OperandRole::InOut, problem.output, declare(kernel, "n", problem.n, 1), k));
}

Emitted emit(const ScatterProblem& problem, const Job& job) {
  EntryBuilder k{job.interface, job.entry_prefix(), job.target(), kRunThreads};
  const RowsOfX x{k, problem.x};
  const Ptr ids = k.operand("ids"), y = k.operand("y");
  const U32 n = k.extent("n", problem.n);
  const auto copy = [&](const U32& row, const U32& first) {
    const RowIndex to{problem.index, ids, row, n};
    const ColumnRun run{first, x.k};
    const std::vector<Value> values = run.load(problem.x.input, x.row(row));
    k.when(to.exists, [&] { run.store(problem.output, y.at(to.row, dense_pitch(problem.output, x.k)), values); });
  };
  return single_launch(
      job, to_string(problem.x),
      for_each_run(k, expression("m", problem.x.m), x.m, expression("k", problem.x.k), x.k, ColumnRun::kColumns, copy));
}

}  // namespace ptxgen::emitters
