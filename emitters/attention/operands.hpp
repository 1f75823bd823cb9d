#pragma once

#include "emitters/attention/heads.hpp"
#include "emitters/attention/softmax.hpp"

namespace ptxgen::emitters {

struct Query {
  dsl::U32 token, head;
};

/// The keys from `begin` up to `end`.
struct KeyRange {
  dsl::U32 begin, end;

  dsl::Pred has(const dsl::U32& key) const { return key - begin < end - begin; }
};

/// Attention's parameters inside a kernel, and all of its arithmetic that does not depend on how keys are dealt out.
class AttentionOperands {
 public:
  AttentionOperands(EntryBuilder& builder, const AttentionProblem& problem);

  /// Tokens count over all sequences, and rows of the cache within the block's.
  dsl::U32 token(const dsl::U32& in_sequence) const { return sequence * m + in_sequence; }

  dsl::Ptr query(const Query& at) const { return HeadLayout::of_input(problem_.q).at(q_, at.token, at.head); }
  dsl::Ptr key(const dsl::U32& row, const dsl::U32& head) const { return cache_.at(k_, row, head); }
  dsl::Ptr value(const dsl::U32& row, const dsl::U32& head) const { return cache_.at(v_, row, head); }

  /// What a causal mask lets the token see; without one, all keys.
  KeyRange keys_of(const dsl::U32& token) const;
  /// The same by a position that may be out of date, so it can be asked before the previous kernel has finished.
  KeyRange likely_keys_of(const dsl::U32& token) const;

  /// An additive mask's entries for some keys of a token, or else zeros. Where the keys are past n, they may be
  /// anything.
  std::vector<dsl::Value> mask(const dsl::U32& token, const dsl::U32& first_key, int keys) const;

  /// From the product of a query and a key in that `unit`, which may be anything if the mask hides the key.
  dsl::F32 score(const dsl::F32& product, const dsl::F32& unit, const dsl::F32& mask) const;

  /// The part must have all keys. `columns` has one for each of its values.
  void store(const Query& at, const SoftmaxPart& part, const std::vector<dsl::U32>& columns,
             const dsl::Pred& guard) const;

  dsl::U32 m, n;
  dsl::U32 sequence;  ///< The block's, which is the last axis of every grid.

 private:
  KeyRange keys_up_to(const dsl::U32& position) const;

  const AttentionProblem& problem_;
  HeadLayout cache_;
  dsl::Ptr q_, k_, v_, positions_, mask_, sinks_, y_;
};

}  // namespace ptxgen::emitters
