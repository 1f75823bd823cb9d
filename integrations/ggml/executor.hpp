#pragma once

#include <list>

#include "integrations/ggml/program.hpp"

namespace ptxgen::ggml {

/// Runs graphs on a stream, and keeps the programs of the latest. Its context must be current at every call.
class Executor {
 public:
  explicit Executor(Kernels& kernels) : kernels_(kernels) {}

  const cuda::Stream& stream() const { return stream_; }

  void run(const ggml_cgraph& graph);

 private:
  using Hash = std::pair<std::uint64_t, std::uint64_t>;
  struct Known {
    Hash hash;
    std::uint64_t uid;  ///< Under which ggml last gave the graph; 0 for none.
    Program program;
  };

  static Hash hash_of(const ggml_cgraph& graph);
  Program& program_for(const ggml_cgraph& graph);

  Kernels& kernels_;
  cuda::Stream stream_;
  cuda::Memory scratch_;
  std::size_t scratch_bytes_ = 0;
  std::list<Known> known_;  ///< The latest first.
};

}  // namespace ptxgen::ggml
