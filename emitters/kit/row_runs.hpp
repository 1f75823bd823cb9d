// The frame of a small step that goes over a matrix once.
#pragma once

#include <functional>

#include "emitters/kit/entry.hpp"

namespace ptxgen::emitters {

inline constexpr int kRunThreads = 128;

/// Gives each thread `width` neighbouring columns of a row, and finishes the kernel. Both sizes come as the launch and
/// as the kernel knows them.
inline Launchable for_each_run(EntryBuilder& k, const model::Expr& rows, const dsl::U32& end_row,
                               const model::Expr& columns, const dsl::U32& end_column, int width,
                               const std::function<void(const dsl::U32& row, const dsl::U32& column)>& body) {
  const int block_columns = k.threads() * width;
  const dsl::U32 column =
      k.block().at_most(end_column.facts().max / block_columns) * block_columns + k.thread() * width;
  k.let_next_kernel_start();
  k.wait_for_previous_kernel();
  k.when(column < end_column,
         [&] { k.loop("rows", {k.block(1), end_row, kMostBlocksY}, [&](const dsl::U32& row) { body(row, column); }); });
  return k.finish({ceil_div(columns, block_columns), min(rows, kMostBlocksY), 1});
}

}  // namespace ptxgen::emitters
