#include "emitters/attention/kernels.hpp"
#include "emitters/kit/scalars.hpp"
#include "ir/tile/running_sums.hpp"
#include "ptxgen/tile/reduce.hpp"

namespace ptxgen::emitters {

using namespace dsl;

Launchable emit_plain_attention(const Job& job, const std::string& name, const AttentionProblem& problem) {
  EntryBuilder k{job.interface, name, job.target(), kWarpSize};
  const AttentionOperands operands{k, problem};
  const Query at{operands.token(k.block() / problem.q.heads), k.block() % problem.q.heads};
  std::vector<U32> columns(problem.q.head_dim / kWarpSize);
  for (std::size_t i = 0; i < columns.size(); ++i) columns[i] = k.lane() * columns.size() + i;
  const auto load_own = [&](model::Element element, const Ptr& head) {
    std::vector<Ptr> places(columns.size());
    for (std::size_t i = 0; i < columns.size(); ++i) places[i] = head.at(columns[i], info(element).block_bytes);
    return load_scalars(element, places, true);
  };
  k.let_next_kernel_start();
  k.wait_for_previous_kernel();

  const std::vector<Value> query = load_own(problem.q.input, operands.query(at));
  const KeyRange keys = operands.keys_of(at.token);
  const Var largest{k, SoftmaxPart::kNoScore}, sum{k, 0.0F};
  const tile::RunningSums<Value> values(k, columns.size());
  k.loop("keys", {keys.begin, keys.end}, [&](const U32& key) {
    const U32 head = at.head / problem.group();
    const std::vector<Value> own = load_own(problem.cache.element, operands.key(key, head));
    Value product = query[0] * own[0];
    for (std::size_t i = 1; i < own.size(); ++i) product = fma(query[i], own[i], product);
    const F32 score =
        operands.score(tile::reduce_lanes(product, kWarpSize, tile::sum), 1.0F, operands.mask(at.token, key, 1)[0]);
    const SoftmaxPart both = merge({{largest.get(), sum.get(), values.get()},
                                    {score, 1.0F, load_own(problem.cache.element, operands.value(key, head))}});
    largest.set(both.largest);
    sum.set(both.sum);
    values.set(both.values);
  });
  operands.store(at, {largest.get(), sum.get(), values.get()}, columns, true);
  return k.finish({expression("m", problem.q.m) * problem.q.heads, 1, expression("sequences", problem.sequences)});
}

}  // namespace ptxgen::emitters
