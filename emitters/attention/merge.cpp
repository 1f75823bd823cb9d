// The second step of attention whose keys are split over blocks: it merges their parts of each softmax.
#include <algorithm>

#include "emitters/attention/kernels.hpp"
#include "emitters/attention/parts.hpp"

namespace ptxgen::emitters {

using namespace dsl;

// A block has one query.
Launchable emit_merge(const Job& job, const std::string& name, const AttentionProblem& problem,
                      const AttentionTiles& tiles) {
  const int runs = problem.q.head_dim / StoredParts::kColumns;
  EntryBuilder k{job.interface, name, job.target(), std::max(runs, kWarpSize)};
  const AttentionOperands operands{k, problem};
  const StoredParts parts{k.workspace(), problem.q.head_dim};
  const Query at{operands.token(k.block() / problem.q.heads), k.block() % problem.q.heads};
  const U32 column = k.thread() % runs * StoredParts::kColumns;
  k.set_blocks_per_sm(1);  // or ptxas saves registers by loading a few parts at a time
  k.let_next_kernel_start();
  k.wait_for_previous_kernel();
  const std::vector<SoftmaxPart> all = parts.load(tiles.first_part(problem, at), tiles.splits, column);
  operands.store(at, merge(all), StoredParts::columns_from(column), k.thread() < runs);
  return k.finish({expression("m", problem.q.m) * problem.q.heads, 1, expression("sequences", problem.sequences)});
}

}  // namespace ptxgen::emitters
