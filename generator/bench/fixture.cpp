#include "generator/bench/fixture.hpp"

#include <algorithm>
#include <array>
#include <cstdio>
#include <utility>

#include <fmt/format.h>

#include "generator/bench/routings.hpp"
#include "generator/check/codec.hpp"
#include "generator/check/coverage.hpp"
#include "generator/error.hpp"

namespace ptxgen::generator {
namespace {

using model::Element;
using model::OperandRole;
using Inputs = DenseProduct::Inputs;

constexpr std::int64_t kFewestLaunches = 32;
constexpr std::int64_t kMostCopies = 8192;
constexpr std::uint64_t kCopyVector = 16;
constexpr std::int64_t kReferenceBudget = 1 << 21;

bool is_wide(Inputs inputs) { return inputs == Inputs::F32 || inputs == Inputs::F64; }

/// A card outruns its memory by more flops a byte than this, so below it cuBLAS is not worth loading.
double least_flops_per_byte(Inputs inputs) { return is_wide(inputs) ? 2 : 64; }

std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

const ptx::Target& best_target(const Device& device) {
  const int capability = device.context().device().capability;
  const ptx::Target* best = &ptx::targets().front();
  for (const ptx::Target& target : ptx::targets()) {
    if (target.sm <= capability && device.can_run(target)) best = &target;
  }
  return *best;
}

emitters::Problem copy_problem(std::uint64_t bytes) {
  const emitters::EinsumProblem copy{.equation = "i->i",
                                     .dtype = Element::U32,
                                     .axes = {{"i", {static_cast<std::int64_t>(bytes / 4)}}},
                                     .inputs = {{{0}}},
                                     .output = {{0}}};
  return {.name = "copy", .operation = copy};
}

std::optional<Inputs> rate_inputs(const emitters::Problem& problem) {
  if (const auto* linear = std::get_if<emitters::LinearProblem>(&problem.operation)) {
    return linear->input == Element::E4M3 ? Inputs::Fp8 : Inputs::Bf16;
  }
  const auto* einsum = std::get_if<emitters::EinsumProblem>(&problem.operation);
  if (!einsum || !is_float(einsum->dtype)) return std::nullopt;
  return einsum->dtype == Element::F64 ? Inputs::F64 : einsum->dtype == Element::F32 ? Inputs::F32 : Inputs::Bf16;
}

std::optional<DenseProduct> peer_of(const emitters::Problem& problem, const Sizes& sizes) {
  const auto* linear = std::get_if<emitters::LinearProblem>(&problem.operation);
  if (!linear || linear->stack || linear->gate) return std::nullopt;
  const auto [m, n, k] = shape_at(problem, sizes);
  return DenseProduct{linear->x_scale_columns() != 0 ? Inputs::BlockFp8 : *rate_inputs(problem), m, n, k};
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

  const emitters::Probe probe = emitters::emit_read_probe(static_cast<std::int64_t>(bytes), best_target(device_));
  const LoadedKernel kernel = device_.load(probe.kernel, probe.emitted);
  const model::Plan plan = kernel.plan({});
  const runtime::DeviceMemory sink{device_.context(), static_cast<std::uint64_t>(plan.operands.at(1).bytes)};
  return read_us_[bytes] = time_rotating(std::ssize(turns), [&](std::int64_t turn) {
           const std::array operands{turns[turn], sink.buffer()};
           kernel.launch(plan, {.operands = operands, .constant_weights = true, .stream = timer_.stream()});
         });
}

double Bench::copy_us(const Replicas& replicas, std::uint64_t bytes) {
  bytes = std::max(bytes - bytes % kCopyVector, kCopyVector);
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

std::optional<double> Bench::dense_rate(Inputs inputs) {
  const std::int64_t side = is_wide(inputs) ? 4096 : 8192;
  const std::optional<double> us = cublas_us({inputs, side, side, side}, false);
  return us ? std::optional{2 * static_cast<double>(side * side * side) / *us} : std::nullopt;
}

BenchFixture::BenchFixture(Bench& bench, const emitters::Problem& problem, const Sizes& sizes)
    : bench_(bench),
      sizes_(with_defaults(problem, sizes)),
      work_(work_at(problem, sizes_)),
      is_einsum_(std::holds_alternative<emitters::EinsumProblem>(problem.operation)),
      rate_inputs_(rate_inputs(problem)),
      peer_(peer_of(problem, sizes_)),
      workspace_(bench.device_.context(), 0) {
  Operands operands = seeded_operands(problem, sizes_);
  std::vector<Bytes> ids;
  if (const auto* linear = std::get_if<emitters::LinearProblem>(&problem.operation); linear && linear->routed()) {
    const Routings routings{*linear->stack, shape_at(problem, sizes_).m};
    is_routed_ = true;
    work_ = work_at(problem, sizes_, routings.named());
    const std::int64_t count = std::min(routings.count(), bench.copies_of(work_.weight_bytes));
    for (std::int64_t i = 0; i < count; ++i) ids.push_back(routings.ids(i));
    operands["ids"] = ids.back();
  }
  const std::int64_t routing_count = is_routed_ ? std::ssize(ids) : 1;
  judge_ = make_judge(problem, sizes_, operands, kReferenceBudget);

  const model::Kernel kernel = emitters::describe(problem);
  const std::vector<model::Layout> layouts = model::operand_layouts(kernel, values_of(kernel.variables, sizes_));
  scalars_ = scalars_of(kernel, operands);
  output_count_ = std::ranges::count(kernel.operands, OperandRole::Output, &model::Operand::role);
  const OperandRole rotated_role = kernel.weights ? OperandRole::Weight : OperandRole::Input;
  for (const bool rotates : {true, false}) {
    std::vector<std::string> names;
    std::vector<ByteView> arrays;
    std::vector<std::uint64_t> origins;
    std::int64_t bytes = 0;
    for (std::size_t i = 0; i < layouts.size(); ++i) {
      const model::Operand& operand = kernel.operands[i];
      if ((is_einsum_ || operand.role == rotated_role) != rotates || operand.name == "ids") continue;
      names.push_back(operand.name);
      arrays.emplace_back(operands.try_emplace(operand.name, layouts[i].bytes, kPoison).first->second);
      origins.push_back(layouts[i].origin);
      bytes += layouts[i].bytes;
    }
    if (names.empty()) continue;
    const std::int64_t turns = rotates ? bench.copies_of(is_routed_ ? work_.weight_bytes : bytes) : 1;
    const std::int64_t copies = ceil_div(turns, routing_count);
    groups_.push_back({std::move(names), {bench.device_.context(), arrays, copies, origins}, routing_count});
  }
  if (!is_routed_) return;
  Replicas all_ids{bench.device_.context(), std::array{ByteView{ids.front()}}, routing_count};
  for (std::int64_t i = 1; i < routing_count; ++i) all_ids.upload(i, 0, ids[i]);
  groups_.insert(groups_.begin() + 1, {{"ids"}, std::move(all_ids)});
}

model::Plan BenchFixture::prepare(const LoadedKernel& kernel) {
  model::Plan plan = kernel.plan(values_of(kernel.kernel().variables, sizes_));
  if (const auto needed = static_cast<std::uint64_t>(plan.workspace_bytes); needed > workspace_.buffer().bytes) {
    workspace_ = runtime::DeviceMemory{kernel.context(), needed};
  }
  auto& [names, replicas, turns_each] = groups_.back();
  for (std::size_t i = names.size() - output_count_; i < names.size(); ++i) {
    replicas.upload(replicas.count() - 1, i, Bytes(replicas.array(0, i).bytes, kPoison));
  }
  return plan;
}

void BenchFixture::launch(const LoadedKernel& kernel, const model::Plan& plan, std::int64_t turn) const {
  std::vector<runtime::Buffer> buffers;
  for (const model::Operand& operand : kernel.kernel().operands) {
    for (const auto& [names, replicas, turns_each] : groups_) {
      const std::size_t index = std::ranges::find(names, operand.name) - names.begin();
      if (index < names.size()) buffers.push_back(replicas.array(turn / turns_each % replicas.count(), index));
    }
  }
  kernel.launch(plan, {.operands = buffers,
                       .constant_weights = true,
                       .workspace = workspace_.buffer(),
                       .stream = bench_.timer_.stream(),
                       .scalars = scalars_});
}

Verdict BenchFixture::judge() const {
  const auto& [names, replicas, turns_each] = groups_.back();
  Bytes outputs;
  for (std::size_t i = names.size() - output_count_; i < names.size(); ++i) {
    append(outputs, replicas.download(replicas.count() - 1, i, bench_.timer_.stream()));
  }
  return judge_(outputs);
}

Verdict BenchFixture::check(const LoadedKernel& kernel) {
  launch(kernel, prepare(kernel), turns() - 1);
  return judge();
}

Measurement BenchFixture::measure(const LoadedKernel& kernel) {
  const model::Plan plan = prepare(kernel);
  const double us = bench_.time_rotating(turns(), [&](std::int64_t turn) { launch(kernel, plan, turn); });
  return {us, judge()};
}

std::vector<runtime::Buffer> BenchFixture::floor_reads() const {
  constexpr std::uint64_t kAlignment = 256;
  const std::int64_t turns_each = groups_.front().turns_each;
  const auto bytes = std::max<std::uint64_t>(work_.weight_bytes / kCopyVector * kCopyVector, kCopyVector);
  std::vector<runtime::Buffer> reads;
  for (std::int64_t turn = 0; turn < turns(); ++turn) {
    const runtime::Buffer copy = rotated().whole(turn / turns_each);
    const std::uint64_t offset = turn % turns_each * work_.weight_bytes / kAlignment * kAlignment;
    reads.push_back(is_routed_ ? runtime::Buffer{copy.address + offset, bytes} : copy);
  }
  return reads;
}

Floor BenchFixture::floor() {
  // A copy reads half of what it moves, and writes the other half.
  const double memory_us = is_einsum_ ? bench_.copy_us(rotated(), work_.bytes / 2) : bench_.read_us(floor_reads());
  const auto bytes = static_cast<double>(is_einsum_ ? work_.bytes : work_.weight_bytes);
  const bool flops_matter = rate_inputs_ && work_.flops > least_flops_per_byte(*rate_inputs_) * bytes;
  const std::optional<double> rate = flops_matter ? bench_.dense_rate(*rate_inputs_) : std::nullopt;
  return rate ? Floor{std::max(memory_us, work_.flops / *rate), true} : Floor{memory_us, false};
}

std::optional<double> BenchFixture::peer_us() { return peer_ ? bench_.cublas_us(*peer_, true) : std::nullopt; }

}  // namespace ptxgen::generator
