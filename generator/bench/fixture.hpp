// Timing by the method of docs/speed.md:
//
//   Bench bench{Device{DeviceKind::Cuda}};
//   BenchFixture fixture{bench, problem};
//   const Measurement measured = fixture.measure(bench.device().load(emitters::describe(problem), emitted));
//   const double share = fixture.floor().us / measured.us;
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "generator/bench/bench.hpp"
#include "generator/bench/replicas.hpp"
#include "generator/check/checker.hpp"

namespace ptxgen::generator {

struct Measurement {
  double us = 0;    ///< For one launch.
  Verdict verdict;  ///< On the output that the timed launches left.
};

struct Floor {
  double us = 0;
  bool counts_flops = false;  ///< If not, it is the read, or the copy, alone.
  bool is_copy = false;
};

/// One problem's seeded operands on the device, for any number of kernels. The weights are constant and rotate over
/// many copies, or over the experts within each; a quantize rotates x, and an einsum all its operands.
class BenchFixture {
 public:
  BenchFixture(Bench& bench, const emitters::Problem& problem, const Sizes& sizes = {});

  /// One launch, against a sample of the reference.
  Verdict check(const LoadedKernel& kernel);

  Measurement measure(const LoadedKernel& kernel);

  Floor floor();

  /// cuBLAS's time for a linear of this shape, by the same method: in bf16, or in FP8 if the input is E4M3. Nothing for
  /// another operation, a stack or a gate, or if cuBLAS is missing or refuses.
  std::optional<double> peer_us();

 private:
  /// Operands that lie together in every copy.
  struct Group {
    std::vector<std::string> names;
    Replicas replicas;
    std::int64_t turns_each = 1;  ///< How long a copy serves before the next does.
  };

  /// Gives the values of `ids` that the launches take in turn, and makes `work_` that of one of them.
  std::vector<Bytes> choose_routings(const emitters::Problem& problem, const emitters::WeightStack& stack);
  /// Uploads the operands that rotate, or else the others. Each copy serves `turns_each` routings.
  void add_group(const model::Kernel& kernel, Operands& operands, bool rotates, std::int64_t turns_each);
  void add_ids(const std::vector<Bytes>& routings);

  /// Poisons or restores the outputs, and provides the workspace.
  model::Plan prepare(const LoadedKernel& kernel);
  void launch(const LoadedKernel& kernel, const model::Plan& plan, std::int64_t turn) const;
  Verdict judge() const;
  const Replicas& rotated() const { return groups_.front().replicas; }
  /// The launches after which the same weights are read again.
  std::int64_t turns() const { return rotated().count() * groups_.front().turns_each; }
  /// For each turn, as many bytes of the rotated memory as it reads.
  std::vector<runtime::Buffer> floor_reads() const;

  Bench& bench_;
  Sizes sizes_;
  Work work_;
  Yardstick yardstick_;
  std::vector<double> scalars_;
  Judge judge_;
  Operands before_;  ///< The outputs that are also read.
  /// The operands that rotate, then any ids, then those with one copy. The outputs come last in the last group.
  std::vector<Group> groups_;
  std::size_t output_count_ = 0;
  runtime::DeviceMemory workspace_;
};

}  // namespace ptxgen::generator
