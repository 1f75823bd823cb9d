// Kernels for tensor copies, matrix moves, wgmma and clusters. What they expect is computed element by element from the
// layouts' definitions, with nothing of the simulator's.
#pragma once

#include "kernels.hpp"
#include "ptxgen/ptx/instructions.hpp"

namespace ptxgen::test {

/// A swizzle of this many bytes, or of 0, applied to an offset from a multiple of 1024.
inline unsigned swizzle(unsigned offset, unsigned width) {
  return width == 0 ? offset : offset ^ ((offset >> 7) & (width / 16 - 1)) << 4;
}

/// PTX in which all threads copy the start of the input to shared memory, and make it visible to asynchronous reads.
std::string fill_shared(unsigned threads, unsigned bytes);

/// One box at a corner. A load writes the block's shared memory to the output; a store fills it from the input.
Sample tensor_load_sample(ptx::Op op, const Tensor& tensor, const std::vector<int>& corner, unsigned shared_offset = 0);
Sample tensor_store_sample(Tensor tensor, const std::vector<int>& corner, std::string_view wait);
std::vector<Sample> tensor_samples();

/// One wgmma.
struct Product {
  /// Small integers, whose sums are exact; sums that lose their last bits in a known way; or any numbers below 2.
  enum class Values : std::uint8_t { Integers, Truncated, Fractions };

  ptx::Opcode opcode;
  unsigned swizzle_bytes = 128;
  bool a_transposed = false, b_transposed = false;
  int a_sign = 1, b_sign = 1;
  bool accumulates = true;
  Values values = Values::Integers;
};

/// With `Fractions`, it expects the exact results, rounded to nearest.
Sample product_sample(const Product& product);
std::vector<Sample> product_samples();

/// Two blocks multicast to each other's ring, multiply in a rolled loop, and store through a tensor map.
Sample pipeline_sample();

/// With st.async, each block of a cluster sends to every block but the last, which exits as soon as it has sent.
Sample exchange_sample(unsigned blocks);

}  // namespace ptxgen::test
