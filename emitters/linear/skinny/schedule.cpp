#include "emitters/linear/skinny/schedule.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include <fmt/format.h>

#include "emitters/kit/row_norm.hpp"
#include "emitters/linear/batch.hpp"
#include "emitters/linear/plane_stream.hpp"
#include "ir/tile/running_sums.hpp"

namespace ptxgen::emitters {
namespace {

using model::Element;
using tile::ceil_div;
using tile::kMmaColumns;
using tile::kMmaRows;
using tile::registers_available;

using tile::kPieceBytes;

/// Decoded bf16 codes are at least 2^120 times too small. With x raised by that much, a sum is never larger than the
/// true one, and so cannot overflow before it does.
constexpr int kFullRaise = 120;

/// Of one lane, which holds them in registers.
constexpr int kMostClusterSums = 32;

/// More would cost the ring too many stages.
constexpr int kMostNormedBytes = 40 << 10;

/// Over all batches, so that they can be counted in 32 bits.
constexpr std::int64_t kMostBands = 1 << 30;

bool has_too_many_bands(const LinearProblem& problem, int x_rows) {
  return Batch::most(problem, x_rows) > kMostBands / ceil_div(problem.n.max, kMmaRows);
}

/// One strip for each quad, so that the rows which a load reads together lie in different banks.
tile::StagedRows staged_rows(int band_rows, int row_bytes, int quad_bytes) {
  constexpr int kStrips = dsl::kWarpSize / tile::kQuadSize;
  const int strip_rows = band_rows / kStrips;
  return {kStrips, strip_rows, row_bytes, tile::conflict_free_pitch(strip_rows * row_bytes, quad_bytes)};
}

/// An upper estimate, checked against ptxas by the tests.
int registers_needed(const LinearProblem& problem, const SkinnySchedule& schedule) {
  const XEncoding x{problem, schedule.x_rows};
  const int own_runs = kStepSegments / x.packed_segments;
  const int fragments = x.type == dsl::Type::U8 ? 2 * kStepSegments + 4 * own_runs : 4 * kStepSegments * x.passes;
  const int stored = own_runs * run_words(problem.input);
  const int working = own_runs < 4 ? 16 : 32;
  // The norm keeps about 8 registers alive. That matters only with 20 consumers, which have the fewest each.
  const int norm = problem.norm && schedule.k_warps * schedule.row_warps == kMostSkinnyConsumers ? 8 : 0;
  const int with_two_tiles = x.passes == 1 ? 24 : 40;
  const int fixed = (x.column_tiles == 1 ? 32 : with_two_tiles) +
                    make_decoder(problem.weight)
                        ->registers({problem.input, x.type, x.column_tiles, problem.k.max % kStepColumns != 0});
  return fixed + norm +
         x.column_tiles * (working + (schedule.prefetch_x ? fragments + stored : std::max(fragments, stored)));
}

dsl::Type operand_type(Element input, bool from_singles) {
  if (is_q8_1(input)) return dsl::Type::U8;
  return input == Element::F16 && !from_singles ? dsl::Type::F16 : dsl::Type::BF16;
}

int parts_kept(const LinearProblem& problem) {
  if (problem.is_exact()) return 3;
  return problem.may_round_x() ? 1 : 2;
}

bool is_power_of_two_up_to(int value, int most) {
  return value > 0 && value <= most && std::has_single_bit(static_cast<unsigned>(value));
}

}  // namespace

Settings settings_of(SkinnySchedule& s) {
  return {{"x_rows", &s.x_rows},           {"k_warps", &s.k_warps},       {"row_warps", &s.row_warps},
          {"producers", &s.producers},     {"stages", &s.stages},         {"in_flight", &s.in_flight},
          {"panel_bands", &s.panel_bands}, {"prefetch_x", &s.prefetch_x}, {"splits", &s.splits}};
}

XEncoding::XEncoding(const LinearProblem& problem, int x_rows)
    : from_singles(problem.input == Element::F32 ||
                   (problem.input == Element::F16 &&
                    (problem.is_exact() || make_decoder(problem.weight)->parts(dsl::Type::F16) > 1))),
      parts(from_singles ? parts_kept(problem) : 1),
      type(operand_type(problem.input, from_singles)),
      raise(type == dsl::Type::BF16 && make_decoder(problem.weight)->exponent(type) != 0 ? kFullRaise : 0),
      column_tiles(ceil_div(x_rows, kMmaColumns)),
      columns_per_row(ceil_div(kMmaColumns, x_rows)),
      passes(parts == 2 && columns_per_row > 1 ? 1 : parts),
      packed_segments(columns_per_row * passes / parts) {}

SkinnyGeometry::SkinnyGeometry(const LinearProblem& problem, const SkinnySchedule& schedule, const ptx::Target& target)
    : consumers(schedule.k_warps * schedule.row_warps),
      threads((consumers + schedule.producers) * dsl::kWarpSize),
      branches(problem.branches()),
      band_rows(schedule.row_warps * kMmaRows),
      bands(static_cast<int>(ceil_div(problem.n.max, band_rows))),
      batches(Batch::most(problem, schedule.x_rows)),
      steps(static_cast<int>(ceil_div(problem.k.max, kStepColumns))),
      chunk_columns(schedule.k_warps * kStepColumns),
      chunks(ceil_div(steps, schedule.k_warps) / schedule.splits),
      step_bytes(bytes_of(info(problem.weight.kind).codes, kStepColumns)),
      chunk_bytes(bytes_of(info(problem.weight.kind).codes,
                           static_cast<int>(std::min<std::int64_t>(chunk_columns, problem.k.max)))),
      row_pairs(schedule.x_rows * schedule.panel_bands * band_rows / 2),
      // 4 past a multiple of 16 spreads the rows of x over the banks.
      partial_pitch(schedule.panel_bands * branches * band_rows + 4) {
  plan_registers(problem, schedule, target);
  plan_ring(problem, schedule, target);
  plan_shared_memory(problem, schedule);
}

void SkinnyGeometry::plan_registers(const LinearProblem& problem, const SkinnySchedule& schedule,
                                    const ptx::Target& target) {
  // Producers give their spare registers to consumers. Shared among three or four warpgroups, those are too few to
  // help.
  const bool may_gain = consumers == 2 * tile::kWarpgroupWarps || consumers == 5 * tile::kWarpgroupWarps;
  if (target.has(ptx::Feature::RegisterSplit) && may_gain &&
      registers_needed(problem, schedule) > registers_available(threads / dsl::kWarpSize)) {
    threads = (consumers + tile::kWarpgroupWarps) * dsl::kWarpSize;
    registers.emplace(registers_available(threads / dsl::kWarpSize), consumers / tile::kWarpgroupWarps,
                      problem.weight.scales || problem.stack ? 56 : 40);
  }
}

void SkinnyGeometry::plan_ring(const LinearProblem& problem, const SkinnySchedule& schedule,
                               const ptx::Target& target) {
  const bool streamed = streams_codes(problem.weight);
  const std::int64_t pitch = bytes_of(info(problem.weight.kind).codes, problem.k.max);
  if (!streamed) {
    codes = staged_rows(band_rows, tile::skewed_bytes(chunk_bytes, std::gcd(pitch, chunk_bytes)),
                        tile::kQuadSize * make_decoder(problem.weight)->traits().load_bytes);
  }
  tile::Allocator stage;
  stage.allocate(codes.bytes());
  planes = streamed_planes(problem, band_rows, chunk_columns, kRunColumns);
  for (auto& [plane, rows, columns, lines, region] : planes) {
    // A line for each row of weights needs the same strips as those.
    if (plane.major == model::Major::N && plane.rows == 1) lines = staged_rows(band_rows, lines.row_bytes, kPieceBytes);
    region = stage.allocate(lines.bytes());
  }

  const bool bulk = target.has(ptx::Feature::BulkCopies) && !streamed &&
                    problem.matrices() * problem.n.max * (pitch % kPieceBytes) % kPieceBytes == 0;
  ring = {.stages = schedule.stages,
          .stage_bytes = stage.bytes(),
          .producers = schedule.producers,
          .consumers = consumers,
          .bulk_copies = bulk,
          .lane_copies = !bulk || !planes.empty(),
          .in_flight = schedule.in_flight};
}

void SkinnyGeometry::plan_shared_memory(const LinearProblem& problem, const SkinnySchedule& schedule) {
  tile::Allocator shared;
  ring_region = shared.allocate(ring.bytes());
  partial_region = shared.allocate(schedule.k_warps * schedule.x_rows * partial_pitch * 4);
  if (schedule.splits > 1) {
    const int warps = std::min(tile::round_up(ceil_div(row_pairs, dsl::kWarpSize), schedule.splits),
                               consumers / schedule.splits * schedule.splits);
    const int values = ceil_div(row_pairs, warps * dsl::kWarpSize) * 2 * branches;
    cluster_sum = {.warps = warps, .values = tile::round_up(values, tile::ClusterSum::kVector), .repeats = true};
    cluster_region = shared.allocate(cluster_sum.bytes());
  }
  codebook_region = shared.allocate(make_decoder(problem.weight)->traits().codebook_bytes());
  const std::int64_t x_bytes = bytes_of(problem.input, problem.k.max);
  if (problem.norm && schedule.x_rows == 1 && x_bytes <= kMostNormedBytes) {
    normed_region = shared.allocate(static_cast<int>(x_bytes));
    norm_scratch = shared.allocate(RowNorm::kScratchBytes);
  }
  shared_bytes = shared.bytes();
}

bool fits_twice(const LinearProblem& problem, const SkinnySchedule& schedule, const SkinnyGeometry& geometry,
                const Card& card) {
  return !problem.routed() && geometry.shared_bytes <= card.paired_shared_bytes &&
         registers_needed(problem, schedule) <= registers_available(2 * geometry.threads / dsl::kWarpSize);
}

std::optional<std::string> skinny_obstacle(const LinearProblem& problem, std::int64_t align,
                                           const ptx::Target& target) {
  const auto& plane = problem.weight.scales;
  if (!target.has(ptx::Feature::AsyncCopies)) return "the target has no asynchronous copies";
  if (problem.input == Element::E4M3) return "x is e4m3";
  if (problem.n.ranged || problem.k.ranged) return "n or k is ranged";
  if (problem.k.max > kStepColumns * tile::kMostRoundedTerms / problem.run_shortening())
    return "k is too long for one running sum";
  const std::unique_ptr<Decoder> decoder = make_decoder(problem.weight);
  if (problem.is_exact() && !decoder->has_exact_codes()) return "two bf16s do not hold a weight";
  if (problem.is_exact() && (decoder->traits().offsets_vary || decoder->traits().zero != 0))
    return "the precision is exact, and sums of codes would cancel against those of offsets";
  if (align < kPieceBytes) return "pointers are not 16-byte aligned";
  if (!has_blocks(problem.weight.kind) && !streams_codes(problem.weight) &&
      bytes_of(info(problem.weight.kind).codes, problem.k.max) % kPieceBytes != 0)
    return "rows of weights are not 16-byte aligned";
  if (plane && plane->columns % kSegmentColumns != 0 && !decoder->traits().split_runs)
    return "a scale block is not a multiple of 32 columns";
  if (has_too_many_bands(problem, problem.routed() ? 1 : kMostSkinnyRows)) return "y is too large";
  return std::nullopt;
}

std::optional<std::string> refusal(const LinearProblem& problem, const SkinnySchedule& schedule,
                                   const ptx::Target& target) {
  if (!is_power_of_two_up_to(schedule.x_rows, kMostSkinnyRows)) return "x_rows must be 1, 2, 4, 8 or 16";
  if (!is_power_of_two_up_to(schedule.row_warps, kMostSkinnyConsumers)) return "row_warps must be 1, 2, 4, 8 or 16";
  if (!is_power_of_two_up_to(schedule.producers, 4)) return "producers must be 1, 2 or 4";

  if (schedule.k_warps < 1 || schedule.k_warps > ceil_div(problem.k.max, kStepColumns))
    return "every one of k_warps needs a step of k";
  if (schedule.k_warps > kMostSkinnyConsumers / schedule.row_warps) return "there are more than 20 consumers";
  if (schedule.stages < 1 || schedule.stages > 64) return "stages must be from 1 to 64";
  if (schedule.in_flight < 1 || schedule.in_flight > schedule.stages) return "in_flight must be from 1 to stages";
  if (schedule.panel_bands < 1 || schedule.panel_bands > 64) return "panel_bands must be from 1 to 64";
  if (problem.routed() && schedule.x_rows != 1) return "x_rows must be 1 with routing";
  if (has_too_many_bands(problem, schedule.x_rows)) return "there are too many bands";
  if (!is_power_of_two_up_to(schedule.splits, 2)) return "splits must be 1 or 2";
  if (schedule.splits > 1 && !target.has(ptx::Feature::Clusters)) return "splits need clusters, which the target lacks";
  if (schedule.splits > schedule.k_warps * schedule.row_warps) return "there are more splits than consumers";
  if (ceil_div(problem.k.max, schedule.k_warps * kStepColumns) % schedule.splits != 0)
    return "splits must divide the number of chunks";

  const SkinnyGeometry geometry{problem, schedule, target};
  if (geometry.shared_bytes > target.shared_bytes) {
    return fmt::format("it needs {} bytes of shared memory, of {}", geometry.shared_bytes, target.shared_bytes);
  }
  if (geometry.cluster_sum.values > kMostClusterSums) return "the panel has too many sums for a cluster to add";
  const int needed = registers_needed(problem, schedule);
  const int available =
      geometry.registers ? geometry.registers->consumer : registers_available(geometry.threads / dsl::kWarpSize);
  if (needed > available) {
    return fmt::format("it needs about {} registers, of {}", needed, available);
  }
  return std::nullopt;
}

}  // namespace ptxgen::emitters
