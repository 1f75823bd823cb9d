#include "generator/bench/fixture.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "generator/bench/dense_rate.hpp"
#include "generator/check/coverage.hpp"

namespace ptxgen::generator {
namespace {

constexpr std::int64_t kFewestLaunches = 32;
constexpr std::int64_t kMostCopies = 8192;
constexpr std::int64_t kReferenceBudget = 1 << 21;

/// Tensor cores outrun memory by more flops a byte than this, so below it cuBLAS is not worth loading.
constexpr double kLeastFlopsPerByte = 64;

std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

const ptx::Target& best_target(const Device& device) {
  const int capability = device.context().device().capability;
  const ptx::Target* best = &ptx::targets().front();
  for (const ptx::Target& target : ptx::targets()) {
    if (target.sm <= capability && device.can_run(target)) best = &target;
  }
  return *best;
}

std::vector<std::string> names_to_rotate(const Operands& operands) {
  if (!operands.contains("w")) return {"x"};
  if (!operands.contains("scales")) return {"w"};
  return {"w", "scales"};
}

Replicas replicate(const runtime::Context& context, const Operands& operands, const std::vector<std::string>& names,
                   std::int64_t total_bytes) {
  std::vector<ByteView> arrays;
  std::int64_t bytes = 0;
  for (const std::string& name : names) bytes += std::ssize(arrays.emplace_back(operands.at(name)));
  return {context, arrays, std::min(ceil_div(total_bytes, bytes), kMostCopies)};
}

}  // namespace

Bench::Bench(Device device, std::int64_t rotated_bytes, double sampling_us)
    : device_(std::move(device)), rotated_bytes_(rotated_bytes), timer_(device_.context(), sampling_us) {}

double Bench::time_rotating(const Replicas& replicas, const std::function<void(std::int64_t)>& launch) const {
  // Whole rounds, so that the end of one replay leaves nothing in L2 for the start of the next.
  const std::int64_t launches =
      replicas.count() * std::max<std::int64_t>(2, ceil_div(kFewestLaunches, replicas.count()));
  const double us = timer_.median_graph_us([&] {
    for (std::int64_t i = 0; i < launches; ++i) launch(i % replicas.count());
  });
  return us / static_cast<double>(launches);
}

double Bench::read_us(const Replicas& replicas) {
  const std::uint64_t bytes = replicas.whole(0).bytes;
  if (const auto known = read_us_.find(bytes); known != read_us_.end()) return known->second;

  const emitters::Probe probe = emitters::emit_read_probe(static_cast<std::int64_t>(bytes), best_target(device_));
  const LoadedKernel kernel = device_.load(probe.kernel, probe.emitted);
  const model::Plan plan = kernel.plan({});
  const runtime::DeviceMemory sink{device_.context(), static_cast<std::uint64_t>(plan.operands.at(1).bytes)};
  return read_us_[bytes] = time_rotating(replicas, [&](std::int64_t copy) {
           const std::array operands{replicas.whole(copy), sink.buffer()};
           kernel.launch(plan, {.operands = operands, .constant_weights = true, .stream = timer_.stream()});
         });
}

std::optional<double> Bench::dense_rate() {
  if (!std::exchange(dense_rate_tried_, true) && !device_.is_simulated()) {
    dense_rate_ = measure_dense_rate(device_.context(), timer_);
  }
  return dense_rate_;
}

BenchFixture::BenchFixture(Bench& bench, const emitters::Problem& problem, const Sizes& sizes)
    : BenchFixture(bench, problem, sizes, seeded_operands(problem, sizes)) {}

BenchFixture::BenchFixture(Bench& bench, const emitters::Problem& problem, const Sizes& sizes, const Operands& operands)
    : bench_(bench),
      sizes_(sizes),
      work_(work_at(problem, sizes)),
      reference_(problem, sizes, operands, kReferenceBudget),
      rotated_names_(names_to_rotate(operands)),
      rotated_(replicate(bench.device_.context(), operands, rotated_names_, bench.rotated_bytes_)),
      workspace_(bench.device_.context(), 0) {
  for (const auto& [name, matrix] : layouts_at(problem, sizes)) {
    if (std::ranges::count(rotated_names_, name) != 0) continue;
    runtime::DeviceMemory memory{bench.device_.context(), static_cast<std::uint64_t>(matrix.bytes())};
    if (operands.contains(name)) memory.upload(std::as_bytes(ByteView{operands.at(name)}));
    others_.emplace(name, std::move(memory));
  }
}

model::Plan BenchFixture::prepare(const LoadedKernel& kernel) {
  model::Plan plan = kernel.plan(values_of(kernel.kernel().variables, sizes_));
  if (const auto needed = static_cast<std::uint64_t>(plan.workspace_bytes); needed > workspace_.buffer().bytes) {
    workspace_ = runtime::DeviceMemory{kernel.context(), needed};
  }
  runtime::DeviceMemory& y = others_.at("y");
  y.upload(std::vector(y.buffer().bytes, std::byte{kPoison}));
  return plan;
}

void BenchFixture::launch(const LoadedKernel& kernel, const model::Plan& plan, std::int64_t copy) const {
  std::vector<runtime::Buffer> buffers;
  for (const model::Operand& operand : kernel.kernel().operands) {
    const std::size_t index = std::ranges::find(rotated_names_, operand.name) - rotated_names_.begin();
    buffers.push_back(index < rotated_names_.size() ? rotated_.array(copy, index) : others_.at(operand.name).buffer());
  }
  kernel.launch(plan, {.operands = buffers,
                       .constant_weights = true,
                       .workspace = workspace_.buffer(),
                       .stream = bench_.timer_.stream()});
}

Verdict BenchFixture::judge() const {
  const runtime::DeviceMemory& y = others_.at("y");
  Bytes output(y.buffer().bytes);
  y.download(std::as_writable_bytes(std::span{output}), 0, bench_.timer_.stream());
  return reference_.judge(output);
}

Verdict BenchFixture::check(const LoadedKernel& kernel) {
  launch(kernel, prepare(kernel), rotated_.count() - 1);
  return judge();
}

Measurement BenchFixture::measure(const LoadedKernel& kernel) {
  const model::Plan plan = prepare(kernel);
  const double us = bench_.time_rotating(rotated_, [&](std::int64_t copy) { launch(kernel, plan, copy); });
  return {us, judge()};
}

Floor BenchFixture::floor() {
  const double read_us = bench_.read_us(rotated_);
  const bool flops_matter = work_.flops > kLeastFlopsPerByte * static_cast<double>(work_.weight_bytes);
  const std::optional<double> rate = flops_matter ? bench_.dense_rate() : std::nullopt;
  return rate ? Floor{std::max(read_us, work_.flops / *rate), true} : Floor{read_us, false};
}

}  // namespace ptxgen::generator
