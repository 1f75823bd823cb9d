#include "emitters/einsum/tiles/tile_product.hpp"

#include <algorithm>

#include "emitters/formats/scalars.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;
using tile::kGroupRows;
using tile::kGroupWarps;
using tile::kMmaColumns;
using tile::kMmaRows;
using Values = std::vector<Value>;

constexpr int kHalvesDepth = 16;
/// What the loop over a stage takes at a time with the other atoms, which would be long if it were unrolled.
constexpr int kRolledDepth = 8;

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

/// By line, `count` values from `depth` on.
Values load_lines(model::Element element, const tile::StagedMatrix& matrix, const std::vector<U32>& lines,
                  const U32& depth, int count) {
  std::vector<Ptr> places;
  for (const U32& line : lines) {
    for (int i = 0; i < count; ++i) places.push_back(matrix.at(line, depth + i));
  }
  return load_scalars(element, places, true);
}

/// Replaces the four sums from `first` on.
void accumulate(Values& sums, std::size_t first,
                const std::function<tile::Accumulator(const tile::Accumulator&)>& add) {
  std::ranges::copy(add({sums[first], sums[first + 1], sums[first + 2], sums[first + 3]}), &sums[first]);
}

}  // namespace

TileProduct::TileProduct(Kernel& k, const ContractionSchedule& schedule, const ContractionGeometry& geometry,
                         const BoxCopies& a, const BoxCopies& b, const tile::Ring& ring, const U32& warp)
    : k_(k), schedule_(schedule), geometry_(geometry), a_(a), b_(b), ring_(ring), warp_(warp), lane_(k.lane()) {
  const int height = volume(schedule.rows) / geometry.row_warps,
            width = volume(schedule.columns) / geometry.column_warps;
  first_row_ = warp % geometry.row_warps * height;
  first_column_ = warp / geometry.row_warps * width;
  if (schedule.atom == Atom::Warpgroup) {
    first_row_ = warp / kGroupWarps * (height * kGroupWarps) + warp % kGroupWarps * kMmaRows;
    fragment_pitch_ = kGroupRows;
  }
  const int rows = height / 8, columns = width / tile::kQuadSize;
  if (schedule.atom == Atom::Lane) {
    rows_ = dealt(first_row_, rows, lane_.quad, 8, run_for(geometry.a, rows));
    columns_ = dealt(first_column_, columns, lane_.member, tile::kQuadSize, run_for(geometry.b, columns));
    return;
  }
  for (int i = 0; i < rows; ++i) rows_.emplace_back(first_row(i / 2) + lane_.quad + i % 2 * 8);
  columns_ = dealt(first_column_, columns, lane_.member, tile::kQuadSize, 2);
}

std::size_t TileProduct::index_of(std::size_t row, std::size_t column) const {
  if (schedule_.atom == Atom::Lane) return row * columns_.size() + column;
  return row / 2 * 2 * columns_.size() + column / 2 * 4 + row % 2 * 2 + column % 2;
}

TileProduct::RunningSums TileProduct::zeros() const {
  return {k_, rows_.size() * columns_.size(), Value::from_bits(register_type(geometry_.a.element), 0)};
}

TileProduct::Sums TileProduct::multiply(const Range& steps) const {
  return tile::sum_in_runs(k_, steps, geometry_.run_steps, rows_.size() * columns_.size(),
                           Value::from_bits(register_type(geometry_.a.element), 0),
                           [&](const Range& run) { return multiply_run(run); });
}

TileProduct::Sums TileProduct::multiply_run(const Range& steps) const {
  const RunningSums sums = zeros();
  if (schedule_.atom == Atom::Warpgroup) {
    by_warpgroups(steps, sums);
    return sums.get();
  }
  const int depth = volume(schedule_.depth);
  k_.loop("steps", steps, [&](const U32&) {
    ring_.drain([&](const Ptr& stage) {
      const Matrix a = a_.matrix(stage), b = b_.matrix(stage);
      k_.loop("depth", {0, depth, schedule_.atom == Atom::Warp ? depth : kRolledDepth}, [&](const U32& first) {
        Sums values = sums.get();
        if (schedule_.atom == Atom::Warp) by_warps(a, b, values);
        if (schedule_.atom == Atom::Double) by_doubles(a, b, first, values);
        if (schedule_.atom == Atom::Lane) by_lanes(a, b, first, values);
        sums.set(values);
      });
    });
  });
  return sums.get();
}

void TileProduct::by_warpgroups(const Range& steps, const RunningSums& sums) const {
  const tile::WarpgroupMma mma{k_};
  const tile::RingReader reader{ring_};
  const std::size_t per_fragment = 2 * columns_.size();
  // Eight rows or a whole panel on, where the swizzle starts afresh; or along the first row, which it leaves alone.
  const auto bytes_to = [](Matrix matrix, int line, int depth) {
    matrix.memory = {Space::Shared, U32{0}};
    return static_cast<int>(*matrix.at(line, depth).address().constant());
  };
  mma.loop(steps, [&](const U32&) {
    const Ptr stage = reader.take();
    if (geometry_.ring.lane_copies || geometry_.ring.lane_stores) k_.emit({ptx::Op::FenceProxyAsync});
    const Matrix a = a_.matrix(stage), b = b_.matrix(stage);
    const int group_bytes = bytes_to(a, static_cast<int>(rows_.size()) / 2 * kGroupRows, 0);
    const tile::TileDescriptor of_a{a.memory.at(warp_ / kGroupWarps, group_bytes), a.panels, a.transposed};
    const tile::TileDescriptor of_b{b.memory, b.panels, b.transposed};
    mma.begin();
    for (int depth = 0; depth < volume(schedule_.depth); depth += kHalvesDepth) {
      for (int i = 0; i < std::ssize(rows_) / 2; ++i) {
        mma.add(sums.variables().subspan(i * per_fragment, per_fragment), half_type(geometry_.a.element), of_a,
                bytes_to(a, i * kGroupRows, depth), of_b, bytes_to(b, 0, depth));
      }
    }
    mma.commit();
    mma.wait(1);
    reader.free_earlier();
  });
  reader.free_newest();
}

void TileProduct::by_warps(const Matrix& a, const Matrix& b, Sums& sums) const {
  const tile::MmaAtom atom = tile::MmaAtom::of(half_type(geometry_.a.element));
  const int width = static_cast<int>(columns_.size()) * tile::kQuadSize;
  for (int depth = 0; depth < volume(schedule_.depth); depth += kHalvesDepth) {
    std::vector<tile::FragmentB> of_b;
    for (int column = 0; column < width; column += 2 * kMmaColumns) {
      const Words pairs = tile::load_matrices(
          b.square(first_column_ + column, depth, k_.lane(), std::min(width - column, 16)), b.transposed);
      of_b.insert(of_b.end(), {{pairs[0], pairs[2]}, {pairs[1], pairs[3]}});
    }
    for (std::size_t row = 0; row < rows_.size(); row += 2) {
      const Words pairs = tile::load_matrices(a.square(first_row(row / 2), depth, k_.lane()), a.transposed);
      for (std::size_t column = 0; column < columns_.size(); column += 2) {
        accumulate(sums, index_of(row, column), [&](const tile::Accumulator& c) {
          return atom({pairs[0], pairs[1], pairs[2], pairs[3]}, of_b[column / 2], c);
        });
      }
    }
  }
}

void TileProduct::by_doubles(const Matrix& a, const Matrix& b, const U32& depth, Sums& sums) const {
  // The order of a sum is free, so a lane takes neighbouring depths for two MMAs.
  const U32 own = depth + lane_.member * 2;
  const Values of_a = load_lines(model::Element::F64, a, rows_, own, 2);
  const Values of_b = load_lines(model::Element::F64, b,
                                 dealt(first_column_, static_cast<int>(columns_.size()) / 2, lane_.quad, 8, 1), own, 2);
  for (const int half : {0, 1}) {
    for (std::size_t row = 0; row < rows_.size(); row += 2) {
      for (std::size_t column = 0; column < columns_.size(); column += 2) {
        accumulate(sums, index_of(row, column), [&](const tile::Accumulator& c) {
          return tile::multiply_doubles({of_a[2 * row + half], of_a[2 * row + 2 + half]}, of_b[column + half], c);
        });
      }
    }
  }
}

void TileProduct::by_lanes(const Matrix& a, const Matrix& b, const U32& depth, Sums& sums) const {
  const int together = std::min(tile::Panels::kChunkBytes / a.element_bytes, 4);
  for (int first = 0; first < kRolledDepth; first += together) {
    const Values of_a = load_lines(geometry_.a.element, a, rows_, depth + first, together);
    const Values of_b = load_lines(geometry_.b.element, b, columns_, depth + first, together);
    for (std::size_t row = 0; row < rows_.size(); ++row) {
      for (std::size_t column = 0; column < columns_.size(); ++column) {
        Value& sum = sums[index_of(row, column)];
        for (int i = 0; i < together; ++i) {
          const Value &left = of_a[row * together + i], &right = of_b[column * together + i];
          sum = is_float(sum.type()) ? fma(left, right, sum) : sum + left * right;
        }
      }
    }
  }
}

void TileProduct::stage(const Sums& sums, const Matrix& to) const {
  const model::Element element = geometry_.out.element;
  const bool in_squares = schedule_.atom != Atom::Lane && to.element_bytes == 2 && k_.has({ptx::Op::StoreMatrices});
  const std::size_t squared = in_squares ? columns_.size() / 4 * 4 : 0;
  for (std::size_t row = 0; row < rows_.size(); row += 2) {
    for (std::size_t column = 0; column < squared; column += 4) {
      to.store_square(first_row(row / 2), first_column_ + column * tile::kQuadSize, k_.lane(),
                      std::span{sums}.subspan(index_of(row, column)).first<8>(), half_type(element));
    }
  }
  std::vector<Ptr> places;
  Values values;
  for (std::size_t row = 0; row < rows_.size(); ++row) {
    for (std::size_t column = squared; column < columns_.size(); ++column) {
      places.push_back(to.at(rows_[row], columns_[column]));
      values.push_back(sums[index_of(row, column)]);
    }
  }
  store_scalars(element, places, values, true);
}

}  // namespace ptxgen::emitters
