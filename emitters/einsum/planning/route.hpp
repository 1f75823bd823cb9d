// The launches that run one index program, chosen by cost.
#pragma once

#include <memory>
#include <variant>

#include "emitters/einsum/planning/brick_search.hpp"
#include "emitters/einsum/planning/contraction_search.hpp"
#include "emitters/einsum/planning/index_schedule.hpp"
#include "emitters/einsum/planning/transpose_schedule.hpp"

namespace ptxgen::emitters {

struct ScheduledProgram {
  IndexProgram program;
  std::variant<IndexSchedule, TransposeSchedule, ContractionSchedule, BrickSchedule> schedule;
  model::Expr enabled = 1;

  bool is_tiled() const { return !std::holds_alternative<IndexSchedule>(schedule); }
  bool is_contraction() const { return std::holds_alternative<ContractionSchedule>(schedule); }
  bool is_in_bricks() const { return std::holds_alternative<BrickSchedule>(schedule); }
};

std::string to_string(const ScheduledProgram& launch);

struct Route {
  std::vector<ScheduledProgram> launches;
  model::Expr scratch_bytes;
  /// Truth values that must hold at launch. Untiled routes have none.
  std::vector<model::Expr> conditions;
  double microseconds = 0;

  /// Leaves `scratch_bytes` alone, since only the caller knows whether the two can share it.
  void append(Route more);
};

/// Blocks share a sum only if each gets at least this many of its terms.
inline constexpr int kLeastSplitTerms = 256;

/// Each allows what those before it do, and so serves fewer sizes.
enum class Means : std::uint8_t {
  Untiled,
  Tiles,
  /// A contraction may also split its sum, or have copies of its tensors.
  TilesAndScratch,
};

/// What a pin fixes of a route. The cost model chooses the rest, and whatever is 0.
struct RouteChoice {
  enum class Kind : std::uint8_t { Auto, Generic, Transpose, Gemm, Bricks };

  Kind kind = Kind::Auto;
  TileRuns runs;
  TileVolumes volumes;
  BrickLimits limits;
  int splits = 0;
  int parts = 0;  ///< Of the factor that has more; 1 if both are multiplied whole.

  /// The model's choice among fewer tiles and no bricks, which takes a fraction of the time to find.
  static RouteChoice brief() { return {.volumes = {.powers_of_two = true}}; }
  bool is_brief() const { return volumes.powers_of_two; }
};

struct RouteRequest {
  const Card& card;
  Means means = Means::Untiled;
  bool forces_tiles = false;
  /// Whether a launch at which the tiles would be too empty to pay is left to another route.
  bool needs_full_tiles = false;
  /// The part of the workspace that it may use.
  Size scratch_offset;
  std::int64_t spare_bytes = 0;
  /// Copies of a request share the searches, and so what those remember.
  std::shared_ptr<ContractionSearch> contractions = std::make_shared<ContractionSearch>(card);
  std::shared_ptr<BrickSearch> bricks = std::make_shared<BrickSearch>(card);
};

/// Nothing if the choice does not suit the program. The default one always does.
std::optional<Route> choose_route(const IndexProgram& program, const RouteRequest& request,
                                  const RouteChoice& choice = {});

}  // namespace ptxgen::emitters
