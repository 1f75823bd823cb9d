#include "emitters/einsum/planning/brick_schedule.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "emitters/einsum/planning/arithmetic.hpp"
#include "emitters/einsum/planning/memory_units.hpp"
#include "ir/tile/warpgroup.hpp"

namespace ptxgen::emitters {
namespace {

using dsl::kWarpSize;

constexpr int kBanks = 32;
/// For a thread. With more products in one stretch of code, ptxas loads so far ahead that it spills.
constexpr int kFewProducts = 192, kMostProducts = 512, kMostBrickCopies = 16;
constexpr int kMostBrickStages = 3, kMostResidents = 16;

Box moving_sides(const IndexProgram& program, int tensor, Box box) {
  std::erase_if(box, [&](const Side& side) { return program.stride(tensor, side.axis) == 0; });
  return box;
}

/// Every side of the sum is in every term's box, so that all have zeros where it overhangs.
BrickPart part_of(const IndexProgram& program, int tensor, const Box& kept, const BrickSchedule& schedule) {
  BrickPart part{.box = moving_sides(program, tensor, kept) + (tensor == program.output() ? Box{} : schedule.depth),
                 .own = moving_sides(program, tensor, schedule.own),
                 .element = program.tensors[tensor].element};
  part.view = {program, tensor, part.box, BoxView::Use::Registers};
  return part;
}

/// `pads` has, for each strand, the vectors that are left free between its points.
void lay_out(const IndexProgram& program, const std::vector<int>& pads, BrickPart& part) {
  const int size = info(part.element).block_bytes;
  part.pitches.assign(program.axes(), 0);
  int bytes = size;
  for (std::size_t i = 0; i < part.view.strands.size(); ++i) {
    bytes += pads[i] * part.view.vector * size;
    for (const auto [axis, length] : part.view.strands[i]) {
      part.pitches[axis] = bytes;
      bytes *= length;
    }
  }
  part.region.bytes = bytes;
}

/// The most words that the first warp wants of one bank.
int conflicts_of(const BrickSchedule& schedule, const std::vector<int>& runs, const BrickPart& part) {
  std::vector<int> offsets;
  for (int lane = 0; lane < std::min(kWarpSize, volume(schedule.lanes)); ++lane) {
    int offset = 0;
    for (int rest = lane; const auto [axis, length] : schedule.lanes) {
      offset += rest % length * runs[axis] * part.pitches[axis];
      rest /= length;
    }
    if (std::ranges::count(offsets, offset / kWordBytes) == 0) offsets.push_back(offset / kWordBytes);
  }
  std::array<int, kBanks> wanted{};
  for (const int first : offsets) {
    for (int word = 0; word * kWordBytes < part.access_bytes; ++word) ++wanted.at((first + word) % kBanks);
  }
  return std::max(std::ranges::max(wanted), part.access_bytes / 8);
}

/// A thread's neighbours along the first side are one access, as far as the other sides keep them aligned.
int access_bytes(const BrickGeometry& geometry, const BrickSchedule& schedule, const BrickPart& part) {
  const int first = part.view.strands.front().front().axis;
  const bool starts_sum = !schedule.depth.empty() && first == schedule.depth.front().axis;
  int bytes = std::min((starts_sum ? geometry.depth_run : geometry.runs[first]) * part.pitches[first], kVectorBytes);
  for (const Side& side : part.box) {
    if (side.axis != first) bytes = Size{part.pitches[side.axis]}.alignment(bytes);
  }
  return bytes;
}

/// Lays the part out. If it `may_pad`, each strand in turn gets the padding that leaves the fewest bank conflicts.
void place(const IndexProgram& program, const BrickSchedule& schedule, const BrickGeometry& geometry, bool may_pad,
           BrickPart& part) {
  std::vector<int> pads(part.view.strands.size());
  const auto rate = [&] {
    lay_out(program, pads, part);
    part.access_bytes = access_bytes(geometry, schedule, part);
    part.conflicts = may_pad ? conflicts_of(schedule, geometry.runs, part) : std::max(part.access_bytes / 8, 1);
    return part.conflicts * kVectorBytes / part.access_bytes;
  };
  int least = rate();
  for (std::size_t i = 1; may_pad && i < pads.size(); ++i) {
    int best = 0;
    for (pads[i] = 1; pads[i] <= 4; pads[i] *= 2) {
      if (const int cycles = rate(); cycles < least) std::tie(least, best) = std::pair{cycles, pads[i]};
    }
    pads[i] = best;
  }
  if (may_pad) rate();
}

void choose_runs(const IndexProgram& program, const BrickSchedule& schedule, BrickGeometry& geometry) {
  constexpr int kLongestDepthRun = 4;
  geometry.runs.assign(program.axes(), 1);
  const auto lengthen = [&](const BrickPart& part) {
    const auto [axis, length] = part.view.strands.front().front();
    const int most = kVectorBytes / info(part.element).block_bytes;
    geometry.runs[axis] = std::max(geometry.runs[axis], Size{length_along(schedule.own, axis)}.alignment(most));
    if (axis == schedule.depth.front().axis)
      geometry.depth_run = std::max(geometry.depth_run, Size{length}.alignment(std::min(most, kLongestDepthRun)));
  };
  std::ranges::for_each(geometry.terms, lengthen);
  lengthen(geometry.out);
}

/// First come the axes along which bricks share lines of memory, and then those along which they share a term.
Box brick_order(const IndexProgram& program, const Box& box, bool is_summed) {
  Box sides;
  for (int axis = 0; axis < program.axes(); ++axis) {
    if (program.is_summed(axis) == is_summed) sides.push_back({axis, length_along(box, axis)});
  }
  std::ranges::sort(sides, {}, [&](const Side& side) {
    double nearest = 1e300;
    for (int tensor = 0; tensor <= program.output(); ++tensor) {
      const double bytes = program.stride(tensor, side.axis).typical() * side.length * program.element_bytes(tensor);
      if (bytes != 0 || !is_summed) nearest = std::min<double>(nearest, bytes == 0 ? kLineBytes : bytes);
    }
    return std::pair{nearest, side.axis};
  });
  return sides;
}

int words_of(const IndexProgram& program, bool is_complex) {
  return std::max(info(program.arithmetic.sum).block_bytes / kWordBytes, 1) * (is_complex ? 2 : 1);
}

int products_of(const IndexProgram& program, const BrickSchedule& schedule, const BrickGeometry& geometry) {
  return volume(schedule.own) * volume(geometry.unrolled) * words_of(program, geometry.is_complex) *
         (geometry.is_complex ? 2 : 1);
}

void choose_unrolled(const IndexProgram& program, const BrickSchedule& schedule, BrickGeometry& geometry) {
  geometry.unrolled = schedule.depth;
  const int whole = schedule.depth.back().length, least = schedule.depth.size() == 1 ? geometry.depth_run : 1;
  int& length = geometry.unrolled.back().length;
  while (length > least && (whole % length != 0 || products_of(program, schedule, geometry) > kFewProducts))
    length -= least;
}

/// Gives false if a thread has too much to hold.
bool fit_block(const IndexProgram& program, const BrickSchedule& schedule, const Card& card, BrickGeometry& geometry) {
  constexpr int kForAddresses = 40;
  const int sums = volume(schedule.own) * words_of(program, geometry.is_complex);
  int registers = sums * (geometry.run_steps != 0 ? 2 : 1) + kForAddresses, copies = 0;
  for (const BrickPart& term : geometry.terms) {
    registers += volume(term.own) * geometry.depth_run * words_of(program, is_complex(term.element));
    copies += copies_of(schedule, term);
  }
  registers += 4 * copies + (card.target.has(ptx::Feature::AsyncCopies) ? 0 : 24);
  if (sums > BrickSchedule::kMostSums || copies > kMostBrickCopies ||
      copies_of(schedule, geometry.out) > kMostBrickCopies || products_of(program, schedule, geometry) > kMostProducts)
    return false;

  const int warps = schedule.threads() / kWarpSize;
  for (geometry.residents = std::min(kMostResidents, 32 / warps); geometry.residents > 0; --geometry.residents) {
    if (tile::registers_available(warps * geometry.residents) >= registers &&
        card.shared_bytes(geometry.residents) >= geometry.shared_bytes)
      return true;
  }
  return false;
}

}  // namespace

std::string to_string(const BrickSchedule& schedule) {
  return fmt::format("bricks lanes=[{}] own=[{}] depth=[{}] splits={}", to_string(schedule.lanes),
                     to_string(schedule.own), to_string(schedule.depth), schedule.splits);
}

bool suits_bricks(const IndexProgram& program) {
  int terms = 0;
  for (int input = 0; input < program.inputs; ++input) {
    if (!moves_along_sum(program, input)) continue;
    if (program.tensors[input].parts > 1) return false;
    ++terms;
  }
  return terms == 2 && !program.kept.empty();
}

std::optional<BrickGeometry> geometry_of(const IndexProgram& program, const BrickSchedule& schedule, const Card& card,
                                         bool pads) {
  Box kept;
  for (int axis = 0; axis < std::ssize(program.kept); ++axis) {
    const int length = length_along(schedule.lanes, axis) * length_along(schedule.own, axis);
    if (length > 1) kept.push_back({axis, length});
  }
  if (kept.empty() || schedule.depth.empty()) return std::nullopt;

  BrickGeometry geometry{.out = part_of(program, program.output(), kept, schedule),
                         .tiles = brick_order(program, kept, false),
                         .steps = brick_order(program, schedule.depth, true)};
  for (int input = 0; input < program.inputs; ++input) {
    if (!moves_along_sum(program, input)) {
      geometry.factors.push_back(input);
      continue;
    }
    geometry.is_complex |= is_complex(geometry.terms.emplace_back(part_of(program, input, kept, schedule)).element);
  }
  const model::Element sum = program.arithmetic.sum;
  geometry.stages_results = geometry.factors.empty() && program.stores_plain_sums();
  if (!geometry.stages_results) geometry.out.element = geometry.is_complex ? complex_element(sum) : sum;
  if (!is_integer(sum) && points(program.summed).max() > 1.0 * longest_lane_run(sum) * schedule.splits)
    geometry.run_steps = std::max(longest_lane_run(sum) / volume(schedule.depth), 1);

  choose_runs(program, schedule, geometry);
  choose_unrolled(program, schedule, geometry);
  tile::Allocator stage;
  for (BrickPart& term : geometry.terms) {
    place(program, schedule, geometry, pads, term);
    term.region = stage.allocate(term.region.bytes);
  }
  place(program, schedule, geometry, pads, geometry.out);
  geometry.stage_bytes = stage.bytes();
  geometry.stages = static_cast<int>(std::min<double>(tile_count(program, geometry.steps).max(), kMostBrickStages));
  geometry.shared_bytes = std::max(geometry.stages * geometry.stage_bytes, geometry.out.region.bytes);
  return fit_block(program, schedule, card, geometry) ? std::optional{geometry} : std::nullopt;
}

}  // namespace ptxgen::emitters
