#include "generator/bench/bench.hpp"

#include <algorithm>
#include <array>
#include <cstdio>

#include <fmt/format.h>

#include "generator/bench/read_probe.hpp"
#include "generator/error.hpp"
#include "ptxgen/tile/shared.hpp"
#include "runtime/target_choice.hpp"

namespace ptxgen::generator {
namespace {

using tile::ceil_div;

constexpr std::int64_t kFewestLaunches = 32;
constexpr std::int64_t kMostCopies = 8192;

const ptx::Target& best_target(const Device& device) {
  return *ptx::find_target(runtime::best_target(device.context().device()).name);
}

emitters::Problem copy_problem(std::uint64_t bytes) {
  const emitters::EinsumOperand words{.axes = {0}, .element = model::Element::U32};
  const emitters::EinsumProblem copy{
      .equation = "i->i", .axes = {{"i", {static_cast<std::int64_t>(bytes / 4)}}}, .inputs = {words}, .output = words};
  return {.name = "copy", .operation = copy};
}

}  // namespace

Bench::Bench(Device device, std::int64_t rotated_bytes, double sampling_us)
    : device_(std::move(device)), rotated_bytes_(rotated_bytes), timer_(device_.context(), sampling_us) {}

double Bench::time_rotating(std::int64_t copies, const std::function<void(std::int64_t)>& launch) const {
  // Whole rounds, so that the end of one replay leaves nothing in L2 for the start of the next.
  const std::int64_t launches = copies * std::max<std::int64_t>(2, ceil_div(kFewestLaunches, copies));
  const double us = timer_.median_graph_us([&] {
    for (std::int64_t i = 0; i < launches; ++i) launch(i % copies);
  });
  return us / static_cast<double>(launches);
}

double Bench::read_us(const std::vector<runtime::Buffer>& turns) {
  const std::uint64_t bytes = turns.front().bytes;
  if (const auto known = read_us_.find(bytes); known != read_us_.end()) return known->second;

  const Probe probe = emit_read_probe(static_cast<std::int64_t>(bytes), best_target(device_));
  const LoadedKernel kernel = device_.load(probe.kernel, probe.emitted);
  const model::Plan plan = kernel.plan({});
  const runtime::DeviceMemory sink{device_.context(), static_cast<std::uint64_t>(plan.operands.at(1).bytes)};
  return read_us_[bytes] = time_rotating(std::ssize(turns), [&](std::int64_t turn) {
           const std::array operands{turns[turn], sink.buffer()};
           kernel.launch(plan, {.operands = operands, .constant_weights = true, .stream = timer_.stream()});
         });
}

double Bench::copy_us(const Replicas& replicas, std::uint64_t bytes) {
  bytes = std::max(bytes - bytes % kFloorVectorBytes, kFloorVectorBytes);
  if (const auto known = copy_us_.find(bytes); known != copy_us_.end()) return known->second;

  const std::uint64_t pitch = replicas.whole(0).bytes;
  const runtime::DeviceMemory targets{device_.context(), pitch * replicas.count()};
  const auto ends = [&](std::int64_t copy) {
    return std::array{replicas.whole(copy), runtime::Buffer{targets.buffer().address + copy * pitch, bytes}};
  };

  using runtime::cu::Address;
  const runtime::Driver& driver = device_.context().driver();
  const auto driver_copy =
      driver.entry_point<Address, Address, std::size_t, runtime::cu::Stream>("cuMemcpyDtoDAsync_v2");
  const runtime::ContextScope current{device_.context()};
  const double by_driver = time_rotating(replicas.count(), [&](std::int64_t copy) {
    const auto [from, to] = ends(copy);
    driver.check(driver_copy(to.address, from.address, bytes, timer_.stream()), "copy within the device");
  });

  const emitters::Problem problem = copy_problem(bytes);
  const LoadedKernel kernel = device_.load(emitters::describe(problem), emitters::emit(problem, best_target(device_)));
  const model::Plan plan = kernel.plan({});
  const double by_kernel = time_rotating(replicas.count(), [&](std::int64_t copy) {
    kernel.launch(plan, {.operands = ends(copy), .stream = timer_.stream()});
  });
  return copy_us_[bytes] = std::min(by_driver, by_kernel);
}

std::int64_t Bench::copies_of(std::int64_t bytes) const {
  return bytes > 0 ? std::min(ceil_div(rotated_bytes_, bytes), kMostCopies) : 1;
}

std::optional<double> Bench::cublas_us(const DenseProduct& product, bool rotating) {
  const auto [entry, is_new] = cublas_us_.try_emplace({product, rotating});
  if (!is_new || device_.is_simulated()) return entry->second;
  try {
    const runtime::ContextScope current{device_.context()};
    const std::int64_t copies = rotating ? copies_of(product.weight_bytes()) : 1;
    const CublasProduct cublas{device_.context(), product, copies};
    const auto launch = [&](std::int64_t copy) { cublas.launch(copy, timer_.stream()); };
    launch(0);  // The first call loads a kernel, which would break a capture or pass for a warm-up.
    entry->second = rotating ? time_rotating(copies, launch) : timer_.median_us([&] { launch(0); });
  } catch (const SystemError& error) {
    fmt::print(stderr, "{} missing, since cuBLAS has no {}: {}\n", rotating ? "a peer's time is" : "the flops floor is",
               product.text(), error.what());
  }
  return entry->second;
}

std::optional<double> Bench::dense_rate(DenseProduct::Inputs inputs) {
  const std::int64_t side = has_wide_floats(inputs) ? 4096 : 8192;
  const std::optional<double> us = cublas_us({inputs, side, side, side}, false);
  return us ? std::optional{2 * static_cast<double>(side * side * side) / *us} : std::nullopt;
}

}  // namespace ptxgen::generator
