#include <cstdio>
#include <unistd.h>

#include <fmt/format.h>

#include "generator/cli/commands.hpp"
#include "runtime/target_choice.hpp"

namespace ptxgen::generator {

// Each route that a card may take: few and many rows, every kind of MMA, and each operation that has tiles.
Spec standard_set() {
  return parse_spec(R"({"kernels": [
  {"name": "bf16", "op": "linear", "weight": "bf16", "input": "bf16", "m": {"max": 2048}, "n": 14336, "k": 4096},
  {"name": "q4_k", "op": "linear", "weight": "q4_k", "input": "bf16", "m": {"max": 2048}, "n": 14336, "k": 4096},
  {"name": "q4_k_int8", "op": "linear", "weight": "q4_k", "input": "bf16", "precision": "int8",
   "m": {"max": 2048}, "n": 14336, "k": 4096},
  {"name": "q6_k_int8", "op": "linear", "weight": "q6_k", "input": "f32", "precision": "int8",
   "m": {"max": 2048}, "n": 4096, "k": 14336},
  {"name": "q8_0_q8_1", "op": "linear", "weight": "q8_0", "input": "q8_1", "m": {"max": 2048}, "n": 4096, "k": 4096},
  {"name": "fp8_e4m3", "op": "linear", "weight": "block_fp8", "input": "e4m3", "m": {"max": 2048}, "n": 14336, "k": 4096},
  {"name": "fp4_e4m3", "op": "linear", "weight": "fp4_planar", "input": "e4m3", "m": {"max": 2048}, "n": 14336, "k": 4096},
  {"name": "fp4_f16", "op": "linear", "weight": "fp4_planar", "input": "f16", "m": {"max": 2048}, "n": 14336, "k": 4096},
  {"name": "experts_int8", "op": "linear", "weight": "q4_k", "input": "bf16", "precision": "int8",
   "m": {"max": 2048}, "n": 768, "k": 2048, "experts": 128, "top_k": 8, "gate": "swiglu"},
  {"name": "attention", "op": "attention", "input": "f16", "m": {"max": 2048}, "n": 2048,
   "heads": 32, "kv_heads": 8, "head_dim": 128},
  {"name": "contraction", "op": "einsum", "equation": "ij,jk->ik", "dtype": "f16", "shapes": [[4096, 4096], [4096, 4096]]},
  {"name": "transpose", "op": "einsum", "equation": "ij->ji", "dtype": "f32", "shapes": [[4096, 4096]]}]})",
                    "the standard set");
}

Exit report_card(const Options& options) {
  const Device device{DeviceKind::Cuda};
  const runtime::DeviceInfo card = device.context().device();
  Options own{.targets = options.targets, .rows = {1, 8, 64, 512, 2048}, .device = DeviceKind::Cuda, .cublas = true};
  if (own.targets.empty()) own.targets = {runtime::best_target(card).name};
  std::vector<Spec> specs{standard_set()};
  specs[0].targets = parse_targets(own.targets);

  // Whatever goes wrong from here on is what the report is for.
  dup2(STDOUT_FILENO, STDERR_FILENO);
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  const ptx::Target& target = *specs[0].targets.front();
  fmt::print("ptxgen {}\n{}: compute capability {}.{}, {} multiprocessors, a driver for CUDA {}\n", PTXGEN_VERSION,
             card.name, card.capability / 10, card.capability % 10, card.sm_count,
             runtime::cuda_version_text(card.driver_version));
  fmt::print("{}, whose schedules are chosen for the {}\n\n", target.name, emitters::card_for(target).name);
  const Exit verified = verify(specs, own);
  fmt::print("\n");
  return std::max(verified, bench(specs, own));
}

}  // namespace ptxgen::generator
