// Timing by the method of docs/speed.md:
//
//   Bench bench{Device{DeviceKind::Cuda}};
//   BenchFixture fixture{bench, problem};
//   const Measurement measured = fixture.measure(bench.device().load(emitters::describe(problem), emitted));
//   const double share = fixture.floor().us / measured.us;
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "generator/bench/replicas.hpp"
#include "generator/bench/timer.hpp"
#include "generator/check/device.hpp"
#include "generator/check/judge.hpp"
#include "generator/work.hpp"

namespace ptxgen::generator {

struct Measurement {
  double us = 0;    ///< For one launch.
  Verdict verdict;  ///< On the output that the timed launches left.
};

struct Floor {
  double us = 0;
  bool counts_flops = false;  ///< If not, it is the read, or the copy, alone.
};

/// What the fixtures on one device share: the timer, and the floors that have been measured.
class Bench {
 public:
  /// Several times any L2 cache.
  static constexpr std::int64_t kRotatedBytes = 300'000'000;

  static constexpr double kSamplingUs = 20'000;

  explicit Bench(Device device, std::int64_t rotated_bytes = kRotatedBytes, double sampling_us = kSamplingUs);

  const Device& device() const { return device_; }

 private:
  friend class BenchFixture;

  /// The time of one launch, in a graph of many that take the copies in turn.
  double time_rotating(const Replicas& replicas, const std::function<void(std::int64_t copy)>& launch) const;
  double read_us(const Replicas& replicas);
  /// The faster of the driver's copy and a kernel's, from the first `bytes` bytes of each replica.
  double copy_us(const Replicas& replicas, std::uint64_t bytes);
  std::optional<double> dense_rate();

  Device device_;
  std::int64_t rotated_bytes_;
  Timer timer_;
  std::map<std::uint64_t, double> read_us_;  ///< By bytes.
  std::map<std::uint64_t, double> copy_us_;
  bool dense_rate_tried_ = false;
  std::optional<double> dense_rate_;
};

/// One problem's seeded operands on the device, for any number of kernels. The weights are constant and rotate over
/// many copies; a quantize rotates x, and an einsum all its operands.
class BenchFixture {
 public:
  BenchFixture(Bench& bench, const emitters::Problem& problem, const Sizes& sizes = {});

  /// One launch, against a sample of the reference.
  Verdict check(const LoadedKernel& kernel);

  Measurement measure(const LoadedKernel& kernel);

  Floor floor();

 private:
  /// Operands that lie together in every copy.
  struct Group {
    std::vector<std::string> names;
    Replicas replicas;
  };

  /// Poisons the output and provides the workspace.
  model::Plan prepare(const LoadedKernel& kernel);
  void launch(const LoadedKernel& kernel, const model::Plan& plan, std::int64_t copy) const;
  Verdict judge() const;
  const Replicas& rotated() const { return groups_.front().replicas; }

  Bench& bench_;
  Sizes sizes_;
  Work work_;
  bool is_einsum_;
  bool has_dense_rate_;  ///< Whether the tensor cores' rate for bf16 bounds this problem.
  Judge judge_;
  std::vector<Group> groups_;  ///< The first rotates. A second has one copy, of the rest. The output comes last.
  runtime::DeviceMemory workspace_;
};

}  // namespace ptxgen::generator
