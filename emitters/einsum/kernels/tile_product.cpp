#include "emitters/einsum/kernels/tile_product.hpp"

#include <algorithm>

#include "emitters/kit/scalars.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;
using tile::kMmaRows;
using tile::kWarpgroupRows;
using tile::kWarpgroupWarps;
using Values = std::vector<Value>;

/// The depth that one turn of the loop takes with FMAs. A whole stage of them would make too much code.
constexpr int kLanesDepth = 8;
/// The depth of one MMA on f64. The loop takes two, so that the second's loads hide behind the first.
constexpr int kDoublesDepth = 8;

/// The `count` rows or columns of lane `lane` of `lanes`, which take runs of `run` in turn.
std::vector<U32> dealt(const U32& first, int count, const U32& lane, int lanes, int run) {
  std::vector<U32> own(count);
  for (int i = 0; i < count; ++i) own[i] = first + lane * run + (i / run * lanes * run + i % run);
  return own;
}

/// One load fetches a lane's neighbours along the panels' rows.
int run_for(const PanelBox& box, int count) {
  return box.transposed ? Size{count}.alignment(tile::Panels::kChunkBytes / box.view.element_bytes) : 1;
}

/// The parts of a and of b that meet, the smallest products first.
std::vector<std::array<int, 2>> part_pairs(const ContractionGeometry& geometry) {
  std::vector<std::array<int, 2>> pairs;
  for (int rank = std::max(geometry.a.parts, geometry.b.parts) - 1; rank >= 0; --rank) {
    for (int part = 0; part <= rank; ++part) {
      if (part < geometry.a.parts && rank - part < geometry.b.parts) pairs.push_back({part, rank - part});
    }
  }
  return pairs;
}

tile::Accumulator places_of(const ContractionSchedule& schedule, const ContractionGeometry& geometry, const U32& warp,
                            const U32& lane) {
  const int height = volume(schedule.rows) / geometry.row_warps,
            width = volume(schedule.columns) / geometry.column_warps;
  const U32 first_column = warp / geometry.row_warps * width;
  U32 first_row = warp % geometry.row_warps * height;
  if (schedule.atom == Atom::Lane) {
    const tile::MmaLane own{lane};
    const int rows = height / 8, columns = width / tile::kQuadSize;
    return {dealt(first_row, rows, own.quad, 8, run_for(geometry.a, rows)),
            dealt(first_column, columns, own.member, tile::kQuadSize, run_for(geometry.b, columns))};
  }
  const bool by_warpgroups = schedule.atom == Atom::Warpgroup;
  if (by_warpgroups)
    first_row = warp / kWarpgroupWarps * (height * kWarpgroupWarps) + warp % kWarpgroupWarps * kMmaRows;
  std::vector<U32> first_rows(height / kMmaRows);
  for (int i = 0; i < std::ssize(first_rows); ++i)
    first_rows[i] = first_row + i * (by_warpgroups ? kWarpgroupRows : kMmaRows);
  return {lane, first_rows, first_column, width};
}

}  // namespace

TileProduct::TileProduct(Kernel& k, const ContractionSchedule& schedule, const ContractionGeometry& geometry,
                         const BoxCopies& a, const BoxCopies& b, const U32& warp)
    : k_(k),
      schedule_(schedule),
      geometry_(geometry),
      a_(a),
      b_(b),
      warp_(warp),
      zero_(Value::from_bits(register_type(geometry.sum), 0)),
      places_(places_of(schedule, geometry, warp, k.lane())) {}

tile::Accumulator TileProduct::in_runs(const Range& steps,
                                       const std::function<void(const Range&, const RunningSums&)>& add) const {
  return places_.with(
      tile::sum_in_runs(k_, steps, geometry_.run_steps, places_.values().size(), zero_, [&](const Range& run) {
        const RunningSums running{k_, places_.values().size(), zero_};
        add(run, running);
        return running.get();
      }));
}

tile::Accumulator TileProduct::multiply(const tile::Ring& ring, const Range& steps) const {
  return in_runs(steps, [&](const Range& run, const RunningSums& running) {
    if (schedule_.atom == Atom::Warpgroup) return by_warpgroups(ring, run, running);
    k_.loop("steps", run, [&](const U32&) { ring.drain([&](const Ptr& stage) { add_stage(stage, running, [] {}); }); });
  });
}

tile::Accumulator TileProduct::multiply(tile::Pipeline& pipeline, const Range& steps) const {
  return in_runs(steps, [&](const Range& run, const RunningSums& running) {
    pipeline.run(
        run, [&](const U32&) { add_stage(pipeline.next_turn(pauses())[0], running, [&] { pipeline.copy_some(); }); });
  });
}

void TileProduct::add_stage(const Ptr& stage, const RunningSums& running, const Kernel::Body& pause) const {
  const int depth = volume(schedule_.depth);
  const auto loop = [&](int unrolled, const auto& add) {
    k_.loop("depth", {0, depth, unrolled}, [&](const U32& first) {
      Sums sums = places_.with(running.get());
      add(first, sums);
      running.set(sums.values());
    });
  };
  if (schedule_.atom == Atom::Warp) return loop(depth, [&](const U32&, Sums& sums) { by_warps(stage, sums, pause); });
  pause();
  if (schedule_.atom == Atom::Lane)
    return loop(kLanesDepth, [&](const U32& first, Sums& sums) { by_lanes(stage, first, sums); });
  const int unrolled = Size{depth}.alignment(2 * kDoublesDepth);
  loop(unrolled, [&](const U32& first, Sums& sums) {
    for (int i = 0; i < unrolled; i += kDoublesDepth) by_doubles(stage, first + i, sums);
  });
}

void TileProduct::by_warpgroups(const tile::Ring& ring, const Range& steps, const RunningSums& sums) const {
  const auto fragments = sums.variables(places_.first_rows().size());
  tile::WarpgroupProduct product{k_, {&ring}};
  product.loop(steps, [&](const U32&) {
    const Ptr stage = product.take()[0];
    const auto own_rows = [&](int part) {
      return a_.matrix(stage, part).below(warp_ / kWarpgroupWarps, static_cast<int>(fragments.size()) * kWarpgroupRows);
    };
    std::vector<Matrix> a;
    while (std::ssize(a) < geometry_.a.parts) a.push_back(own_rows(static_cast<int>(a.size())));
    product.overlap([&] {
      for (const auto [of_a, of_b] : part_pairs(geometry_))
        product.add(fragments, half_type(geometry_.a.element), a[of_a], kWarpgroupRows, b_.matrix(stage, of_b),
                    {0, volume(schedule_.depth)});
    });
  });
}

void TileProduct::by_warps(const Ptr& stage, Sums& sums, const Kernel::Body& pause) const {
  const std::vector<std::array<int, 2>> pairs = part_pairs(geometry_);
  for (int depth = 0; depth < volume(schedule_.depth); depth += tile::kMmaDepth) {
    for (const std::array<int, 2>& pair : pairs) {
      const Matrix a = a_.matrix(stage, pair[0]);
      const auto of_a = [&](std::size_t fragment) {
        const Words words = tile::load_matrices(a.square(sums.first_rows()[fragment], depth, k_.lane()), a.transposed);
        return std::vector{tile::FragmentA{words[0], words[1], words[2], words[3]}};
      };
      add_warp_product(sums, half_type(geometry_.a.element), of_a, b_.matrix(stage, pair[1]), depth,
                       pair == pairs.front() ? pause : Kernel::Body{});
    }
  }
}

Values TileProduct::load_lines(const BoxCopies& operand, const Ptr& stage, const std::vector<U32>& lines,
                               const U32& depth, int count) const {
  const Matrix matrix = operand.matrix(stage);
  Places places;
  for (const U32& line : lines) {
    for (int i = 0; i < count; ++i) places.push_back(matrix.at(line, depth + i));
  }
  const PanelBox& box = operand.box();
  return values_of(
      NumberFormat{{.element = box.element, .parts = box.parts}, geometry_.sum, box.part_pitch()}.load(places, true));
}

void TileProduct::by_doubles(const Ptr& stage, const U32& depth, Sums& sums) const {
  // The order of a sum is free, so a lane takes neighbouring depths.
  const tile::MmaLane lane{k_.lane()};
  const U32 own = depth + lane.member * 2;
  const int mmas = static_cast<int>(sums.columns().size()) / 2;
  const Values of_a = load_lines(a_, stage, sums.rows(), own, 2);
  const Values of_b = load_lines(b_, stage, dealt(sums.first_column(), mmas, lane.quad, 8, 1), own, 2);
  for (std::size_t fragment = 0; fragment < sums.first_rows().size(); ++fragment) {
    const Value* const a = &of_a[4 * fragment];
    for (int i = 0; i < mmas; ++i) {
      sums.update(fragment, i, [&](const tile::FragmentC& c) {
        return tile::multiply_doubles({a[0], a[2], a[1], a[3]}, {of_b[2 * i], of_b[2 * i + 1]}, c);
      });
    }
  }
}

void TileProduct::by_lanes(const Ptr& stage, const U32& depth, Sums& sums) const {
  const int together = std::min(tile::Panels::kChunkBytes / info(geometry_.sum).block_bytes, 4);
  for (int first = 0; first < kLanesDepth; first += together) {
    const Values of_a = load_lines(a_, stage, sums.rows(), depth + first, together);
    const Values of_b = load_lines(b_, stage, sums.columns(), depth + first, together);
    sums = sums.map([&](const Sums::Sum& own) {
      Number sum{own.value};
      for (int i = 0; i < together; ++i)
        sum = multiply_add({of_a[own.own_row * together + i]}, {of_b[own.own_column * together + i]}, sum);
      return sum.real;
    });
  }
}

}  // namespace ptxgen::emitters
