// One task's tile of x in a pipeline: what a thread copies of it, and where it then lies. Its *notes* are the scales
// and sums that come with x, once in a step.
#pragma once

#include "emitters/linear/wide/pipelined/schedule.hpp"
#include "emitters/linear/wide/tasks.hpp"

namespace ptxgen::emitters {

class XFeed {
 public:
  XFeed(dsl::Kernel& k, const WidePlan& plan, const LinearOperands& operands, const WideTasks& tasks,
        const WideTask& task, const tile::Matrix& x);

  tile::LaneCopies copies(const dsl::Ptr& stage, const dsl::U32& step, int turn) const;
  tile::LaneCopies note_copies(const dsl::Ptr& stage, const dsl::U32& step) const;

  /// A turn's boxes, side by side.
  tile::SharedTile staged(const dsl::Ptr& stage) const;

  /// For two neighbouring rows of the tile.
  using NotePair = std::array<dsl::F32, 2>;
  NotePair scales(const dsl::Ptr& stage, int span, const dsl::U32& row) const;
  NotePair sums(const dsl::Ptr& stage, int column, const dsl::U32& row) const;
  /// With `by_multiples`: each row's sums over the halves of its segments, as F16.
  tile::SharedTile half_sums(const dsl::Ptr& stage) const;

  /// Of a row of the tile; 1 unless the route has units.
  dsl::F32 unit(const dsl::U32& row) const;

 private:
  /// One of the thread's copies, with the row of x that it reads. Rows that the tile lacks repeat its last.
  struct Sourced : tile::TilePiece {
    dsl::U32 source;
  };
  std::vector<Sourced> deal(int row_bytes, int piece_bytes) const;
  NotePair pair_in(const dsl::Ptr& lines, int line, const dsl::U32& row) const;

  dsl::Kernel& k_;
  const WidePlan& plan_;
  const WideGeometry& geometry_;
  const LinearOperands& operands_;
  const WideTasks& tasks_;
  const WideTask& task_;
  const tile::Matrix& x_;
  std::vector<Sourced> values_, scales_, sums_;
};

}  // namespace ptxgen::emitters
