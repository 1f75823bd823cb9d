#pragma once

#include <variant>
#include <vector>

#include "integrations/ggml/kernels.hpp"
#include "integrations/ggml/translate/step.hpp"

namespace ptxgen::ggml {

/// A graph's steps, with their kernels and addresses. It needs the graph no longer.
class Program {
 public:
  Program(std::vector<Step> steps, Kernels& kernels, const cuda::Stream& stream);

  std::size_t scratch_bytes() const { return scratch_bytes_; }

  /// From the second run with the same scratch memory, it is one CUDA graph.
  void run(const cuda::Stream& stream, cuda::Address scratch);

 private:
  struct Span {
    cuda::Address address;  ///< Or the offset in the scratch memory.
    std::size_t bytes;
    bool in_scratch;

    ptxgen_device_buffer at(cuda::Address scratch) const { return {address + (in_scratch ? scratch : 0), bytes}; }
  };
  struct Launch {
    Kernel kernel;
    std::vector<Span> operands;
    std::vector<std::int64_t> values;
    Span workspace;
    bool has_constant_weights;
  };
  struct Transfer {
    Span to, from;
  };
  struct Filling {
    Span to;
    float value;
  };

  static Span span_of(const Place& place);
  static Launch bind(const Call& call, const Kernel& kernel, std::size_t workspace_offset);
  void enqueue(const cuda::Stream& stream, cuda::Address scratch) const;

  std::vector<std::variant<Launch, Transfer, Filling>> commands_;
  std::size_t scratch_bytes_ = 0;
  bool writes_weights_ = false;
  std::optional<cuda::Address> last_scratch_;
  cuda::Graph graph_;
};

}  // namespace ptxgen::ggml
