#include "emitters/einsum/planning/transpose_schedule.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "emitters/einsum/planning/memory_units.hpp"
#include "emitters/einsum/planning/penalties.hpp"
#include "emitters/kit/overlap.hpp"
#include "ptxgen/tile/shared.hpp"

namespace ptxgen::emitters {
namespace {

constexpr int kMostTileBytes = 40 << 10;
/// For a thread, which holds all that it loads in registers.
constexpr int kMostVectors = 32;

/// Near `wanted`, with little overhang, and ending on a line or at least on a sector. A step along it has `step_bytes`.
int side_length(const Size& extent, int wanted, int step_bytes) {
  if (extent.max() <= 1.5 * wanted) return static_cast<int>(extent.max());
  const bool whole_lines =
      wanted * step_bytes >= kLineBytes && (extent * step_bytes).alignment(kLineBytes) == kLineBytes;
  const int unit = whole_lines || !extent.constant() ? kLineBytes : kSectorBytes;
  const int granule = unit / std::gcd(unit, step_bytes);
  const bool is_short = extent.constant() && extent.max() < 16 * wanted;
  const double even = is_short ? extent.max() / std::round(extent.max() / wanted) : wanted;
  const int length = tile::round_up(static_cast<int>(std::ceil(even)),
                                    Size{granule}.alignment(static_cast<int>(std::bit_floor<unsigned>(wanted))));
  return static_cast<int>(std::min<double>(length, extent.max()));
}

/// Lengthens the sides so that the box holds about `bytes` of the tensor's densest axes.
void cover(const IndexProgram& program, int tensor, int bytes, std::vector<int>& lengths) {
  int covered = program.element_bytes(tensor);
  for (const int axis : axes_of(program, tensor)) {
    if (covered * 3 > bytes * 2) return;
    const int length = side_length(program.axis(axis).extent, tile::ceil_div(bytes, covered), covered);
    lengths[axis] = std::max(lengths[axis], length);
    covered *= length;
  }
}

std::optional<double> microseconds(const Card& card, const IndexProgram& program, const Box& box) {
  const BoxView read{program, kTransposeInput, box, BoxView::Use::Registers},
      written{program, kTransposeOutput, box, BoxView::Use::Registers};
  if (std::max(read.vectors(), written.vectors()) > kMostVectors * TransposeSchedule::kThreads) return std::nullopt;

  const double tile_bytes = volume(box) * read.element_bytes, filled = tile_bytes * typical_fill(program, box);
  const double bytes = typical_elements(program, kTransposeOutput) * read.element_bytes;
  const double growth = typical_bytes(program, kTransposeOutput) / bytes;
  const TransposeCosts& costs = card.einsum.transposes;
  // Small tiles spend their time in coming and going. Large ones, which few blocks hold, read and write in bursts.
  const double memory =
      bytes * costs.memory *
      (1 + costs.read_share * (read_penalty(card, read.run_bytes) - 1) +
       growth * (1 + costs.write_share * (write_penalty(card, written.run_bytes, written.whole_sectors) - 1))) *
      (1 + costs.block_bytes / filled + tile_bytes / costs.burst_bytes + costs.overhang * (tile_bytes / filled - 1)) /
      card.rates.memory_bytes;
  const double gathers = read.strands[0][0] == written.strands[0][0] ? written.vectors() : volume(box);
  const double accesses = (3.0 * read.vectors() + 2.0 * written.vectors() + 2 * gathers) / dsl::kWarpSize;
  const double issue = std::ceil(bytes / filled / card.sms) * accesses * costs.access / card.rates.cycles;
  return card.rates.launch_microseconds + overlapped(memory, issue) + tile_bytes / card.rates.sm_bytes;
}

/// Memory is fastest when neighbouring blocks write neighbouring bytes, unless they have to share lines that they read.
Box block_order(const IndexProgram& program, const Box& box) {
  Box tiles;
  for (const int axis : axes_of(program, kTransposeOutput)) tiles.push_back({axis, length_along(box, axis)});
  if (BoxView{program, kTransposeInput, box, BoxView::Use::Registers}.run_bytes >= kLineBytes) return tiles;
  for (const int axis : axes_of(program, kTransposeInput)) {
    const auto side = std::ranges::find(tiles, axis, &Side::axis);
    if (tile_count(program, {*side}) == 1) continue;
    std::rotate(tiles.begin(), side, side + 1);
    break;
  }
  return tiles;
}

}  // namespace

std::string to_string(const TransposeSchedule& schedule) { return "transpose tile=" + to_string(schedule.box); }

std::optional<TransposeSchedule> choose_transpose(const Card& card, const IndexProgram& program, const TileRuns& runs) {
  if (program.tensors.size() != 2 || program.continues || !program.summed.empty() || program.kept.size() < 2 ||
      program.tensors[kTransposeInput].parts > 1) {
    return std::nullopt;
  }
  std::optional<TransposeSchedule> best;
  for (int read = TileRuns::kLeastBytes; read <= TileRuns::kMostBytes; read *= 2) {
    if (runs.read_bytes != 0 && runs.read_bytes != read) continue;
    for (int written = TileRuns::kLeastBytes; written <= TileRuns::kMostBytes; written *= 2) {
      if (runs.written_bytes != 0 && runs.written_bytes != written) continue;
      std::vector<int> lengths(program.axes(), 1);
      cover(program, kTransposeInput, read, lengths);
      cover(program, kTransposeOutput, written, lengths);
      Box box;
      double bytes = program.element_bytes(kTransposeInput);
      for (const int axis : axes_of(program, kTransposeOutput)) {
        if (lengths[axis] > 1) box.push_back({axis, lengths[axis]});
        bytes *= lengths[axis];
      }
      if (bytes > kMostTileBytes || box.empty()) break;
      const std::optional<double> time = microseconds(card, program, box);
      if (time && (!best || *time < best->microseconds)) best = {.box = box, .microseconds = *time};
    }
  }
  if (best) best->tiles = block_order(program, best->box);
  return best;
}

}  // namespace ptxgen::emitters
