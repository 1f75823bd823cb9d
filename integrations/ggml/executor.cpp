#include "integrations/ggml/executor.hpp"

#include <algorithm>
#include <cstddef>
#include <xxhash.h>

#include "integrations/ggml/translate/graph.hpp"
#include "integrations/ggml/translate/nodes.hpp"

namespace ptxgen::ggml {
namespace {

/// Enough for a model whose every layer has a part on the CPU, at two sizes of batch.
constexpr std::size_t kMostPrograms = 256;

}  // namespace

// All that a translation looks at.
Executor::Hash Executor::hash_of(const ggml_cgraph& graph) {
  XXH3_state_t state{};
  XXH3_128bits_reset(&state);
  const auto add = [&](Node tensor, int fact) {
    XXH3_128bits_update(&state, tensor, offsetof(ggml_tensor, name));
    XXH3_128bits_update(&state, &fact, sizeof fact);
  };
  for (int index = 0; index < graph.n_nodes; ++index) {
    add(graph.nodes[index], ggml_node_get_use_count(&graph, index));
    for (const Node operand : graph.nodes[index]->src) {
      if (operand) add(operand, is_weight(operand) ? 1 : 0);
    }
  }
  const XXH128_hash_t hash = XXH3_128bits_digest(&state);
  return {hash.high64, hash.low64};
}

Program& Executor::program_for(const ggml_cgraph& graph) {
  auto found = graph.uid == 0 ? known_.end() : std::ranges::find(known_, graph.uid, &Known::uid);
  if (found == known_.end()) {
    const Hash hash = hash_of(graph);
    found = std::ranges::find(known_, hash, &Known::hash);
    if (found == known_.end()) found = known_.insert(found, {hash, 0, {translate(graph), kernels_, stream_}});
    found->uid = graph.uid;
  }
  known_.splice(known_.begin(), known_, found);
  if (known_.size() > kMostPrograms) known_.pop_back();
  return known_.front().program;
}

void Executor::run(const ggml_cgraph& graph) {
  Program& program = program_for(graph);
  if (program.scratch_bytes() > scratch_bytes_) {
    stream_.synchronize();
    scratch_.reset();
    scratch_bytes_ = 0;
    scratch_ = cuda::allocate(program.scratch_bytes());
    scratch_bytes_ = program.scratch_bytes();
  }
  program.run(stream_, cuda::address_of(scratch_.get()));
}

}  // namespace ptxgen::ggml
