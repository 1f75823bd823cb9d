#include "generator/bench/read_probe.hpp"

#include "emitters/kit/module_builder.hpp"
#include "ptxgen/tile/shared.hpp"

namespace ptxgen::generator {

using namespace dsl;
using namespace emitters;

// It is launched like a linear: as a dependent, where the target has that. It reads only after the previous kernel has
// finished, since launches that overlapped altogether would measure no single read.
Probe emit_read_probe(std::int64_t bytes, const ptx::Target& target) {
  constexpr int kThreads = 256, kLoadBytes = 16, kLoadsPerThread = 4,
                kBlockBytes = kThreads * kLoadBytes * kLoadsPerThread;
  model::Kernel interface{.name = "read_probe", .op = "read"};
  interface.operands = {matrix("data", model::OperandRole::Weight, model::Element::UE8M0, 1, bytes),
                        matrix("sink", model::OperandRole::Output, model::Element::F32, 1, 1)};
  interface.operands[0].alignment = kLoadBytes;

  EntryBuilder k{interface, "ptxgen_read_probe", target, kThreads};
  const Ptr data{Space::Global, k.operand("data").address()};
  const Ptr sink = k.operand("sink");
  k.let_next_kernel_start();
  k.wait_for_previous_kernel();
  U32 checksum = 0;
  for (int i = 0; i < kLoadsPerThread; ++i) {
    const U64 at = mul_wide(k.block(), kBlockBytes) + widen((i * kThreads + k.thread()) * kLoadBytes);
    for (const U32& word : load_words(data + at, kLoadBytes, select(at + kLoadBytes <= bytes, kLoadBytes, 0)))
      checksum = checksum ^ word;
  }
  store(sink, checksum, 4, checksum == 0x5EED'F00D);

  ModuleBuilder module{"a bare read of " + std::to_string(bytes) + " bytes", target};
  module.add({.route = "plain"}, k.finish({tile::ceil_div(bytes, kBlockBytes), 1, 1}));
  return {interface, module.finish()};
}

}  // namespace ptxgen::generator
