// Small correct kernels, which together use every form that involves more than registers.
#pragma once

#include <string_view>

#include "device.hpp"

namespace ptxgen::test {

/// What few kernels declare. The grid is one cluster.
struct Declarations {
  int shared_alignment = 16;
  int blocks_per_sm = 0;
  unsigned cluster_blocks = 1;
  std::vector<Tensor> tensors;
};

/// Wraps a body, which finds these registers set. Those below 10 are reserved.
///   %r0 thread    %r1 shared base    %r2 shared base + 16 * thread    %r3 lane    %p0 thread is 0
///   %rd0 in       %rd1 out           %rd2 in + 16 * thread            %rd3 out + 16 * thread
///   %rd5 and on: the tensor maps
/// The target and version are the lowest that the body allows.
Kernel small_kernel(unsigned threads, unsigned shared_bytes, std::string_view body,
                    const Declarations& declarations = {});

/// One producer warp fills a ring of two stages, and two consumer warps drain it.
enum class RingCopies : std::uint8_t { Async, AsyncAndBulk, AsyncAndBulkToBlock };
Kernel ring_kernel(RingCopies copies);

Words sample_input(std::size_t words = 2048);

/// A kernel and what the host computes that it must write.
struct Sample {
  std::string name;
  Kernel kernel;
  Words expected;
  Words input = sample_input();
};

std::vector<Sample> samples();

}  // namespace ptxgen::test
