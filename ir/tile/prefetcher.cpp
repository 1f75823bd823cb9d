#include "ir/tile/prefetcher.hpp"

namespace ptxgen::tile {

using namespace dsl;

Prefetcher::Prefetcher(Kernel& k, bool enabled, int items, Load load) : k_(k), items_(items), load_(std::move(load)) {
  if (!enabled) return;
  for (const U32& word : load_(0)) ahead_.emplace_back(k, word);
}

Words Prefetcher::take(const U32& item) const {
  if (ahead_.empty()) return load_(item);
  Words words;
  for (const Var& word : ahead_) words.emplace_back(word.get());
  return words;
}

void Prefetcher::look_ahead(const U32& item, const Pred& another_round) const {
  if (ahead_.empty() || items_ == 1) return;
  const Pred last = item == items_ - 1;
  k_.when((!last) | another_round, [&] {
    const Words words = load_(select(last, 0, item + 1).at_most(items_ - 1));
    for (std::size_t i = 0; i < words.size(); ++i) ahead_[i].set(words[i]);
  });
}

}  // namespace ptxgen::tile
