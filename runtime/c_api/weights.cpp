// Admission, and banks.
#include <numeric>

#include "runtime/c_api/boundary.hpp"
#include "runtime/c_api/handles.hpp"
#include "runtime/model/admission.hpp"

using namespace ptxgen;
using namespace ptxgen::c_api;

namespace {

struct HostWeights {
  model::Values values;
  model::WeightPlanes planes;
  const ptxgen_allocator* allocator;
};

model::WeightPlanes read_planes(const model::Kernel& kernel, std::span<const ptxgen_host_buffer> buffers) {
  if (buffers.size() != kernel.operands.size()) {
    fail(Status::InvalidArgument, "kernel '{}' has {} operands, but {} were given", kernel.name, kernel.operands.size(),
         buffers.size());
  }
  model::WeightPlanes planes;
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    if (kernel.operands[i].role != model::OperandRole::Weight) continue;
    planes.push_back(array(static_cast<const std::byte*>(buffers[i].data), buffers[i].bytes, kernel.operands[i].name));
  }
  return planes;
}

HostWeights read_weights(const ptxgen_kernel* kernel, const ptxgen_weights* given) {
  const model::Kernel& model = required(kernel, "kernel").model;
  const ptxgen_weights weights = read_struct(given, "weights");
  return {.values = array(weights.values, weights.value_count, "weights->values"),
          .planes = read_planes(model, array(weights.operands, weights.operand_count, "weights->operands")),
          .allocator = weights.allocator};
}

ptxgen_bank* handle_of(runtime::Bank bank, const model::Kernel& maker) {
  return new ptxgen_bank{std::move(bank), {.name = maker.name, .operands = maker.operands}};
}

runtime::Allocator read_allocator(const ptxgen_allocator* given) {
  if (!given) return {};
  const ptxgen_allocator allocator = read_struct(given, "allocator");
  return {allocator.user, &required(allocator.allocate, "allocator->allocate"),
          &required(allocator.release, "allocator->release")};
}

}  // namespace

ptxgen_status ptxgen_weights_check(const ptxgen_kernel* kernel, const ptxgen_weights* weights) {
  return guarded([&] {
    const HostWeights given = read_weights(kernel, weights);
    model::check_weights(model::weight_geometry(kernel->model, given.values), given.planes);
  });
}

ptxgen_status ptxgen_weights_check_expert(const ptxgen_kernel* kernel, const ptxgen_weights* weights, size_t expert) {
  return guarded([&] {
    const HostWeights given = read_weights(kernel, weights);
    model::check_matrix(model::weight_geometry(kernel->model, given.values), expert, given.planes);
  });
}

ptxgen_status ptxgen_weights_fingerprint(const ptxgen_kernel* kernel, const ptxgen_weights* weights,
                                         uint64_t* fingerprint) {
  return guarded([&] {
    const HostWeights given = read_weights(kernel, weights);
    const model::BankGeometry geometry = model::weight_geometry(kernel->model, given.values);
    model::check_weights(geometry, given.planes);
    required(fingerprint, "fingerprint") = model::fingerprint(geometry.matrices(), given.planes);
  });
}

ptxgen_status ptxgen_weights_admit(const ptxgen_kernel* kernel, const ptxgen_weights* weights, ptxgen_stream stream,
                                   ptxgen_bank** bank) {
  return guarded([&] {
    auto& result = cleared(bank, "bank");
    const auto [values, planes, allocator] = read_weights(kernel, weights);
    const runtime::Context context = context_of(stream);
    result = handle_of(runtime::Bank::admit(context, kernel->model, values, planes, stream, read_allocator(allocator)),
                       kernel->model);
  });
}

ptxgen_status ptxgen_bank_begin(const ptxgen_kernel* kernel, const int64_t* values, size_t value_count,
                                const ptxgen_allocator* allocator, ptxgen_stream stream, ptxgen_bank** bank) {
  return guarded([&] {
    auto& result = cleared(bank, "bank");
    const model::Kernel& model = required(kernel, "kernel").model;
    const model::Values sizes = array(values, value_count, "values");
    const runtime::Context context = context_of(stream);
    result = handle_of(runtime::Bank::begin(context, model, sizes, read_allocator(allocator)), model);
  });
}

ptxgen_status ptxgen_bank_admit_expert(ptxgen_bank* bank, size_t expert, const ptxgen_host_buffer* operands,
                                       size_t operand_count, ptxgen_stream stream) {
  return guarded([&] {
    ptxgen_bank& handle = required(bank, "bank");
    const model::WeightPlanes planes = read_planes(handle.maker, array(operands, operand_count, "operands"));
    if (context_of(stream) != handle.bank.context()) {
      fail(Status::WrongContext, "the bank was begun in another context; pass a stream of that one");
    }
    handle.bank.admit_matrix(expert, planes, stream);
  });
}

ptxgen_status ptxgen_bank_seal(ptxgen_bank* bank) {
  return guarded([&] { required(bank, "bank").bank.seal(); });
}

ptxgen_status ptxgen_bank_describe(const ptxgen_bank* bank, ptxgen_bank_info* info) {
  return guarded([&] {
    const model::BankGeometry& geometry = required(bank, "bank").bank.geometry();
    const std::vector<std::int64_t> bytes = geometry.operand_bytes();
    write_struct(info, "info",
                 {.geometry = bank->geometry.c_str(),
                  .bytes = static_cast<std::uint64_t>(std::accumulate(bytes.begin(), bytes.end(), std::int64_t{0})),
                  .fingerprint = bank->bank.fingerprint()});
  });
}

void ptxgen_bank_close(ptxgen_bank* bank) {
  delete bank;
  ptxgen_collect();
}
