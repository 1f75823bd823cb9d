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
#include "generator/check/reference.hpp"
#include "generator/work.hpp"

namespace ptxgen::generator {

struct Measurement {
  double us = 0;    ///< For one launch.
  Verdict verdict;  ///< On the output that the timed launches left.
};

struct Floor {
  double us = 0;
  bool counts_flops = false;  ///< If not, it is the read alone.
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
  std::optional<double> dense_rate();

  Device device_;
  std::int64_t rotated_bytes_;
  Timer timer_;
  std::map<std::uint64_t, double> read_us_;  ///< By bytes.
  bool dense_rate_tried_ = false;
  std::optional<double> dense_rate_;
};

/// One problem's seeded operands on the device, for any number of kernels. The weights are constant and rotate over
/// many copies; an operation that has none rotates x.
class BenchFixture {
 public:
  BenchFixture(Bench& bench, const emitters::Problem& problem, const Sizes& sizes = {});

  /// One launch, against a sample of the reference.
  Verdict check(const LoadedKernel& kernel);

  Measurement measure(const LoadedKernel& kernel);

  Floor floor();

 private:
  BenchFixture(Bench& bench, const emitters::Problem& problem, const Sizes& sizes, const Operands& operands);

  /// Poisons the output and provides the workspace.
  model::Plan prepare(const LoadedKernel& kernel);
  void launch(const LoadedKernel& kernel, const model::Plan& plan, std::int64_t copy) const;
  Verdict judge() const;

  Bench& bench_;
  Sizes sizes_;
  Work work_;
  Reference reference_;
  std::vector<std::string> rotated_names_;
  Replicas rotated_;
  std::map<std::string, runtime::DeviceMemory> others_;
  runtime::DeviceMemory workspace_;
};

}  // namespace ptxgen::generator
