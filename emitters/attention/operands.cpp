#include "emitters/attention/operands.hpp"

#include <numbers>

#include "emitters/kit/scalars.hpp"
#include "ptxgen/dsl/convert.hpp"

namespace ptxgen::emitters {

using namespace dsl;
using Mask = AttentionProblem::Mask;

constexpr float kLog2E = std::numbers::log2e_v<float>;

AttentionOperands::AttentionOperands(EntryBuilder& builder, const AttentionProblem& problem)
    : problem_(problem), cache_(HeadLayout::of(problem.cache, problem.q.head_dim)) {
  q_ = builder.operand("q");
  k_ = builder.operand("k_cache");
  v_ = builder.operand("v_cache");
  if (problem.mask == Mask::Causal) positions_ = builder.operand("positions");
  if (problem.mask == Mask::Additive) mask_ = builder.operand("mask");
  if (problem.sinks) sinks_ = builder.operand("sinks");
  y_ = builder.operand("y");
  m = builder.extent("m", problem.q.m);
  n = builder.extent("n", problem.cache.n);
  sequence = problem.sequences.max == 1 ? U32{0} : U32{builder.block(2).at_most(problem.sequences.max - 1)};
  for (Ptr* const cache : {&k_, &v_})
    *cache =
        cache->at(sequence, U64{bytes_of(problem.cache.element, problem.cache.row_stride * problem.sequence_rows)});
}

KeyRange AttentionOperands::keys_of(const U32& token) const {
  return problem_.mask == Mask::Causal ? keys_up_to(load(positions_.at(token, 4), 4)) : KeyRange{0, n};
}

KeyRange AttentionOperands::likely_keys_of(const U32& token) const {
  return problem_.mask == Mask::Causal ? keys_up_to(peek(positions_.at(token, 4))) : KeyRange{0, n};
}

KeyRange AttentionOperands::keys_up_to(const U32& position) const {
  const U32 after = select(position < 1U << 31, position + 1, 0);
  const U32 end = min(after, n);
  return {problem_.window ? min(saturating_sub(after, *problem_.window), end) : U32{0}, end};
}

std::vector<Value> AttentionOperands::mask(const U32& token, const U32& first_key, int keys) const {
  if (problem_.mask != Mask::Additive) return std::vector<Value>(keys, 0.0F);
  const Ptr row = mask_.at(token, mul_wide(n, U32{2}));
  const bool all_or_none = (n % keys).is(0);
  std::vector<Ptr> places(keys);
  for (int i = 0; i < keys; ++i)
    places[i] =
        all_or_none ? row.at(select(first_key < n, first_key, 0), 2) + 2 * i : row.at(min(first_key + i, n - 1), 2);
  return load_scalars(model::Element::F16, places, true);
}

F32 AttentionOperands::score(const F32& product, const F32& unit, const F32& mask) const {
  const auto cap = problem_.soft_cap;
  const F32 scaled = cap ? hyperbolic_tangent(product * (unit * (problem_.scale / *cap))) * (*cap * kLog2E)
                         : product * (unit * (problem_.scale * kLog2E));
  if (problem_.mask != Mask::Additive) return scaled;
  return select(mask != kUnseen, fma(mask, kLog2E, scaled), kUnseen);
}

void AttentionOperands::store(const Query& at, const SoftmaxPart& part, const std::vector<U32>& columns,
                              const Pred& guard) const {
  std::optional<F32> sink;
  if (problem_.sinks) sink = load_f32(sinks_.at(at.head, 4)) * kLog2E;
  const Ptr row = HeadLayout::of_output(problem_.q).at(y_, at.token, at.head);
  std::vector<Ptr> places(columns.size());
  for (std::size_t i = 0; i < columns.size(); ++i) places[i] = row.at(columns[i], info(problem_.q.output).block_bytes);
  store_scalars(problem_.q.output, places, part.mean(sink), guard);
}

}  // namespace ptxgen::emitters
