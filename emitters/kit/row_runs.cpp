#include "emitters/kit/row_runs.hpp"

#include <algorithm>

#include "emitters/kit/scalars.hpp"

namespace ptxgen::emitters {

using namespace dsl;

void ColumnRun::for_each_part(model::Element element, const Ptr& row, const Visit& visit) const {
  const int together = end_.alignment(kColumns), size = info(element).block_bytes;
  for (int first = 0; first < kColumns; first += together) {
    std::vector<Ptr> places(together);
    for (int i = 0; i < together; ++i) places[i] = row.at(first_, size) + (first + i) * size;
    visit(first, places, first_ + first < end_);
  }
}

std::vector<Value> ColumnRun::load(model::Element element, const Ptr& row) const {
  std::vector<Value> all;
  for_each_part(element, row, [&](int /*first*/, const std::vector<Ptr>& places, const Pred& exists) {
    if (exists.is(0)) return all.resize(all.size() + places.size(), 0.0F);
    std::ranges::copy(load_scalars(element, places, exists), std::back_inserter(all));
  });
  return all;
}

void ColumnRun::store(model::Element element, const Ptr& row, const std::vector<Value>& values) const {
  for_each_part(element, row, [&](int first, const std::vector<Ptr>& places, const Pred& exists) {
    if (exists.is(0)) return;
    store_scalars(element, places, {values.begin() + first, values.begin() + first + std::ssize(places)}, exists);
  });
}

// Read as unsigned, a negative entry is too large.
RowIndex::RowIndex(model::Element element, const Ptr& array, const U32& entry, const U32& count) {
  const int size = info(element).block_bytes;
  const Words words = load_words(array.at(entry, size), size);
  exists = (words[0] < count) & (size == 4 ? Pred{true} : words[1] == 0);
  row = min(words[0], count - 1);
}

Launchable for_each_run(EntryBuilder& k, const model::Expr& rows, const U32& end_row, const model::Expr& columns,
                        const U32& end_column, int width,
                        const std::function<void(const U32& row, const U32& column)>& body) {
  const int block_columns = k.threads() * width;
  const U32 column = k.block().at_most(end_column.facts().max / block_columns) * block_columns + k.thread() * width;
  k.let_next_kernel_start();
  k.wait_for_previous_kernel();
  k.when(column < end_column,
         [&] { k.loop("rows", {k.block(1), end_row, kMostBlocksY}, [&](const U32& row) { body(row, column); }); });
  return k.finish({ceil_div(columns, block_columns), min(rows, kMostBlocksY), 1});
}

}  // namespace ptxgen::emitters
