#pragma once

#include <optional>
#include <string>

#include "emitters/linear/problem.hpp"
#include "ptxgen/dsl/value.hpp"

namespace ptxgen::emitters {

/// Of m, n and k. Tensor copies have signed 32-bit coordinates, which here count bytes.
inline constexpr std::int64_t kMostWideSize = 1 << 28;

/// How a problem's operands reach the tensor cores. Of a schedule, only `integers` has a say in that.
struct WideRoute {
  WideRoute(const LinearProblem& problem, std::int64_t align, const ptx::Target& target, bool integers = false);

  /// Warps multiply with mma.sync, and all of them copy too. Otherwise warpgroups multiply, behind producers that have
  /// tensor copies and clusters.
  bool pipelined;
  bool aligned_w;   ///< Every row begins on a piece.
  bool skewed_w;    ///< If not, whether rows are still copied in aligned pieces.
  bool streamed_w;  ///< The codes have no rows, and come as a `PlaneStream`.
  bool pieces_w;    ///< One way or another, weights are copied in aligned pieces.
  bool maps_w;      ///< Tensor copies bring the codes.
  bool aligned_y;   ///< Every row also ends on one, since a tensor store writes whole pieces.

  enum class Product : std::uint8_t {
    StoredBytes,   ///< Warpgroups multiply E4M3 by E4M3 as it is stored.
    StoredFloats,  ///< Warps or warpgroups multiply 16-bit floats as they are stored.
    Decoded,       ///< Or weights that they decode to `type`.
    Integers,      ///< Warps multiply codes by an x that has been quantised to 8 bits.
    SmallFloats,   ///< Or E4M3 or E2M1 codes by E4M3.
  };
  Product product;
  dsl::Type type;                    ///< Of x in shared memory, unless the product is of bytes.
  bool async_copies, block_scaling;  ///< What the target has.

  /// Codes are multiplied, and the scales of both applied to the sums of each span.
  bool scales_sums;
  int span_columns;
  /// For integers: a span is a block of weights, whose sums take its whole numbers as they grow.
  bool by_multiples = false;
  /// For weights with minima: x comes with the sums of its codes over so many columns.
  int summed_columns = 0;
  /// An f16 lacks the range of x, so each prepared row is in a unit of its own.
  bool has_units;

  /// A gate's two branches share each fragment of decoded weights: a lane's upper row is the up branch's, and its lower
  /// one the same row of the gate's. So a tile can be as wide as without a gate.
  bool pairs_branches;

  bool prepared;    ///< A first step writes x to the workspace, as `type`. A schedule may ask for it too.
  bool gathered;    ///< Lanes copy x, row by row.
  int x_parts;      ///< 2 if each prepared row is a high and a low one, which then follow each other.
  int run_columns;  ///< The most that one running sum may take, and stay within the bound on accuracy.
  int step_columns;
  int step_bytes;   ///< Of a row of weights.
  int tile_bytes;   ///< What that takes in a stage's tile.
  int box_columns;  ///< Of x.

  bool bytes() const { return product == Product::StoredBytes; }
  bool integers() const { return product == Product::Integers; }
  bool has_byte_x() const { return product != Product::StoredFloats && product != Product::Decoded; }

 private:
  // The constructor's steps, in its order.
  void choose_product(const LinearProblem& problem, const ptx::Target& target, bool aligned_x);
  void choose_integers(const LinearProblem& problem);
  void plan_x(const LinearProblem& problem, bool aligned_x);
  void plan_weight_tile(const LinearProblem& problem);
};

/// Whether x may meet the weights as integers, on a target where that can pay.
bool may_multiply_integers(const LinearProblem& problem, const ptx::Target& target);

/// Why no wide schedule can serve the problem, if so.
std::optional<std::string> wide_obstacle(const LinearProblem& problem, const ptx::Target& target);

}  // namespace ptxgen::emitters
