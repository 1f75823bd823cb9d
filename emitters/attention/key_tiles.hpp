// The tiles of keys that one block goes through: its share of a range, less those that a mask hides wholly.
#pragma once

#include <functional>

#include "emitters/attention/kernels.hpp"

namespace ptxgen::emitters {

struct KeyTiles {
  dsl::Kernel& k;
  const AttentionProblem& problem;
  const AttentionTiles& tiles;
  const AttentionOperands& operands;
  dsl::Ptr workspace;
  dsl::U32 row_tile;

  /// The index of the block's first tile.
  dsl::U32 first(const KeyRange& range) const;

  /// `body` gets the first key of each tile.
  void for_each(const KeyRange& range, const std::function<void(const dsl::U32&)>& body) const;

  /// The same tiles by their indices, in stretches of which none is skipped.
  void for_each_stretch(const KeyRange& range,
                        const std::function<void(const dsl::U32& begin, const dsl::U32& count)>& body) const;

  /// `body` gets a bit for each of 32 tiles from `begin` on, which is set if any row sees it.
  void for_each_mask_word(const dsl::U32& end,
                          const std::function<void(const dsl::U32& begin, const dsl::U32& seen)>& body) const;
};

}  // namespace ptxgen::emitters
