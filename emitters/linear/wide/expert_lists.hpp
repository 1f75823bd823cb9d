// Routing for the wide skeleton. Two small steps group the rows of y by expert, and cut each expert's list into tiles.
// Ids out of range make one more list, after the last expert's.
//
//     order   | expert 0      | 1 | expert 2              | bad |      rows of y
//     tiles   | 0     | 0     | 1 | 2     | 2     | 2     | bad |      each holds its whole list's `ExpertList`
#pragma once

#include "emitters/linear/operands.hpp"

namespace ptxgen::emitters {

struct ExpertList {
  dsl::U32 expert;
  dsl::U32 first_tile;
  dsl::U32 first, rows;  ///< Its part of the order.
};

/// Where they lie in the workspace.
class ExpertLists {
 public:
  /// They begin `offset` bytes in, a multiple of 16.
  ExpertLists(const LinearProblem& problem, int tile_rows, const model::Expr& most_tiles, const model::Expr& offset);

  const model::Expr& end() const { return end_; }

  std::vector<Launchable> emit(const model::Kernel& interface, const std::string& name,
                               const ptx::Target& target) const;

  /// What a later kernel sees of them.
  class View {
   public:
    View(EntryBuilder& k, const ExpertLists& lists);

    dsl::U32 tiles() const;
    ExpertList list_of(const dsl::U32& tile) const;
    dsl::U32 y_row(const dsl::U32& place) const;

   private:
    dsl::Ptr table_, order_;
  };

 private:
  Launchable emit_order(EntryBuilder& k) const;
  Launchable emit_table(EntryBuilder& k) const;

  const LinearProblem& problem_;
  int tile_rows_;
  model::Argument table_, extents_, order_;
  model::Expr end_;
};

}  // namespace ptxgen::emitters
