// The skinny skeleton's schedule, and the sizes that follow from it.
//
// Weights are the 16-row operand of an MMA. A *step* is 256 columns, and one warp multiplies 16 rows of one step at a
// time. A ring's stage holds one such tile for every consumer: a *band* of rows by a *chunk* of columns.
//
//                 chunk 0                 chunk 1
//               +-------+-------+-------+-------+-------+-------+  --+
//       band 0  | warp0 | warp1 | warp2 | warp0 | warp1 | warp2 |    |
//       band 1  |   "   |   "   |   "   |   "   |   "   |   "   |    | panel
//               +-------+-------+-------+-------+-------+-------+  --+
//
// A warp holds its step of x in registers while it goes down the bands of a *panel*, whose partial sums wait in shared
// memory until every chunk has been added. With a gate, each band comes twice, once from either branch. The bands of
// all batches are shared out among the blocks as one sequence. With splits, the blocks of a cluster have the same
// bands, and take their chunks in turn.
#pragma once

#include <optional>
#include <string>

#include "emitters/kit/card.hpp"
#include "emitters/kit/settings.hpp"
#include "emitters/linear/plane_stream.hpp"
#include "emitters/linear/problem.hpp"
#include "ir/tile/cluster_sum.hpp"
#include "ir/tile/copy.hpp"
#include "ir/tile/warpgroup.hpp"

namespace ptxgen::emitters {

inline constexpr int kStepColumns = 256;
inline constexpr int kStepSegments = 8;
inline constexpr int kMostSkinnyRows = 16;
inline constexpr int kMostSkinnyConsumers = 20;
inline constexpr int kConsumersBarrier = 1;

struct SkinnySchedule {
  int x_rows = 1;     ///< 1, 2, 4, 8 or 16. A larger m takes several batches. With routing, 1.
  int k_warps = 8;    ///< Consumers side by side in a band.
  int row_warps = 1;  ///< Consumers above one another in a band: a power of two.
  int producers = 1;  ///< 1, 2 or 4.
  int stages = 4;
  int in_flight = 2;  ///< How many of them are being filled at once.
  int panel_bands = 4;
  bool prefetch_x = false;  ///< Loads the next chunk of x during this one, at the price of registers.
  int splits = 1;           ///< With 2, a cluster of two blocks shares k, so each reads only half of x.

  bool operator==(const SkinnySchedule&) const = default;
};

Settings settings_of(SkinnySchedule& s);

/// How x enters the MMA.
struct XEncoding {
  XEncoding(const LinearProblem& problem, int x_rows);

  /// x is f32, or f16 that meets weights which need bf16's range or must be exact: products with f16's subnormal codes
  /// are summed with fewer bits. It is then split into bf16s.
  bool from_singles;
  int parts;            ///< How many of those it keeps.
  dsl::Type type;       ///< F16, BF16, or U8 for Q8_1.
  int raise;            ///< The power of two by which x is multiplied, if it has the room.
  int column_tiles;     ///< MMAs side by side.
  int columns_per_row;  ///< Above 1 for fewer than 8 rows of x. A second of two parts then takes half of them.
  int passes;           ///< Parts that have no columns of their own take further MMAs.
  /// How many of a row's columns keep segments apart. With 4, column 0 has x of segments 0 and 4 and zeros elsewhere,
  /// column 1 that of 1 and 5, and so on. One accumulator then serves four segments, and a lane needs fewer scales.
  int packed_segments;
};

struct SkinnyGeometry {
  SkinnyGeometry(const LinearProblem& problem, const SkinnySchedule& schedule, const ptx::Target& target);

  int consumers, threads;
  std::optional<tile::RegisterSplit> registers;  ///< With this, idle warps make the producers up to a warpgroup.
  int branches;
  int band_rows, bands;  ///< In one matrix.
  std::int64_t batches;
  int steps;                    ///< Of a row.
  int chunk_columns, chunks;    ///< Those of one block.
  int step_bytes, chunk_bytes;  ///< Of a row.

  tile::StagedRows codes;  ///< They begin a stage, unless they are among the `planes`.
  std::vector<StreamedPlane> planes;
  tile::RingShape ring;

  int row_pairs;      ///< Of a panel, over all rows of x.
  int partial_pitch;  ///< Floats from one row of x to the next.
  tile::ClusterSum::Shape cluster_sum;
  tile::Region ring_region, partial_region, cluster_region, codebook_region;
  /// With these, the consumers apply the problem's norm to a batch's one row, and keep the result in shared memory.
  tile::Region normed_region, norm_scratch;
  int shared_bytes = 0;

 private:
  // The constructor's steps, in its order.
  void plan_registers(const LinearProblem& problem, const SkinnySchedule& schedule, const ptx::Target& target);
  void plan_ring(const LinearProblem& problem, const SkinnySchedule& schedule, const ptx::Target& target);
  void plan_shared_memory(const LinearProblem& problem, const SkinnySchedule& schedule);
};

/// Whether two blocks fit a multiprocessor, so that the next launch fills its ring while this one runs. With
/// routing it could not.
bool fits_twice(const LinearProblem& problem, const SkinnySchedule& schedule, const SkinnyGeometry& geometry,
                const Card& card);

/// Why no skinny schedule can serve the problem, if so.
std::optional<std::string> skinny_obstacle(const LinearProblem& problem, std::int64_t align, const ptx::Target& target);

/// Why the schedule is not legal for a problem that has no obstacle, if so.
std::optional<std::string> refusal(const LinearProblem& problem, const SkinnySchedule& schedule,
                                   const ptx::Target& target);

}  // namespace ptxgen::emitters
