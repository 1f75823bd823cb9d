// The wide skeleton's schedule, and the sizes that follow from it.
//
// A block multiplies a *tile* of weight rows by a tile of rows of x, one *step* of k after another, and then takes the
// next pair of tiles. Weights are the MMA's row operand, so they can be decoded into registers; x stays in shared
// memory.
//
//                  step 0     step 1                    width
//                +----------+----------+---          +----------+
//  warpgroup 0   |  64 rows x row_tiles              |   sums   |
//                +----------+----------+---          +----------+
//  warpgroup 1   |          |          |             |   sums   |
//                +----------+----------+---          +----------+
//
// With a gate, a stage has the same rows of both branches. With experts or groups, a tile of x holds rows that meet one
// matrix. This folder has what all targets share, and the kernel for warpgroup MMAs; pipelined/ has that for mma.sync.
#pragma once

#include <optional>
#include <string>

#include "emitters/formats/decoder.hpp"
#include "emitters/formats/weight_recipe.hpp"
#include "emitters/kit/settings.hpp"
#include "emitters/linear/plane_stream.hpp"
#include "emitters/linear/problem.hpp"
#include "emitters/linear/wide/route.hpp"
#include "ir/tile/cluster_sum.hpp"
#include "ir/tile/copy.hpp"
#include "ir/tile/tile_loader.hpp"
#include "ir/tile/warpgroup.hpp"

namespace ptxgen::emitters {

struct WideSchedule {
  int width = 128;     ///< Of the MMA, in rows of x, or of weights if swapped: a multiple of 8, up to 256.
  int warpgroups = 2;  ///< Of consumers, up to 4.
  int row_tiles = 1;   ///< Of 64 rows of the MMA, in each warpgroup: 1, 2, or in a pipeline 4.
  /// The most parts that a tile's k is cut into. Without `cluster_sums` only the tiles of the last wave are, as
  /// last_wave.hpp says.
  int splits = 1;
  int w_stages = 2;
  int x_stages = 4;
  int in_flight = 0;   ///< Of the stages of weights, how many are filled at once; with 0, all.
  int x_boxes = 1;     ///< In a stage of x, side by side; each has 128 bytes of a row.
  int store_rows = 0;  ///< Rows of y that pass through shared memory together; with 0, lanes store their own sums.
  int cluster = 1;     ///< With 2, neighbouring blocks share their loads of x.
  int residents = 1;   ///< Blocks on a multiprocessor: up to 2, or in a pipeline 4.

  /// The splits are a cluster, and add their sums through its shared memory, with no last step.
  bool cluster_sums = false;
  /// For E4M3 times E4M3: x has the MMA's rows and the weights its columns, so a lane needs two scales of x, not
  /// dozens.
  bool swapped = false;
  /// With `cluster_sums`: 2 doubles the warpgroups, and the two teams take the steps in turn. That keeps a
  /// multiprocessor busy with a tile of few rows.
  int teams = 1;
  /// A first step puts the columns of x in the order that is cheapest to decode for.
  bool shuffled = false;
  /// The next launch may start this many steps before the last of a block's first tile, or with 0 at once.
  int lead = 0;
  /// With experts: a tile whose rows fit this smaller width is multiplied at that.
  int narrow_width = 0;
  /// With experts: no first steps list the rows, and each is a tile of its own.
  bool unlisted = false;
  /// In a pipeline: so many warps side by side share the width, and each warpgroup is there that many times.
  int x_warps = 1;
  /// x is quantised to 8 bits, or is so already, and meets the weights' codes in integer MMAs.
  bool integers = false;

  int mma_rows() const { return warpgroups * row_tiles * tile::kWarpgroupRows; }
  int warp_width() const { return width / x_warps; }
  bool splits_last_wave() const { return splits > 1 && !cluster_sums; }

  bool operator==(const WideSchedule&) const = default;
};

Settings settings_of(WideSchedule& s);

struct WideGeometry : WideRoute {
  WideGeometry(const LinearProblem& problem, const WideRoute& route, const WideSchedule& schedule);

  int consumers;  ///< Warps of one team, that lie below one another.
  int threads;
  int branches;
  int sum_tiles;   ///< Of a warpgroup: its row tiles, for each branch unless those are paired.
  int part_bytes;  ///< Of a block's sums.
  int run_steps;   ///< After so many, sums are set aside and start afresh; 0 if they never are.
  int y_rows;      ///< In a tile.
  WeightRecipe recipe;

  tile::TileShape w_tile;  ///< Of one branch.
  tile::TileShape x_box;
  tile::Panels y_boxes;               ///< Of a warpgroup.
  std::vector<StreamedPlane> planes;  ///< Each stage begins with its tiles.
  /// What x has besides its values. In a pipeline these lie in the stages of weights, which also come once in a step.
  tile::Region x_scales_in_stage, x_sums_in_stage;
  tile::RingShape w_ring, x_ring;
  tile::ClusterSum::Shape cluster_sum;
  tile::Region w_region, x_region, y_region, cluster_region, codebook_region;
  int shared_bytes = 0;

  /// What producers and consumers get, if they cannot have the same.
  std::optional<tile::RegisterSplit> registers;
  int consumer_registers = 0;
  /// For E4M3: two sets of short sums take turns, so one is added while the other grows.
  bool alternates_sums = false;
  bool fetches_ahead = false;  ///< A box's codes are loaded while the one before it is decoded.

  /// Of weights, in a stage.
  int w_bytes() const {
    return planes.empty() ? branches * w_tile.bytes() : planes.back().region.offset + planes.back().region.bytes;
  }

 private:
  /// Sets `planes`, and gives the stage for more to be added.
  tile::Allocator plan_weight_stage(const LinearProblem& problem);

  // The constructor's steps, in its order.
  void plan_weight_ring(const LinearProblem& problem, const WideSchedule& schedule);
  void plan_x_ring(const WideSchedule& schedule);
  void plan_shared_memory(const LinearProblem& problem, const WideSchedule& schedule);
  void plan_registers(const LinearProblem& problem, const WideSchedule& schedule);

  // Replaces those four for a pipeline, which uses only `stages` and `stage_bytes` of each ring's shape.
  void plan_pipeline(const LinearProblem& problem, const WideSchedule& schedule);

  bool maps_x() const { return !gathered; }
  int x_producers() const { return maps_x() ? 1 : 2; }
};

/// The most tiles of x that `tokens` tokens can make. `Count` is an integer or an Expr.
template <class Count>
Count most_x_tiles(const LinearProblem& problem, const WideSchedule& schedule, const Count& tokens, int y_rows) {
  using std::min;
  if (!problem.routed()) return (tokens + (y_rows - 1)) / y_rows * problem.slots();
  const Count rows = tokens * problem.slots();
  return schedule.unlisted ? rows : min(rows, Count{rows / y_rows + (problem.matrices() + 1)});
}

/// Of a launch at the largest sizes.
inline std::int64_t most_tiles(const LinearProblem& problem, const WideSchedule& schedule,
                               const WideGeometry& geometry) {
  return most_x_tiles(problem, schedule, problem.m.max, geometry.y_rows) *
         tile::ceil_div(problem.n.max, geometry.w_tile.rows);
}

/// How many stages of x a step takes. In a pipeline, each is a turn.
inline int x_stages_in_step(const WideRoute& route, const WideSchedule& schedule) {
  return route.step_columns / route.box_columns / schedule.x_boxes;
}

// With warpgroup MMAs.
/// An upper estimate for a consumer, checked against ptxas by the tests.
int registers_needed(const LinearProblem& problem, const WideRoute& route, const WideSchedule& schedule);
int registers_at_launch(const WideSchedule& schedule);

/// Why the schedule is not legal for a problem that has no obstacle, if so.
std::optional<std::string> refusal(const LinearProblem& problem, const WideRoute& route, const WideSchedule& schedule,
                                   const ptx::Target& target);

}  // namespace ptxgen::emitters
