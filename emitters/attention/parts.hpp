// Softmax parts in memory: in a block's, where its warps have shared out the keys, and in the workspace, where blocks
// have.
#pragma once

#include "emitters/attention/softmax.hpp"
#include "ptxgen/dsl/convert.hpp"
#include "ptxgen/dsl/memory.hpp"

namespace ptxgen::emitters {

/// Each has a head's values as f32s, and then its largest score and its sum.
class StoredParts {
 public:
  /// A thread merges so many neighbouring columns.
  static constexpr int kColumns = 4;

  /// The padding also spreads a lane's rows over the banks.
  static constexpr int bytes_each(int head_dim) { return 4 * head_dim + 32; }

  StoredParts(const dsl::Ptr& first, int head_dim) : first_(first), head_dim_(head_dim) {}

  /// The part's values lie in runs of `together`, from each of `first_columns` on. One of the threads that share the
  /// part `leads`.
  void store(const dsl::U32& index, const SoftmaxPart& part, const std::vector<dsl::U32>& first_columns,
             const dsl::Pred& leads) const {
    const std::size_t together = part.values.size() / first_columns.size();
    for (std::size_t run = 0; run < first_columns.size(); ++run) {
      dsl::Words words(together);
      for (std::size_t i = 0; i < together; ++i) words[i] = bits_of(part.values[run * together + i]);
      store_words(at(index).at(first_columns[run], 4), words);
    }
    store_words(at(index) + 4 * head_dim_, {bits_of(part.largest), bits_of(part.sum)}, leads);
  }

  /// Some columns of `count` parts that follow each other.
  std::vector<SoftmaxPart> load(const dsl::U32& first_index, int count, const dsl::U32& first_column) const {
    std::vector<SoftmaxPart> parts;
    for (int i = 0; i < count; ++i) {
      const dsl::Ptr own = at(first_index) + i * bytes_each(head_dim_);
      const dsl::Words totals = load_words(own + 4 * head_dim_, 8);
      SoftmaxPart& part = parts.emplace_back(SoftmaxPart{float_of(totals[0]), float_of(totals[1])});
      for (const dsl::U32& word : load_words(own.at(first_column, 4), 4 * kColumns))
        part.values.emplace_back(float_of(word));
    }
    return parts;
  }

  static std::vector<dsl::U32> columns_from(const dsl::U32& first) { return {first, first + 1, first + 2, first + 3}; }

 private:
  dsl::Ptr at(const dsl::U32& index) const { return first_.at(index, bytes_each(head_dim_)); }

  dsl::Ptr first_;
  int head_dim_;
};

}  // namespace ptxgen::emitters
