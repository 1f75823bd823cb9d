#pragma once

#include "generator/cli/commands.hpp"
#include "generator/tune/contest.hpp"

namespace ptxgen::generator {

/// What `tune` times with. Tests give it the simulator and a clock of their own.
struct TuningRig {
  DeviceKind device = DeviceKind::Cuda;
  std::int64_t rotated_bytes = Bench::kRotatedBytes;
  Stopwatch measure = &BenchFixture::measure;
};

Exit tune(const Options& options, const TuningRig& rig = {});

}  // namespace ptxgen::generator
