// The ways in which attention is computed.
//
// In the tiled one, the queries that share a head of the cache are the rows of an MMA, token after token. A block has a
// tile of those rows, and streams tiles of keys and values through a ring:
//
//                          keys of a tile
//                    +--------+--------+--------+--------+
//     few queries    | warp 0 | warp 1 | warp 2 | warp 3 |    16 rows; other blocks have other tiles of keys
//                    +--------+--------+--------+--------+
//                    +-----------------------------------+
//     many queries   |              warp 0               |    16 rows for each warp
//                    |               ...                 |
#pragma once

#include "emitters/attention/operands.hpp"
#include "emitters/kit/job.hpp"
#include "ptxgen/tile/mma.hpp"

namespace ptxgen::emitters {

struct AttentionTiles {
  int row_warps = 1, key_warps = 1;  ///< One of them is 1.
  int keys = 64;                     ///< In a tile.
  int splits = 1;                    ///< Blocks that share the keys of a tile of rows. Above 1 only with one row warp.
  bool skips = false;                ///< A first step finds the tiles that an additive mask hides wholly.
  bool warpgroups = false;           ///< Four of the `row_warps` at a time multiply as one.
  bool pipelined = false;            ///< The warps copy the tiles themselves, in place of a ring's producers.
  int residents = 1;                 ///< Blocks on a multiprocessor.

  int rows() const { return row_warps * tile::kMmaRows; }

  /// For each head of the cache.
  model::Expr row_tiles(const AttentionProblem& problem, const model::Expr& m) const {
    return ceil_div(m * problem.group(), rows());
  }

  /// With `splits`: the index of a query's first part in the workspace.
  dsl::U32 first_part(const AttentionProblem& problem, const Query& at) const {
    return (at.token * problem.q.heads + at.head) * splits;
  }
};

/// A warp for each query, with no tensor cores. It serves any target and any alignment.
Launchable emit_plain_attention(const Job& job, const std::string& name, const AttentionProblem& problem);

/// Its steps, in order, and the workspace that they need for each sequence of `m` tokens.
std::vector<Launchable> emit_tiled_attention(const Job& job, const std::string& name, const AttentionProblem& problem,
                                             const AttentionTiles& tiles);
model::Expr workspace_bytes(const AttentionProblem& problem, const AttentionTiles& tiles, const model::Expr& m);

Launchable emit_merge(const Job& job, const std::string& name, const AttentionProblem& problem,
                      const AttentionTiles& tiles);

/// In the workspace, for each tile of rows: a bit for each tile of keys, set unless the mask hides it.
class MaskTiles {
 public:
  MaskTiles(const AttentionProblem& problem, const AttentionTiles& tiles) : problem_(problem), tiles_(tiles) {}

  model::Expr bytes(const model::Expr& m) const { return tiles_.row_tiles(problem_, m) * words() * 4; }
  Launchable emit(const Job& job, const std::string& name) const;

  /// For the tiles of keys from 32 times `index` on.
  dsl::Ptr word(const dsl::Ptr& workspace, const AttentionOperands& operands, const dsl::U32& row_tile,
                const dsl::U32& index) const;

 private:
  model::Expr words() const { return ceil_div(expression("n", problem_.cache.n), tiles_.keys * dsl::kWarpSize); }

  const AttentionProblem& problem_;
  const AttentionTiles& tiles_;
};

}  // namespace ptxgen::emitters
