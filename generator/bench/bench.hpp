#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "generator/bench/cublas.hpp"
#include "generator/bench/replicas.hpp"
#include "generator/bench/timer.hpp"
#include "generator/check/device.hpp"

namespace ptxgen::generator {

/// The floors read and copy whole vectors of this size.
inline constexpr std::uint64_t kFloorVectorBytes = 16;

/// What the fixtures on one device share: the timer, and the floors and peers that have been measured.
class Bench {
 public:
  /// Several times any L2 cache.
  static constexpr std::int64_t kRotatedBytes = 300'000'000;

  static constexpr double kSamplingUs = 20'000;

  explicit Bench(Device device, std::int64_t rotated_bytes = kRotatedBytes, double sampling_us = kSamplingUs);

  const Device& device() const { return device_; }
  runtime::cu::Stream stream() const { return timer_.stream(); }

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

 private:
  Device device_;
  std::int64_t rotated_bytes_;
  Timer timer_;
  std::map<std::uint64_t, double> read_us_;  ///< By bytes.
  std::map<std::uint64_t, double> copy_us_;
  std::map<std::pair<DenseProduct, bool>, std::optional<double>> cublas_us_;
};

}  // namespace ptxgen::generator
