// A consumer warp's part of a tile: it multiplies the stages of a ring, with any atom.
#pragma once

#include "emitters/einsum/kernels/box_copies.hpp"
#include "ir/tile/product.hpp"
#include "ir/tile/running_sums.hpp"

namespace ptxgen::emitters {

class TileProduct {
 public:
  TileProduct(dsl::Kernel& k, const ContractionSchedule& schedule, const ContractionGeometry& geometry,
              const BoxCopies& a, const BoxCopies& b, const tile::Ring& ring, const dsl::U32& warp);

  tile::Accumulator multiply(const dsl::Range& steps) const;

 private:
  using RunningSums = tile::RunningSums<dsl::Value>;
  using Matrix = tile::SharedTile;
  using Sums = tile::Accumulator;

  std::vector<dsl::Value> multiply_run(const dsl::Range& steps) const;
  void by_warpgroups(const dsl::Range& steps, const RunningSums& sums) const;
  void by_warps(const Matrix& a, const Matrix& b, Sums& sums) const;
  void by_doubles(const Matrix& a, const Matrix& b, const dsl::U32& depth, Sums& sums) const;
  void by_lanes(const Matrix& a, const Matrix& b, const dsl::U32& depth, Sums& sums) const;

  dsl::Kernel& k_;
  const ContractionSchedule& schedule_;
  const ContractionGeometry& geometry_;
  const BoxCopies &a_, &b_;
  const tile::Ring& ring_;
  const dsl::U32 warp_;
  const dsl::Value zero_;
  const Sums places_;
};

}  // namespace ptxgen::emitters
