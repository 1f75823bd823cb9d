// Admission, and banks.
#include "runtime/c_api/boundary.hpp"
#include "runtime/c_api/handles.hpp"
#include "runtime/model/admission.hpp"

using namespace ptxgen;
using namespace ptxgen::c_api;

namespace {

struct HostWeights {
  model::Values values;
  std::span<const std::byte> codes;
  std::span<const std::byte> scales;
  const ptxgen_allocator* allocator;
};

HostWeights read_weights(const model::Kernel& kernel, const ptxgen_weights* given) {
  const ptxgen_weights weights = read_struct(given, "weights");
  const auto buffers = array(weights.operands, weights.operand_count, "weights->operands");
  if (buffers.size() != kernel.operands.size()) {
    fail(Status::InvalidArgument, "kernel '{}' has {} operands, but {} were given", kernel.name, kernel.operands.size(),
         buffers.size());
  }
  std::vector<std::span<const std::byte>> planes;
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    if (kernel.operands[i].role != model::OperandRole::Weight) continue;
    planes.push_back(array(static_cast<const std::byte*>(buffers[i].data), buffers[i].bytes, kernel.operands[i].name));
  }
  planes.resize(2);
  return {array(weights.values, weights.value_count, "weights->values"), planes[0], planes[1], weights.allocator};
}

HostWeights check(const ptxgen_kernel* kernel, const ptxgen_weights* given) {
  const HostWeights weights = read_weights(required(kernel, "kernel").model, given);
  model::check_weights(model::weight_geometry(kernel->model, weights.values), weights.codes, weights.scales);
  return weights;
}

runtime::Allocator read_allocator(const ptxgen_allocator* given) {
  if (!given) return {};
  const ptxgen_allocator allocator = read_struct(given, "allocator");
  return {allocator.user, &required(allocator.allocate, "allocator->allocate"),
          &required(allocator.release, "allocator->release")};
}

}  // namespace

ptxgen_status ptxgen_weights_check(const ptxgen_kernel* kernel, const ptxgen_weights* weights) {
  return guarded([&] { check(kernel, weights); });
}

ptxgen_status ptxgen_weights_fingerprint(const ptxgen_kernel* kernel, const ptxgen_weights* weights,
                                         uint64_t* fingerprint) {
  return guarded([&] {
    const HostWeights checked = check(kernel, weights);
    required(fingerprint, "fingerprint") = model::fingerprint(checked.codes, checked.scales);
  });
}

ptxgen_status ptxgen_weights_admit(const ptxgen_kernel* kernel, const ptxgen_weights* weights, ptxgen_stream stream,
                                   ptxgen_bank** bank) {
  return guarded([&] {
    auto& result = cleared(bank, "bank");
    const auto [values, codes, scales, allocator] = read_weights(required(kernel, "kernel").model, weights);
    const auto context = runtime::Context::of(runtime::Driver::system(), stream);
    result = new ptxgen_bank{
        runtime::Bank::admit(context, kernel->model, values, codes, scales, stream, read_allocator(allocator))};
  });
}

ptxgen_status ptxgen_bank_describe(const ptxgen_bank* bank, ptxgen_bank_info* info) {
  return guarded([&] {
    const model::WeightGeometry& geometry = required(bank, "bank").bank.geometry();
    write_struct(info, "info",
                 {.geometry = bank->geometry.c_str(),
                  .bytes = static_cast<std::uint64_t>(geometry.code_bytes() + geometry.scale_bytes()),
                  .fingerprint = bank->bank.fingerprint()});
  });
}

void ptxgen_bank_close(ptxgen_bank* bank) {
  delete bank;
  ptxgen_collect();
}
