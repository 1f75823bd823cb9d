// What kernels share that go over the rows of a matrix, a few columns to a thread.
#pragma once

#include <functional>
#include <vector>

#include "emitters/kit/entry.hpp"

namespace ptxgen::emitters {

/// A thread's neighbouring columns of a row of plain numbers. Those from `end` on read as zeros, and are not written.
class ColumnRun {
 public:
  static constexpr int kColumns = 8;

  /// `first` is a multiple of `kColumns`.
  ColumnRun(const dsl::U32& first, const dsl::U32& end) : first_(first), end_(end) {}

  std::vector<dsl::Value> load(model::Element element, const dsl::Ptr& row) const;
  void store(model::Element element, const dsl::Ptr& row, const std::vector<dsl::Value>& values) const;

 private:
  /// The columns of a part all exist, or none does.
  using Visit = std::function<void(int first, const std::vector<dsl::Ptr>& places, const dsl::Pred& exists)>;
  void for_each_part(model::Element element, const dsl::Ptr& row, const Visit& visit) const;

  dsl::U32 first_, end_;
};

/// An entry of an array of `i32` or `i64` that names one of `count` rows, or else none.
struct RowIndex {
  RowIndex(model::Element element, const dsl::Ptr& array, const dsl::U32& entry, const dsl::U32& count);

  dsl::Pred exists;
  dsl::U32 row;  ///< Below `count` in any case.
};

inline constexpr int kRunThreads = 128;

/// Gives each thread `width` neighbouring columns of a row, and finishes the kernel. Both sizes come as the launch and
/// as the kernel knows them.
Launchable for_each_run(EntryBuilder& k, const model::Expr& rows, const dsl::U32& end_row, const model::Expr& columns,
                        const dsl::U32& end_column, int width,
                        const std::function<void(const dsl::U32& row, const dsl::U32& column)>& body);

}  // namespace ptxgen::emitters
