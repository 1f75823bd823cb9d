// Both ends of the wide skeleton's ring of x: what producers copy into a stage, and where consumers find it.
#pragma once

#include "emitters/linear/wide/tasks.hpp"

namespace ptxgen::emitters {

class XTiles {
 public:
  XTiles(EntryBuilder& k, const WidePlan& plan, const LinearOperands& operands, const WideTasks& tasks);

  void warm_up() const;

  /// The row of x behind a row of the task's tile of y.
  dsl::U32 row(const WideTask& task, const dsl::U32& y_row) const {
    return operands_.x_row_of(tasks_.y_row(task, y_row));
  }

  /// Of a column of the sums; 1 unless the route has units.
  dsl::F32 unit(const WideTask& task, const dsl::U32& column) const {
    return load_unit(plan_, operands_, matrix_, row(task, column / plan_.geometry.x_parts));
  }

  /// If x is gathered, the row that each of the tile's comes from, dealt out to a warp's lanes.
  dsl::Words sources(const WideTask& task) const;

  void copy(const tile::Stage& stage, const dsl::U32& producer, const WideTask& task, const dsl::Words& sources,
            const dsl::U32& step, const dsl::U32& part) const;

  /// A stage's boxes, side by side.
  tile::SharedTile staged(const dsl::Ptr& stage) const {
    const int bytes = plan_.schedule.x_boxes * tile::kSwizzleBytes;
    return {stage, {plan_.geometry.x_box.rows, bytes, tile::kSwizzleBytes}, plan_.geometry.bytes() ? 1 : 2};
  }

  /// For one span of the step, the scales of a lane's columns of the sums; none if x has none.
  std::vector<dsl::F32> scales(const dsl::Ptr& stage, int span, const dsl::U32& member) const;

 private:
  void copy_tensors(const tile::Stage& stage, const dsl::U32& slot, const dsl::U32& first_row,
                    const dsl::U32& first_byte) const;
  void gather(const tile::Stage& stage, const dsl::U32& thread, const WideTask& task, const dsl::Words& sources,
              const dsl::U32& first_byte) const;
  void copy_scales(const tile::Stage& stage, const WideTask& task, const dsl::Words& sources,
                   const dsl::U32& step) const;

  /// From a row of the tile to the place of its scale. A lane's lie together, so that it loads four at once.
  tile::Layout scale_places() const;

  dsl::Kernel& k_;
  const WidePlan& plan_;
  const LinearOperands& operands_;
  const WideTasks& tasks_;
  std::optional<dsl::U64> map_;
  std::optional<dsl::U64> strip_map_;  ///< If a tile may overhang x.
  tile::Matrix matrix_;                ///< If there is no map, or rows have units.
};

}  // namespace ptxgen::emitters
