#include "runtime/bank.hpp"

#include <array>

#include "runtime/model/admission.hpp"
#include "runtime/model/fail.hpp"

namespace ptxgen::runtime {

Bank Bank::admit(const Context& context, const model::Kernel& kernel, model::Values values,
                 std::span<const std::byte> codes, std::span<const std::byte> scales, cu::Stream stream,
                 const Allocator& allocator) {
  Bank bank(context, model::weight_geometry(kernel, values));
  model::check_weights(bank.geometry_, codes, scales);
  if (context.is_capturing(stream)) {
    model::fail(Status::Capturing, "weights cannot be admitted on a stream that is being captured; admit them first");
  }

  bank.fingerprint_ = model::fingerprint(codes, scales);
  collect_graph_resources();

  const std::array sources = {codes, scales};
  std::vector<DeviceMemory>& planes = bank.memory_->planes;
  for (const model::Operand& operand : kernel.operands) {
    if (operand.role != model::OperandRole::Weight) continue;
    const auto source = sources.at(planes.size());
    planes.emplace_back(context, source.size(), operand.alignment, allocator).upload(source, 0, stream);
  }
  return bank;
}

}  // namespace ptxgen::runtime
