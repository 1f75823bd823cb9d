// A kernel at fixed sizes, with all that a launch needs but the addresses.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ptxgen.hpp"

namespace ptxgen::python {

/// The memory that an array reaches.
struct Span {
  std::uint64_t address = 0;  ///< Of element [0, ..., 0].
  std::uint64_t lowest = 0;
  std::uint64_t bytes = 0;

  bool overlaps(const Span& other) const {
    return bytes != 0 && other.bytes != 0 && lowest < other.lowest + other.bytes && other.lowest < lowest + bytes;
  }
};

class Launch {
 public:
  enum class Mode {
    Enqueue,  ///< The last array is the workspace, if the kernel needs one.
    Wait,     ///< It brings its own workspace, and returns when the kernel has finished.
    Stage,    ///< As Wait, for arrays on the host, which are copied there and back.
  };

  /// `sources` has, for each of the kernel's operands, its place among the arrays that run() is given.
  Launch(Kernel kernel, std::vector<std::int64_t> values, std::vector<std::size_t> sources, int device, Mode mode,
         bool constant_weights);

  void run(std::span<const Span> arrays, ptxgen_stream stream, List<double> scalars) const;

 private:
  void enqueue(std::span<const Span> arrays, const Span& workspace, ptxgen_stream stream, List<double> scalars) const;
  void finish(std::span<const Span> arrays, ptxgen_stream stream, List<double> scalars) const;
  void stage(std::span<const Span> arrays, List<double> scalars) const;

  Kernel kernel_;
  std::vector<std::int64_t> values_;
  std::vector<std::size_t> sources_;
  std::uint64_t workspace_bytes_;
  std::uint64_t flags_;
  int device_;
  Mode mode_;
};

}  // namespace ptxgen::python
