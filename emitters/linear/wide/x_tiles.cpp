#include "emitters/linear/wide/x_tiles.hpp"

#include <numeric>

#include "ptxgen/tile/mma.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;
using tile::kSwizzleBytes;

/// The rows of x that one block loads; with a cluster, for both.
int own_rows(const WidePlan& plan) { return plan.geometry.x_box.rows / plan.schedule.cluster; }

/// So many rows of zeros cost less than a copy for each strip.
int tolerated_overhang(const WidePlan& plan) { return own_rows(plan) / 4; }

int strip_rows(const WidePlan& plan) {
  const int rows = plan.geometry.x_box.rows;
  if (rows <= 32) return std::gcd(own_rows(plan), 8);
  return std::gcd(own_rows(plan), rows <= 128 ? 16 : 32);
}

}  // namespace

XTiles::XTiles(EntryBuilder& k, const WidePlan& plan, const LinearOperands& operands, const WideTasks& tasks)
    : k_(k), plan_(plan), operands_(operands), tasks_(tasks) {
  if (plan.geometry.x_ring.bulk_copies) {
    map_ = k.tensor_map("x_map", plan.x.place, plan.x.map({own_rows(plan), kSwizzleBytes}));
    const std::int64_t rows = plan.problem.m.max * plan.geometry.x_parts, box_rows = plan.geometry.x_box.rows;
    const bool overhangs = plan.problem.m.ranged || tile::round_up(rows, box_rows) - rows > tolerated_overhang(plan);
    if (overhangs && strip_rows(plan) < own_rows(plan)) {
      strip_map_ = k.tensor_map("x_strip_map", plan.x.place, plan.x.map({strip_rows(plan), kSwizzleBytes}));
    }
  }
  if (!map_ || plan.geometry.has_units) matrix_ = plan.x_matrix(k, operands);
}

void XTiles::warm_up() const {
  if (map_) tile::prefetch_map(k_, *map_);
}

Words XTiles::sources(const WideTask& task) const {
  const int x_parts = plan_.geometry.x_parts;
  Words rows;
  for (int first = 0; plan_.geometry.gathered && first < plan_.geometry.x_box.rows; first += kWarpSize) {
    const U32 own = first + k_.lane();
    rows.emplace_back(row(task, own / x_parts) * x_parts + own % x_parts);
  }
  return rows;
}

void XTiles::copy(const tile::Stage& stage, const U32& producer, const WideTask& task, const Words& sources,
                  const U32& step, const U32& part) const {
  const tile::TileShape& box = plan_.geometry.x_box;
  const int boxes = plan_.schedule.x_boxes;
  const U32 first_row = task.x_tile * box.rows,
            first_byte = (step * x_stages_in_step(plan_.geometry, plan_.schedule) + part) * (boxes * kSwizzleBytes);
  const U32 thread = producer * kWarpSize + k_.lane();
  if (map_) {
    stage.expect_tensors(boxes * box.bytes(), [&] { copy_tensors(stage, task.matrix, first_row, first_byte); });
  } else {
    gather(stage, thread, task, sources, first_byte);
  }
  if (plan_.geometry.x_scales_in_stage.bytes != 0)
    k_.when(producer == 0, [&] { copy_scales(stage, task, sources, step); });
}

// Eight lanes copy a row of a box. Rows that the tile lacks become zeros, which cost no traffic.
void XTiles::gather(const tile::Stage& stage, const U32& thread, const WideTask& task, const Words& sources,
                    const U32& first_byte) const {
  constexpr int kPiece = tile::kPieceBytes, kRowLanes = kSwizzleBytes / kPiece;
  const tile::TileShape& box = plan_.geometry.x_box;
  const int parts = plan_.geometry.x_parts, pass_rows = stage.shape().producers * kWarpSize / kRowLanes;
  const U32 own_row = thread / kRowLanes, offset = thread % kRowLanes * kPiece;
  const U32 rows_left = saturating_sub((task.rows - task.x_tile * plan_.geometry.y_rows) * parts, own_row);
  const bool whole_steps = (operands_.k % plan_.geometry.step_columns).is(0);
  const auto copy_rows = [&](int first, int end) {
    for (int row = first; row < end; row += pass_rows) {
      if (row % kWarpSize == 0) k_.warp_barrier();  // or ptxas works out every address first, and spills
      const U32 source = shuffle_from(sources[row / kWarpSize], own_row + row % kWarpSize);
      for (int i = 0; i < plan_.schedule.x_boxes; ++i) {
        const U32 column = first_byte + offset + i * kSwizzleBytes;
        const U32 below_k = whole_steps ? U32{kPiece} : U32{min(saturating_sub(matrix_.row_bytes, column), kPiece)};
        stage.copy_piece(stage.memory() + box.offset_of(own_row + row, offset) + i * box.bytes(),
                         (matrix_.first + select(below_k != 0, column, 0)).at(source, matrix_.pitch),
                         select(rows_left > row, below_k, 0), true);
      }
    }
  };
  const int narrow = plan_.schedule.narrow_width;
  copy_rows(0, narrow);
  k_.when(narrow == 0 ? Pred{true} : tasks_.has_row(task, narrow / parts), [&] { copy_rows(narrow, box.rows); });
}

// A row of zeros past the tensor's end takes several times as long as a real one. So a tile that overhangs far is
// loaded in strips, and those past the end repeat the first; their sums are never used.
void XTiles::copy_tensors(const tile::Stage& stage, const U32& slot, const U32& first_row,
                          const U32& first_byte) const {
  const int rows = own_rows(plan_);
  const U32 own = k_.block() % plan_.schedule.cluster * rows, end = operands_.m * plan_.geometry.x_parts;
  const auto copy_rows = [&](const U64& map, const U32& tile_row, const U32& row) {
    for (int i = 0; i < plan_.schedule.x_boxes; ++i) {
      const Ptr to = stage.memory().at(tile_row, kSwizzleBytes) + i * plan_.geometry.x_box.bytes();
      stage.copy_tensor(to, map, plan_.x.corner(first_byte + i * kSwizzleBytes, slot, row), tile::Reuse::Likely);
    }
  };
  k_.either(
      strip_map_ ? first_row + own + rows <= end + tolerated_overhang(plan_) : Pred{true},
      [&] { copy_rows(*map_, own, first_row + own); },
      [&] {
        k_.loop("strips", {own, own + rows, strip_rows(plan_)}, [&](const U32& strip) {
          copy_rows(*strip_map_, strip, select(first_row + strip < end, first_row + strip, 0));
        });
      });
}

tile::Layout XTiles::scale_places() const {
  const int tiles = plan_.schedule.width / tile::kMmaColumns;
  if (tiles % 2 != 0) return {{plan_.schedule.width, 1}};
  return {{2, 1}, {tile::kQuadSize, 4}, {2, 2}, {tiles / 2, 16}};
}

void XTiles::copy_scales(const tile::Stage& stage, const WideTask& task, const Words& sources, const U32& step) const {
  const WideGeometry& geometry = plan_.geometry;
  const int rows = plan_.schedule.width;
  for (int span = 0; span < geometry.step_columns / geometry.span_columns; ++span) {
    const U32 column = step * geometry.step_columns + span * geometry.span_columns;
    const Ptr mine = geometry.x_scales_in_stage.in(stage.memory()).at(span * rows + scale_places()(k_.lane()), 4);
    for (int first = 0; first < rows; first += kWarpSize) {
      const U32 source = geometry.gathered ? sources[first / kWarpSize] : row(task, first + k_.lane());
      stage.copy_async(mine + first * 4, operands_.x_scale(source, min(column, operands_.k - 1)), 4, 4,
                       first + k_.lane() < rows);
    }
  }
}

std::vector<F32> XTiles::scales(const Ptr& stage, int span, const U32& member) const {
  if (!plan_.geometry.scales_sums) return {};
  const int rows = plan_.schedule.width, together = rows % 16 == 0 ? 4 : 2;
  const Ptr mine = plan_.geometry.x_scales_in_stage.in(stage).at(span * rows + member * together, 4);
  std::vector<F32> scales;
  for (int first = 0; first < rows; first += tile::kQuadSize * together) {
    for (const U32& word : load_words(mine + first * 4, together * 4)) scales.emplace_back(word.reinterpret(Type::F32));
  }
  return scales;
}

}  // namespace ptxgen::emitters
