#include "emitters/einsum/planning/contraction_schedule.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "emitters/einsum/planning/memory_units.hpp"
#include "ir/tile/running_sums.hpp"

namespace ptxgen::emitters {
namespace {

using model::Element;
using tile::Panels;

constexpr int kMostStages = 8, kMostConsumers = 8, kFewestPipelinedSteps = 8;
constexpr int kLongestBoxSide = 256;
constexpr std::int64_t kMapStrideLimit = std::int64_t{1} << 40;
/// Of one operand in a stage, for each producer thread. They are unrolled.
constexpr int kMostCopies = 64;

bool multiplies_16_bits(Atom atom) { return atom == Atom::Warpgroup || atom == Atom::Warp; }

bool starts_in_a_row(const IndexProgram& program, int tensor, const Box& box) {
  return program.stride(tensor, box.front().axis) == 1;
}

bool fits_tensor_map(const IndexProgram& program, int tensor, const PanelBox& box) {
  const int size = program.element_bytes(tensor);
  const std::vector<int> axes = axes_of(program, tensor);
  const auto is_addressable = [&](int axis) {
    const Size& stride = program.stride(tensor, axis);
    return axis == box.along.front().axis ||
           (!stride.may_be_negative() && stride.alignment(model::kTensorAlignment) * size >= model::kTensorAlignment &&
            stride.typical() * size < kMapStrideLimit);
  };
  const auto is_mapped = [&](const Side& side) {
    return program.stride(tensor, side.axis) != 0 && (side == box.along.front() || side.length <= kLongestBoxSide);
  };
  return starts_in_a_row(program, tensor, box.along) &&
         program.tensors[tensor].alignment() == model::kTensorAlignment && axes.size() <= model::kMaxTensorRank &&
         std::ranges::all_of(axes, is_addressable) && std::ranges::all_of(box.along + box.across, is_mapped);
}

/// A tensor copy moves a row of a panel at a time. Lanes are faster with short rows, or with many small copies.
void prefer_tensor_map(const IndexProgram& program, int tensor, PanelBox& box) {
  constexpr int kGoodRowBytes = 64, kLeastCopyBytes = 4096;
  const int size = program.element_bytes(tensor);
  PanelBox mapped = box;
  mapped.panels.width = Panels::width_for(box.along.front().length * size);
  const double row_bytes =
      std::min<double>(mapped.panels.width, program.axis(box.along.front().axis).extent.typical() * size);
  mapped.by_tensor_map = row_bytes >= std::clamp(box.view.run_bytes, kSectorBytes, kGoodRowBytes) &&
                         (mapped.copies() == 1 || mapped.panels.pitch() >= kLeastCopyBytes) &&
                         fits_tensor_map(program, tensor, box);
  if (mapped.by_tensor_map) box = std::move(mapped);
}

PanelBox panel_box(Element element, const Box& rows, const Box& columns, bool transposed) {
  PanelBox box{transposed ? rows : columns, transposed ? columns : rows, transposed, {}, element};
  const int row_bytes = volume(box.along) * info(element).block_bytes;
  box.panels = {volume(box.across), row_bytes, Panels::width_for(row_bytes)};
  return box;
}

PanelBox operand_box(const IndexProgram& program, int tensor, const Box& own, const Box& depth, bool has_maps) {
  const bool transposed = starts_in_a_row(program, tensor, own) && !starts_in_a_row(program, tensor, depth);
  PanelBox box = panel_box(program.tensors[tensor].stored(), own, depth, transposed);
  box.parts = program.tensors[tensor].parts;
  box.stays_in_l1 = stays_in_l1(program, tensor);
  box.view = {program, tensor, box.along + box.across, BoxView::Use::Staging};
  // Tensor copies bypass L1.
  if (has_maps && !box.stays_in_l1) prefer_tensor_map(program, tensor, box);
  return box;
}

bool stages_results(const IndexProgram& program, const ContractionSchedule& schedule) {
  return schedule.contraction.factors.empty() && program.stores_plain_sums();
}

PanelBox output_box(const IndexProgram& program, const ContractionSchedule& schedule, bool has_maps) {
  const int output = program.output();
  const bool is_final = stages_results(program, schedule);
  PanelBox box = panel_box(is_final ? program.tensors[output].element : program.arithmetic.sum, schedule.rows,
                           schedule.columns, starts_in_a_row(program, output, schedule.rows));
  box.view = {program, output, clipped(program, box.along + box.across), BoxView::Use::Registers};
  // A tensor store writes the whole of a row's last 16 bytes, and is slow if its short rows cut through sectors.
  const Size row_bytes = program.axis(box.along.front().axis).extent * program.element_bytes(output);
  const int unit = row_bytes.max() <= box.panels.width ? Panels::kChunkBytes : kSectorBytes;
  if (has_maps && is_final && schedule.splits == 1 && row_bytes.alignment(unit) == unit && box.view.whole_sectors) {
    prefer_tensor_map(program, output, box);
  }
  return box;
}

/// Splits the tile among as many warps as it has room for, in the shape whose lanes load the least.
bool arrange_warps(const ContractionSchedule& schedule, ContractionGeometry& geometry) {
  const int rows = volume(schedule.rows), columns = volume(schedule.columns);
  if (schedule.atom == Atom::Warpgroup) {
    geometry.row_warps = rows % (2 * tile::kWarpgroupRows) == 0 ? kMostConsumers : tile::kWarpgroupWarps;
    return rows % tile::kWarpgroupRows == 0 && columns <= 256;
  }
  const int least_rows = schedule.atom == Atom::Lane ? 8 : tile::kMmaRows;
  for (const int warps : {kMostConsumers, tile::kWarpgroupWarps}) {
    int best = INT32_MAX;
    for (int down = warps; down >= 1; down /= 2) {
      const int across = warps / down,
                perimeter = rows / down + columns / across * (schedule.atom == Atom::Lane ? 2 : 1);
      if (rows % (down * least_rows) != 0 || columns % (across * tile::kMmaColumns) != 0 || perimeter >= best) continue;
      std::tie(best, geometry.row_warps, geometry.column_warps) = std::tuple{perimeter, down, across};
    }
    if (best != INT32_MAX) return true;
  }
  return false;
}

/// Even if every addition rounds the same way, a run of terms must stay well within the bound on accuracy.
int longest_run(const ContractionSchedule& schedule, const ContractionGeometry& geometry) {
  if (!multiplies_16_bits(schedule.atom)) return longest_lane_run(geometry.sum);
  // The bound for f32 is ten times as tight as that for 16 bits, and each product of parts is an addition.
  constexpr int kForF32 = 16;
  return (schedule.atom == Atom::Warpgroup ? tile::kMostWarpgroupTerms : tile::kMostWarpTerms) /
         part_products(geometry.a.parts, geometry.b.parts) / (schedule.parts == kPartsOfF32 ? kForF32 : 1);
}

void limit_runs(const IndexProgram& program, const ContractionSchedule& schedule, ContractionGeometry& geometry) {
  if (is_integer(geometry.sum)) return;
  const int run = longest_run(schedule, geometry);
  const std::int64_t most = std::int64_t{run} * schedule.splits;
  const Size terms = points(program.summed);
  if (terms.max() <= static_cast<double>(most)) return;
  // A second set of sums would halve the tiles of tensor cores, for sizes that are unlikely.
  if (multiplies_16_bits(schedule.atom) && schedule.parts < kPartsOfF32 &&
      4 * terms.typical() <= static_cast<double>(most)) {
    geometry.most_terms = most;
    return;
  }
  geometry.run_steps = std::max(run / volume(schedule.depth), 1);
  // Runs of three parts are so short that their own sum has to be bounded too.
  constexpr int kMostRuns = 512;
  if (schedule.parts == kPartsOfF32) geometry.most_terms = most * kMostRuns;
}

/// Of a consumer thread. With too many sums, it is more than any thread can have.
int registers_needed(const ContractionSchedule& schedule, const ContractionGeometry& geometry) {
  constexpr int kMostSums = 128, kForAddresses = 36;
  const int words = std::max(info(geometry.sum).block_bytes / 4, 1);
  const int rows = volume(schedule.rows) / geometry.row_warps,
            columns = volume(schedule.columns) / geometry.column_warps;
  const int sums = rows * columns / dsl::kWarpSize * words;
  const bool long_products = words == 2 && geometry.sum != Element::F64;
  int fragments = (rows + columns) / 4 * words;
  if (schedule.atom == Atom::Warpgroup) fragments = 0;
  if (schedule.atom == Atom::Lane) fragments = (rows / 8 + columns / 4) * (long_products ? 8 : 4);
  // ptxas loads the next parts early, and holds the addresses for finishing the sums, and converted values.
  if (schedule.atom == Atom::Warp && (schedule.parts > 1 || !geometry.stages_results)) fragments += rows / 4 + 12;
  if (schedule.atom == Atom::Lane && geometry.a.element != geometry.b.element) fragments += 16;
  if (sums > kMostSums) return INT16_MAX;
  // With fewer, ptxas refuses that MMA.
  constexpr int kLeastForDoubles = 64;
  return std::max(sums * (geometry.run_steps != 0 ? 2 : 1) + fragments + kForAddresses,
                  schedule.atom == Atom::Double ? kLeastForDoubles : 0);
}

/// A producer keeps the addresses of its copies in registers.
int producer_registers(const ContractionGeometry& geometry) {
  constexpr int kFewCopies = 16;
  int vectors = 0;
  for (const PanelBox* box : {&geometry.a, &geometry.b}) vectors += box->by_tensor_map ? 0 : box->vectors();
  if (vectors == 0) return 40;
  return vectors <= kFewCopies * tile::kWarpgroupThreads ? 72 : 104;
}

bool fit_registers(int needed, const ptx::Target& target, ContractionGeometry& geometry) {
  const int for_producers = producer_registers(geometry);
  if (geometry.pipelined) {
    const int vectors = tile::ceil_div(geometry.a.vectors() + geometry.b.vectors(), geometry.threads());
    const bool through_registers = geometry.ring.lane_stores || !target.has(ptx::Feature::AsyncCopies);
    needed += std::min(2 * vectors, 32) + (through_registers ? 24 : 0);
  }
  const int available =
      tile::registers_available((geometry.consumers() + geometry.ring.producers) * geometry.residents);
  if (available >= std::max(needed, for_producers)) return true;
  if (!target.has(ptx::Feature::RegisterSplit) || geometry.consumers() != kMostConsumers || geometry.residents > 1)
    return false;
  geometry.registers.emplace(tile::registers_available(kMostConsumers + tile::kWarpgroupWarps), 2, for_producers);
  return needed <= geometry.registers->consumer;
}

bool plan_stage(ContractionGeometry& geometry) {
  tile::RingShape& ring = geometry.ring;
  tile::Allocator stage;
  for (PanelBox* box : {&geometry.a, &geometry.b}) {
    box->region = stage.allocate(box->panels.bytes() + (box->parts - 1) * box->part_pitch(), tile::kSwizzlePeriod);
    ring.bulk_copies |= box->by_tensor_map;
    if (box->by_tensor_map) continue;
    (box->view.vector_bytes() >= 4 ? ring.lane_copies : ring.lane_stores) = true;
    ring.producers = tile::kWarpgroupWarps;
    if (box->vectors() > kMostCopies * tile::kWarpgroupThreads) return false;
  }
  ring.lanes_fill_tiles = ring.lane_copies || ring.lane_stores;
  ring.stage_bytes = stage.bytes(tile::kSwizzlePeriod);
  ring.consumers = geometry.consumers();
  if (geometry.pipelined) ring.producers = 0;
  return true;
}

bool fit_pipeline(const Card& card, ContractionGeometry& geometry) {
  constexpr int kMostUsefulStages = 4;
  const int room = card.shared_bytes(geometry.residents);
  tile::RingShape& ring = geometry.ring;
  ring.stages = std::min(room / ring.stage_bytes,
                         ring.lane_stores || !card.target.has(ptx::Feature::AsyncCopies) ? 2 : kMostUsefulStages);
  geometry.ring_region = {0, ring.stages * ring.stage_bytes};
  geometry.out.region = {0, geometry.out.panels.bytes()};
  geometry.shared_bytes = std::max(geometry.ring_region.bytes, geometry.out.region.bytes);
  return ring.stages >= 2 && geometry.shared_bytes <= room;
}

bool fit_memory(const Card& card, ContractionGeometry& geometry) {
  if (geometry.pipelined) return fit_pipeline(card, geometry);
  tile::Allocator block;
  geometry.out.region = block.allocate(geometry.out.panels.bytes());
  const int room = card.shared_bytes(geometry.residents) - block.bytes(tile::kSwizzlePeriod);
  tile::RingShape& ring = geometry.ring;
  ring.in_flight = ring.stages = std::min(room / (ring.stage_bytes + 3 * tile::kBarrierBytes), kMostStages);
  if (ring.stages < (geometry.residents > 1 ? 3 : 2)) return false;
  geometry.ring_region = block.allocate(ring.bytes(), tile::kSwizzlePeriod);
  geometry.shared_bytes = block.bytes();
  return true;
}

}  // namespace

Atom atom_for(const IndexProgram& program, const Contraction& roles, const ptx::Target& target) {
  const Element a = program.tensors[roles.a].stored(), b = program.tensors[roles.b].stored(),
                sum = program.arithmetic.sum;
  if (sum == Element::F32 && a == b && (a == Element::F16 || (a == Element::BF16 && target.has(ptx::Feature::Bf16))))
    return target.has(ptx::Feature::WarpgroupMma) ? Atom::Warpgroup : Atom::Warp;
  return sum == Element::F64 && ptx::find_form(tile::kDoubleMma)->is_on(target) ? Atom::Double : Atom::Lane;
}

std::string to_string(const ContractionSchedule& schedule) {
  constexpr std::array kAtoms{"wgmma", "mma", "mma_f64", "fma"};
  return fmt::format("contraction atom={} rows=in{}[{}] columns=in{}[{}] depth=[{}] splits={}{}",
                     kAtoms.at(static_cast<std::size_t>(schedule.atom)), schedule.contraction.a,
                     to_string(schedule.rows), schedule.contraction.b, to_string(schedule.columns),
                     to_string(schedule.depth), schedule.splits,
                     schedule.parts > 1 ? fmt::format(" parts={}", schedule.parts) : "");
}

int PanelBox::copies() const {
  return along.front().length * info(element).block_bytes == panels.width ? 1 : panels.count();
}

std::optional<ContractionGeometry> geometry_of(const IndexProgram& program, const ContractionSchedule& schedule,
                                               const Card& card) {
  const bool has_maps = card.target.has(ptx::Feature::TensorCopies);
  ContractionGeometry geometry{operand_box(program, schedule.contraction.a, schedule.rows, schedule.depth, has_maps),
                               operand_box(program, schedule.contraction.b, schedule.columns, schedule.depth, has_maps),
                               output_box(program, schedule, has_maps), program.arithmetic.sum,
                               stages_results(program, schedule)};
  for (const PanelBox* box : {&geometry.a, &geometry.b, &geometry.out}) {
    if (box->panels.width < Panels::kChunkBytes || box->panels.rows % 8 != 0) return std::nullopt;
  }
  if (volume(schedule.depth) % (multiplies_16_bits(schedule.atom) ? 16 : 8) != 0) return std::nullopt;
  // A ring's producers go on to the next tile, which counts where tiles have few steps.
  const bool is_deep =
      points(program.summed).typical() >= 1.0 * kFewestPipelinedSteps * volume(schedule.depth) * schedule.splits;
  geometry.pipelined = (schedule.atom == Atom::Warp && is_deep) || !card.target.has(ptx::Feature::AsyncCopies);
  limit_runs(program, schedule, geometry);
  if (!arrange_warps(schedule, geometry) || !plan_stage(geometry)) return std::nullopt;

  // Where tiles are small and many, blocks share a multiprocessor, and one multiplies while another stores.
  const double tiles = typical_elements(program, program.output()) / volume(schedule.rows) / volume(schedule.columns);
  const int needed = registers_needed(schedule, geometry);
  for (geometry.residents = static_cast<int>(std::clamp(tiles / card.sms / (geometry.pipelined ? 1 : 4), 1.0, 4.0));
       geometry.residents > 0; --geometry.residents) {
    if (fit_memory(card, geometry) && fit_registers(needed, card.target, geometry)) return geometry;
  }
  return std::nullopt;
}

Box tile_order(const IndexProgram& program, const std::vector<int>& axes, const Box& box) {
  Box sides(axes.size());
  std::ranges::transform(axes, sides.begin(), [&](int axis) { return Side{axis, length_along(box, axis)}; });
  std::ranges::sort(sides, {}, [&](const Side& side) {
    double nearest = 1e300;
    for (const Size& stride : program.axis(side.axis).strides) {
      if (stride != 0) nearest = std::min(nearest, stride.typical() * side.length);
    }
    return std::pair{nearest, side.axis};
  });
  return sides;
}

Size task_count(const IndexProgram& program, const ContractionSchedule& schedule) {
  return tile_count(program, schedule.order.rows + schedule.order.columns + schedule.order.rest) * schedule.splits;
}

std::vector<model::Expr> stride_conditions(const IndexProgram& program, const ContractionGeometry& geometry) {
  std::vector<model::Expr> conditions;
  for (const PanelBox* box : {&geometry.a, &geometry.b, &geometry.out}) {
    for (int axis = 0; box->by_tensor_map && axis < program.axes(); ++axis) {
      const Size bytes = program.stride(box->view.tensor, axis) * box->view.element_bytes;
      if (bytes.max() >= kMapStrideLimit)
        conditions.push_back(at_most(in_first_slice(bytes.expr()), kMapStrideLimit - 1));
    }
  }
  return conditions;
}

}  // namespace ptxgen::emitters
