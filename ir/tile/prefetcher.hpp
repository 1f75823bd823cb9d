#pragma once

#include <functional>
#include <vector>

#include "ptxgen/dsl/kernel.hpp"

namespace ptxgen::tile {

/// A pipeline through registers, for a loop that goes round items 0 to `items` - 1, perhaps several times. If it is
/// enabled, an item is loaded while the one before it is in use; otherwise when it is taken.
class Prefetcher {
 public:
  using Load = std::function<dsl::Words(const dsl::U32& item)>;

  Prefetcher(dsl::Kernel& k, bool enabled, int items, Load load);

  dsl::Words take(const dsl::U32& item) const;

  /// Starts to load the item after `item`. Call it once that one's words are no longer needed, so that both can use the
  /// same registers.
  void look_ahead(const dsl::U32& item, const dsl::Pred& another_round) const;

 private:
  dsl::Kernel& k_;
  int items_;
  Load load_;
  std::vector<dsl::Var> ahead_;
};

}  // namespace ptxgen::tile
