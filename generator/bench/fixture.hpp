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
#include <utility>
#include <vector>

#include "generator/bench/cublas.hpp"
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

/// What the fixtures on one device share: the timer, and the floors and peers that have been measured.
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
  double time_rotating(std::int64_t copies, const std::function<void(std::int64_t copy)>& launch) const;
  /// Of buffers of one length, which are read in turn.
  double read_us(const std::vector<runtime::Buffer>& turns);
  /// The faster of the driver's copy and a kernel's, from the first `bytes` bytes of each replica.
  double copy_us(const Replicas& replicas, std::uint64_t bytes);
  /// At least one, and enough of `bytes` each to leave nothing in L2.
  std::int64_t copies_of(std::int64_t bytes) const;
  /// Says on standard error why cuBLAS has no such time.
  std::optional<double> cublas_us(const DenseProduct& product, bool rotating);
  /// The flops per microsecond of a large product.
  std::optional<double> dense_rate(DenseProduct::Inputs inputs);

  Device device_;
  std::int64_t rotated_bytes_;
  Timer timer_;
  std::map<std::uint64_t, double> read_us_;  ///< By bytes.
  std::map<std::uint64_t, double> copy_us_;
  std::map<std::pair<DenseProduct, bool>, std::optional<double>> cublas_us_;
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

  /// Poisons the outputs and provides the workspace.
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
  bool is_einsum_;
  bool is_routed_ = false;
  std::optional<DenseProduct::Inputs> rate_inputs_;  ///< Of the product whose rate bounds this problem, if one does.
  std::optional<DenseProduct> peer_;
  std::vector<float> scalars_;
  Judge judge_;
  /// The first rotates, as do any ids after it. The rest have one copy, in another. The outputs come last.
  std::vector<Group> groups_;
  std::size_t output_count_ = 0;
  runtime::DeviceMemory workspace_;
};

}  // namespace ptxgen::generator
