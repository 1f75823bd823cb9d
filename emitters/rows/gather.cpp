#include <map>

#include <fmt/format.h>

#include "emitters/formats/stored_weights.hpp"
#include "emitters/kit/module_builder.hpp"
#include "emitters/kit/row_runs.hpp"
#include "emitters/kit/scalars.hpp"
#include "emitters/rows/rows.hpp"

namespace ptxgen::emitters {

using namespace dsl;

void describe(const GatherProblem& problem, model::Kernel& kernel) {
  const model::WeightInfo& weight = info(problem.weight.kind);
  const model::Expr m = declare(kernel, "m", problem.m, 0);
  const auto [n, k] = declare_weight_sizes(kernel, problem.weight, problem.n, problem.k);
  kernel.weights = {{problem.weight, n, k}};
  if (!weight.scalar.empty()) kernel.scalars.emplace_back(weight.scalar);
  kernel.operands.push_back(list("ids", problem.index, m));
  for (const model::Plane& plane : problem.weight.planes()) {
    const auto [lines, values] = plane.shape(n, k);
    kernel.operands.push_back(
        matrix(std::string{plane.name()}, model::OperandRole::Weight, plane.element, lines, values));
  }
  kernel.operands.push_back(matrix("y", model::OperandRole::Output, problem.output, m, k));
}

// A thread decodes one run.
Emitted emit(const GatherProblem& problem, const Job& job) {
  EntryBuilder k{job.interface, job.entry_prefix(), job.target(), kRunThreads};
  const Ptr ids = k.operand("ids");
  std::map<model::PlaneRole, Ptr> planes;
  for (const model::Plane& plane : problem.weight.planes()) planes[plane.role] = k.operand(std::string{plane.name()});
  const Ptr y = k.operand("y");
  const U32 m = k.extent("m", problem.m), n = k.extent("n", problem.n), columns = k.extent("k", problem.k);
  MatrixScale scale;
  if (!job.interface.scalars.empty()) scale = {k.scalar(job.interface.scalars.front())};

  const RunDecoder decoder{k, problem.weight};
  const auto lines_of = [&](const model::Plane& plane) {
    const auto [lines, values] = plane.shape(n, columns);
    return PlaneLines{planes.at(plane.role), dense_pitch(plane.element, values), lines};
  };

  const auto decode = [&](const U32& row, const U32& first) {
    const RowIndex from{problem.index, ids, row, n};
    if (planes.contains(model::PlaneRole::TensorScale))
      scale = load_matrix_scale(problem.weight, planes.at(model::PlaneRole::TensorScale));
    const WeightRow stored = stored_row(problem.weight, lines_of, from.row);
    const U32 valid = (columns % kRunColumns).is(0) ? U32{kRunColumns} : U32{min(columns - first, kRunColumns)};
    const Run run{first / kSegmentColumns, first % kSegmentColumns / kRunColumns, valid, decoder.splits_runs()};
    std::vector<Value> values;
    for (const F32& weight : decoder.weights(stored, run)) values.push_back(select(from.exists, scale(weight), 0.0F));

    const Ptr to = y.at(row, dense_pitch(problem.output, columns));
    if (!run.split) return ColumnRun{first, columns}.store(problem.output, to, values);
    std::vector<Ptr> places(kRunColumns);
    for (int i = 0; i < kRunColumns; ++i) places[i] = to.at(run.column(i), info(problem.output).block_bytes);
    store_scalars(problem.output, places, values, true);
  };
  const std::string what = fmt::format("{} weights, {}, {}, {}", info(problem.weight.kind).name,
                                       to_string("m", problem.m), to_string("n", problem.n), to_string("k", problem.k));
  return single_launch(
      job, what,
      for_each_run(k, expression("m", problem.m), m, expression("k", problem.k), columns, kRunColumns, decode));
}

}  // namespace ptxgen::emitters
