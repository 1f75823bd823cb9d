#include "generator/bench/fixture.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "generator/bench/routings.hpp"
#include "generator/check/codec.hpp"

namespace ptxgen::generator {
namespace {

using model::OperandRole;
using Inputs = DenseProduct::Inputs;

constexpr std::int64_t kReferenceBudget = 1 << 21;

/// A card outruns its memory by more flops a byte than this, so below it cuBLAS is not worth loading.
double least_flops_per_byte(Inputs inputs) { return has_wide_floats(inputs) ? 2 : 64; }

}  // namespace

BenchFixture::BenchFixture(Bench& bench, const emitters::Problem& problem, const Sizes& sizes)
    : bench_(bench),
      sizes_(with_defaults(problem, sizes)),
      work_(work_at(problem, sizes_)),
      yardstick_(checker_of(problem)->yardstick(sizes_)),
      workspace_(bench.device().context(), 0) {
  Operands operands = seeded_operands(problem, sizes_);
  std::vector<Bytes> routings;
  if (yardstick_.experts) {
    routings = choose_routings(problem, *yardstick_.experts);
    operands["ids"] = routings.back();  // The last launch leaves the output that is judged.
  }
  judge_ = make_judge(problem, sizes_, operands, kReferenceBudget);

  const model::Kernel kernel = emitters::describe(problem);
  scalars_ = scalars_of(kernel, operands);
  output_count_ = std::ranges::count_if(kernel.operands, model::is_written, &model::Operand::role);

  const std::int64_t turns_each = yardstick_.experts ? std::ssize(routings) : 1;
  add_group(kernel, operands, /*rotates=*/true, turns_each);
  if (yardstick_.experts) add_ids(routings);
  add_group(kernel, operands, /*rotates=*/false, turns_each);
}

std::vector<Bytes> BenchFixture::choose_routings(const emitters::Problem& problem, const emitters::WeightStack& stack) {
  const Routings routings{stack, checker_of(problem)->shape(sizes_)->m};
  work_ = work_at(problem, sizes_, routings.named());
  std::vector<Bytes> ids(std::min(routings.count(), bench_.copies_of(work_.weight_bytes)));
  for (std::int64_t i = 0; i < std::ssize(ids); ++i) ids[i] = routings.ids(i);
  return ids;
}

void BenchFixture::add_group(const model::Kernel& kernel, Operands& operands, bool rotates, std::int64_t turns_each) {
  const std::vector<model::Layout> layouts = model::operand_layouts(kernel, values_of(kernel.variables, sizes_));
  const OperandRole rotated_role = kernel.weights.empty() ? OperandRole::Input : OperandRole::Weight;
  std::vector<std::string> names;
  std::vector<ByteView> arrays;
  std::vector<std::uint64_t> origins;
  std::int64_t bytes = 0;
  for (std::size_t i = 0; i < layouts.size(); ++i) {
    const model::Operand& operand = kernel.operands[i];
    if ((yardstick_.is_copy || operand.role == rotated_role) != rotates ||
        (yardstick_.experts && operand.name == "ids"))
      continue;
    if (operand.role == OperandRole::Output) operands[operand.name] = Bytes(layouts[i].bytes, kPoison);
    if (operand.role == OperandRole::InOut) before_[operand.name] = operands.at(operand.name);
    names.push_back(operand.name);
    arrays.emplace_back(operands.at(operand.name));
    origins.push_back(layouts[i].origin);
    bytes += layouts[i].bytes;
  }
  if (names.empty()) return;
  const std::int64_t turns = rotates ? bench_.copies_of(yardstick_.experts ? work_.weight_bytes : bytes) : 1;
  const std::int64_t copies = (turns + turns_each - 1) / turns_each;
  groups_.push_back({std::move(names), {bench_.device().context(), arrays, copies, origins}, turns_each});
}

void BenchFixture::add_ids(const std::vector<Bytes>& routings) {
  Replicas ids{bench_.device().context(), std::array{ByteView{routings.front()}}, std::ssize(routings)};
  for (std::int64_t i = 1; i < ids.count(); ++i) ids.upload(i, 0, routings[i]);
  groups_.push_back({{"ids"}, std::move(ids)});
}

model::Plan BenchFixture::prepare(const LoadedKernel& kernel) {
  model::Plan plan = kernel.plan(values_of(kernel.kernel().variables, sizes_));
  if (const auto needed = static_cast<std::uint64_t>(plan.workspace_bytes); needed > workspace_.buffer().bytes) {
    workspace_ = runtime::DeviceMemory{kernel.context(), needed};
  }
  auto& [names, replicas, turns_each] = groups_.back();
  for (std::size_t i = names.size() - output_count_; i < names.size(); ++i) {
    const auto before = before_.find(names[i]);
    replicas.upload(replicas.count() - 1, i,
                    before != before_.end() ? before->second : Bytes(replicas.array(0, i).bytes, kPoison));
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
                       .stream = bench_.stream(),
                       .scalars = std::span{scalars_}});
}

Verdict BenchFixture::judge() const {
  const auto& [names, replicas, turns_each] = groups_.back();
  Bytes outputs;
  for (std::size_t i = names.size() - output_count_; i < names.size(); ++i) {
    append(outputs, replicas.download(replicas.count() - 1, i, bench_.stream()));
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
  // An output that each launch adds to is known only after a single one.
  return {us, before_.empty() ? judge() : check(kernel)};
}

std::vector<runtime::Buffer> BenchFixture::floor_reads() const {
  constexpr std::uint64_t kAlignment = 256;
  const std::int64_t turns_each = groups_.front().turns_each;
  const auto bytes =
      std::max<std::uint64_t>(work_.weight_bytes / kFloorVectorBytes * kFloorVectorBytes, kFloorVectorBytes);
  std::vector<runtime::Buffer> reads;
  for (std::int64_t turn = 0; turn < turns(); ++turn) {
    const runtime::Buffer copy = rotated().whole(turn / turns_each);
    const std::uint64_t offset = turn % turns_each * work_.weight_bytes / kAlignment * kAlignment;
    reads.push_back(yardstick_.experts ? runtime::Buffer{copy.address + offset, bytes} : copy);
  }
  return reads;
}

Floor BenchFixture::floor() {
  // A copy reads half of what it moves, and writes the other half.
  const double memory_us =
      yardstick_.is_copy ? bench_.copy_us(rotated(), work_.bytes / 2) : bench_.read_us(floor_reads());
  const auto bytes = static_cast<double>(yardstick_.is_copy ? work_.bytes : work_.weight_bytes);
  const bool flops_matter =
      yardstick_.rate_inputs && work_.flops > least_flops_per_byte(*yardstick_.rate_inputs) * bytes;
  const std::optional<double> rate = flops_matter ? bench_.dense_rate(*yardstick_.rate_inputs) : std::nullopt;
  return {std::max(memory_us, rate ? work_.flops / *rate : 0.0), rate.has_value(), yardstick_.is_copy};
}

std::optional<double> BenchFixture::peer_us() {
  return yardstick_.peer ? bench_.cublas_us(*yardstick_.peer, true) : std::nullopt;
}

}  // namespace ptxgen::generator
