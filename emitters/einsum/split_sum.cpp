#include "emitters/einsum/split_sum.hpp"

#include "emitters/formats/scalars.hpp"

namespace ptxgen::emitters {
namespace {

/// The program, storing dense parts in place of its results.
IndexProgram storing_parts(IndexProgram program, const TensorPlace& parts) {
  program.continues.reset();
  program.tensors.resize(program.inputs);
  program.tensors.push_back(parts);
  Size stride = 1;
  for (IndexAxis& axis : program.kept) {
    axis.strides.resize(program.inputs);
    axis.strides.push_back(stride);
    stride = stride * axis.extent;
  }
  for (IndexAxis& axis : program.summed) axis.strides.resize(program.inputs + 1);
  return program;
}

/// The program that adds those parts up into the results.
IndexProgram adding_parts(const IndexProgram& program, const TensorPlace& parts, const Size& splits) {
  IndexProgram sum{.tensors = {parts}, .inputs = 1, .continues = program.continues};
  sum.tensors.insert(sum.tensors.end(), program.tensors.begin() + program.inputs, program.tensors.end());
  Size stride = 1;
  for (const IndexAxis& axis : program.kept) {
    std::vector<Size>& strides = sum.kept.emplace_back(IndexAxis{axis.extent, {stride}}).strides;
    strides.insert(strides.end(), axis.strides.begin() + program.inputs, axis.strides.end());
    stride = stride * axis.extent;
  }
  sum.summed.push_back({splits, {stride}});
  sum.summed[0].strides.resize(sum.tensors.size());
  return simplified(std::move(sum));
}

}  // namespace

ProgramLaunches schedule_program(const IndexProgram& program, const IndexProgram& largest, const Size& parts_offset,
                                 std::int64_t spare_bytes) {
  const TensorPlace parts{sum_element(program.tensors[0].element), TensorPlace::kWorkspace, parts_offset};
  const int part_bytes = info(parts.element).block_bytes;
  IndexSchedule schedule = choose_schedule(program);
  const Size splits = choose_splits(largest, schedule, spare_bytes / part_bytes);
  const model::Expr is_split = at_most(2, splits.expr());

  ProgramLaunches result{.part_bytes = is_split * splits.expr() * points(largest.kept).expr() * part_bytes};
  if (is_split.constant() != 1) result.launches.push_back({program, schedule, at_most(splits.expr(), 1)});
  if (is_split.constant() != 0) {
    schedule.splits = splits;
    const IndexProgram sum = adding_parts(program, parts, splits);
    result.launches.push_back({storing_parts(program, parts), schedule, is_split});
    result.launches.push_back({sum, choose_schedule(sum), is_split});
  }
  return result;
}

}  // namespace ptxgen::emitters
