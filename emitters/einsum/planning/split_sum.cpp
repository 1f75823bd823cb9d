#include "emitters/einsum/planning/split_sum.hpp"

#include <algorithm>

namespace ptxgen::emitters {

IndexProgram storing_parts(IndexProgram program, const TensorPlace& parts) {
  program.continues.reset();
  program.accumulates = false;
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

IndexProgram adding_parts(const IndexProgram& program, const TensorPlace& parts, const Size& splits) {
  IndexProgram sum{.tensors = {parts},
                   .inputs = 1,
                   .continues = program.continues,
                   .accumulates = program.accumulates,
                   .arithmetic = program.arithmetic};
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

IndexProgram in_output_order(IndexProgram program) {
  const std::vector<int> order = axes_of(program, program.output());
  std::vector<IndexAxis> kept(order.size());
  std::ranges::transform(order, kept.begin(), [&](int axis) { return program.axis(axis); });
  program.kept = std::move(kept);
  return program;
}

}  // namespace ptxgen::emitters
