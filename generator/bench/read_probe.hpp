#pragma once

#include "emitters/kit/job.hpp"

namespace ptxgen::generator {

/// The yardstick for memory-bound kernels: it reads the `bytes` bytes of its first operand, `data`, a weight, and
/// does nothing else. Its second operand, `sink`, only keeps the reads alive.
struct Probe {
  model::Kernel kernel;
  emitters::Emitted emitted;
};

Probe emit_read_probe(std::int64_t bytes, const ptx::Target& target);

}  // namespace ptxgen::generator
