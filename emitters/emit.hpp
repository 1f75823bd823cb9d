// The way from a problem to PTX and the steps that launch it.
#pragma once

#include <cstdint>
#include <vector>

#include "emitters/pins.hpp"
#include "ir/ptx/module.hpp"
#include "runtime/model/manifest.hpp"

namespace ptxgen::emitters {

/// One kernel for one target. The module has been verified.
struct Emitted {
  ptx::Module module;
  std::vector<model::Variant> variants;
};

/// The kernel as its callers see it: everything but `code`.
model::Kernel describe(const Problem& problem);

/// Emits every variant, with the schedules that the cost model picks where there is no pin. No pin may have a
/// `refusal`.
Emitted emit(const Problem& problem, const ptx::Target& target, const Pins& pins = {});

/// The yardstick for memory-bound kernels: it reads the `bytes` bytes of its first operand, `data`, a weight, and
/// does nothing else. Its second operand, `sink`, only keeps the reads alive.
struct Probe {
  model::Kernel kernel;
  Emitted emitted;
};
Probe emit_read_probe(std::int64_t bytes, const ptx::Target& target);

}  // namespace ptxgen::emitters
