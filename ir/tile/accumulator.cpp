#include "ir/tile/accumulator.hpp"

#include <algorithm>

#include "ptxgen/dsl/convert.hpp"

namespace ptxgen::tile {

using namespace dsl;

Accumulator::Accumulator(const U32& lane, std::vector<U32> first_rows, const U32& first_column, int width)
    : lane_(lane), first_rows_(std::move(first_rows)), first_column_(first_column) {
  const MmaLane own{lane};
  for (const U32& first : first_rows_) rows_.insert(rows_.end(), {first + own.quad, first + own.quad + 8});
  for (int first = 0; first < width; first += kMmaColumns) {
    for (const int side : {0, 1}) columns_.emplace_back(first_column + own.column(side) + first);
  }
  values_.resize(rows_.size() * columns_.size(), 0.0F);
}

Accumulator::Accumulator(std::vector<U32> rows, std::vector<U32> columns)
    : rows_(std::move(rows)), columns_(std::move(columns)), values_(rows_.size() * columns_.size(), 0.0F) {}

std::size_t Accumulator::index_of(std::size_t row, std::size_t column) const {
  if (first_rows_.empty()) return row * columns_.size() + column;
  return row / 2 * 2 * columns_.size() + column / 2 * 4 + row % 2 * 2 + column % 2;
}

Accumulator Accumulator::with(std::vector<Value> values) const {
  Accumulator changed = *this;
  changed.values_ = std::move(values);
  return changed;
}

void Accumulator::for_each(const std::function<void(const Sum&)>& visit) const {
  for (std::size_t column = 0; column < columns_.size(); ++column) {
    for (std::size_t row = 0; row < rows_.size(); ++row)
      visit({row, column, rows_[row], columns_[column], (*this)(row, column)});
  }
}

Accumulator Accumulator::map(const std::function<Value(const Sum&)>& change) const {
  Accumulator changed = *this;
  for_each([&](const Sum& sum) { changed(sum.own_row, sum.own_column) = change(sum); });
  return changed;
}

void Accumulator::update(std::size_t fragment, std::size_t index,
                         const std::function<FragmentC(const FragmentC&)>& change) {
  Value* const sums = &(*this)(2 * fragment, 2 * index);
  std::ranges::copy(change({sums[0], sums[1], sums[2], sums[3]}), sums);
}

void Accumulator::store(const Kernel& k, const SharedTile& to, Type type, const StoreEach& store_each) const {
  const bool in_squares = !first_rows_.empty() && to.element_bytes == 2 && k.has({ptx::Op::StoreMatrices});
  const std::size_t squared = in_squares ? columns_.size() / 4 * 4 : 0;
  for (std::size_t fragment = 0; fragment < first_rows_.size(); ++fragment) {
    for (std::size_t column = 0; column < squared; column += 4) {
      const Value* const sums = &(*this)(2 * fragment, column);
      const auto pair = [&](int i) { return floats_to_pair(sums[2 * i], sums[2 * i + 1], type); };
      store_matrices(to.square(first_rows_[fragment], first_column_ + column * kQuadSize, lane_),
                     {pair(0), pair(1), pair(2), pair(3)}, to.transposed);
    }
  }
  std::vector<Ptr> places;
  std::vector<Value> values;
  for (std::size_t row = 0; row < rows_.size(); ++row) {
    for (std::size_t column = squared; column < columns_.size(); ++column) {
      places.push_back(to.at(rows_[row], columns_[column]));
      values.push_back((*this)(row, column));
    }
  }
  store_each(places, values);
}

}  // namespace ptxgen::tile
