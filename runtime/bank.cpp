#include "runtime/bank.hpp"

#include <algorithm>

#include "runtime/model/fail.hpp"

namespace ptxgen::runtime {
namespace {

void check_can_upload(const Context& context, cu::Stream stream) {
  if (!context.is_capturing(stream)) return;
  model::fail(Status::Capturing, "weights cannot be admitted on a stream that is being captured; admit them first");
}

}  // namespace

Bank Bank::admit(const Context& context, const model::Kernel& kernel, model::Values values,
                 const model::WeightPlanes& planes, cu::Stream stream, const Allocator& allocator) {
  model::check_weights(model::weight_geometry(kernel, values), planes);
  check_can_upload(context, stream);
  Bank bank = begin(context, kernel, values, allocator);
  Memory& memory = *bank.memory_;
  for (std::size_t i = 0; i < memory.planes.size(); ++i) memory.planes[i].upload(planes[i], 0, stream);
  memory.fingerprint = model::fingerprint(bank.geometry_.matrices(), planes);
  memory.sealed = true;
  return bank;
}

Bank Bank::begin(const Context& context, const model::Kernel& kernel, model::Values values,
                 const Allocator& allocator) {
  Bank bank(context, model::weight_geometry(kernel, values));
  const model::BankGeometry& geometry = bank.geometry_;
  collect_graph_resources();
  Memory& memory = *bank.memory_;
  const std::vector<std::int64_t> bytes = geometry.operand_bytes();
  for (const model::Operand& operand : kernel.operands) {
    if (operand.role == model::OperandRole::Weight)
      memory.planes.emplace_back(context, bytes.at(memory.planes.size()), operand.alignment, allocator);
  }
  memory.admitted.resize(geometry.matrices());
  memory.fingerprints.resize(geometry.matrices());
  return bank;
}

void Bank::admit_matrix(std::size_t index, const model::WeightPlanes& planes, cu::Stream stream) {
  model::check_matrix(geometry_, index, planes);
  check_can_upload(context_, stream);
  const std::uint64_t fingerprint = model::matrix_fingerprint(planes);

  Memory& memory = *memory_;
  const std::lock_guard lock(memory.mutex);
  if (memory.sealed) model::fail(Status::InvalidArgument, "the bank is sealed; begin another for other weights");
  if (memory.admitted[index]) model::fail(Status::InvalidArgument, "the bank already has expert or group {}", index);
  for (std::size_t i = 0; i < memory.planes.size(); ++i) {
    memory.planes[i].upload(planes[i], index * planes[i].size(), stream);
  }
  memory.fingerprints[index] = fingerprint;
  memory.admitted[index] = true;
}

void Bank::seal() {
  Memory& memory = *memory_;
  const std::lock_guard lock(memory.mutex);
  if (memory.sealed) return;
  const std::vector<bool>& admitted = memory.admitted;
  if (const auto missing = std::ranges::find(admitted, false); missing != admitted.end()) {
    model::fail(Status::InvalidArgument,
                "the bank lacks {} of its {} experts or groups, the first being {}; admit them",
                std::ranges::count(admitted, false), admitted.size(), missing - admitted.begin());
  }
  memory.fingerprint = model::stack_fingerprint(memory.fingerprints);
  memory.sealed = true;
}

}  // namespace ptxgen::runtime
