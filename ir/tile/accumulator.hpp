// A lane's share of a tile of sums: one for each of its rows and each of its columns. In an MMA's layout, 16 x 16 sums
// give lane 5 (quad 1, member 1) the rows 1 and 9, and the columns 2, 3, 10 and 11.
#pragma once

#include <functional>
#include <vector>

#include "ir/tile/shared_tile.hpp"
#include "ptxgen/dsl/kernel.hpp"
#include "ptxgen/tile/mma.hpp"

namespace ptxgen::tile {

class Accumulator {
 public:
  /// In an MMA's layout: fragments of 16 rows from each of `first_rows` on, by `width` columns, a multiple of 8.
  Accumulator(const dsl::U32& lane, std::vector<dsl::U32> first_rows, const dsl::U32& first_column, int width);
  /// In any other.
  Accumulator(std::vector<dsl::U32> rows, std::vector<dsl::U32> columns);

  const std::vector<dsl::U32>& rows() const { return rows_; }
  const std::vector<dsl::U32>& columns() const { return columns_; }

  const std::vector<dsl::U32>& first_rows() const { return first_rows_; }
  const dsl::U32& first_column() const { return first_column_; }
  const dsl::U32& lane() const { return lane_; }

  /// Those of one fragment follow each other, as a warpgroup's MMA wants them. They start as f32 zeros.
  const std::vector<dsl::Value>& values() const { return values_; }
  Accumulator with(std::vector<dsl::Value> values) const;

  /// By the lane's own count of its rows and columns.
  dsl::Value& operator()(std::size_t row, std::size_t column) { return values_[index_of(row, column)]; }
  const dsl::Value& operator()(std::size_t row, std::size_t column) const { return values_[index_of(row, column)]; }

  struct Sum {
    std::size_t own_row, own_column;
    const dsl::U32 &row, &column;
    const dsl::Value& value;
  };
  void for_each(const std::function<void(const Sum&)>& visit) const;
  Accumulator map(const std::function<dsl::Value(const Sum&)>& change) const;

  /// Replaces the sums of one MMA: those of a fragment, in its `index`th eight columns.
  void update(std::size_t fragment, std::size_t index, const std::function<FragmentC(const FragmentC&)>& change);

  /// Puts the sums at their places in a tile. Those that can go 16 x 16 at a time are rounded to `type` for that, and
  /// the others are left to `store_each`.
  using StoreEach = std::function<void(const std::vector<dsl::Ptr>& places, const std::vector<dsl::Value>& values)>;
  void store(const dsl::Kernel& k, const SharedTile& to, dsl::Type type, const StoreEach& store_each) const;

 private:
  std::size_t index_of(std::size_t row, std::size_t column) const;

  dsl::U32 lane_;
  std::vector<dsl::U32> first_rows_;  ///< Empty unless the layout is an MMA's.
  dsl::U32 first_column_;
  std::vector<dsl::U32> rows_, columns_;
  std::vector<dsl::Value> values_;
};

}  // namespace ptxgen::tile
