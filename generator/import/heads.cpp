#include "generator/import/heads.hpp"

#include <set>

#include <fmt/format.h>

namespace ptxgen::generator {
namespace {

using Of = HeadRun::Of;
using SizeSet = std::set<std::int64_t>;

/// Empty if the config has neither a head's size nor a hidden size to share out.
SizeSet head_sizes(const Layer& layer) {
  const Tower& tower = *layer.tower;
  SizeSet sizes = tower.head_sizes.in(layer.number());
  sizes.merge(tower.unrotated_sizes.in());
  if (tower.states_head_size) return sizes;
  for (const std::int64_t hidden : tower.hidden_sizes.in()) {
    for (const std::int64_t heads : tower.heads.in(layer.number())) {
      if (hidden % heads == 0) sizes.insert(hidden / heads);
    }
  }
  return sizes;
}

/// A projection may give each head two things: a query and its gate, or in latent attention an unrotated part and
/// either a rotated one or a value.
SizeSet sizes_per_query(const Layer& layer, const SizeSet& plain) {
  if (weighs_heads(layer.name())) return {1};
  SizeSet sizes = plain;
  for (const std::int64_t size : plain) {
    sizes.insert(2 * size);
    for (const std::int64_t unrotated : layer.tower->unrotated_sizes.in()) sizes.insert(unrotated + size);
  }
  return sizes;
}

std::vector<HeadLayout> single_runs(Of of, const SizeSet& counts, const SizeSet& sizes, std::int64_t total) {
  std::vector<HeadLayout> layouts;
  for (const std::int64_t heads : counts) {
    if (total % heads == 0 && (sizes.empty() || sizes.contains(total / heads))) {
      layouts.push_back({{of, heads, total / heads}});
    }
  }
  return layouts;
}

/// Queries and keys have one size, and values may have another.
void add_fused_runs(std::int64_t heads, std::int64_t key_heads, SizeSet sizes, std::int64_t total,
                    std::vector<HeadLayout>& layouts) {
  if (sizes.empty()) sizes = {total / (heads + 2 * key_heads)};
  for (const std::int64_t size : sizes) {
    const std::int64_t values = total - (heads + key_heads) * size;
    if (values % key_heads != 0 || !sizes.contains(values / key_heads)) continue;
    layouts.push_back({{Of::Queries, heads, size},
                       {Of::KeysOrValues, key_heads, size},
                       {Of::KeysOrValues, key_heads, values / key_heads}});
  }
}

}  // namespace

std::vector<HeadLayout> head_layouts(const Layer& layer, std::int64_t size) {
  if (layer.stack == Layer::Stack::Groups) return {{{Of::Groups, size, 1}}};
  const Tower& tower = *layer.tower;
  if (const SizeSet groups = tower.output_groups.in(layer.number()); !groups.empty() && follows_groups(layer.name())) {
    return single_runs(Of::Groups, groups, {}, size);
  }
  const SizeSet heads = tower.heads.in(layer.number()), key_heads = tower.key_heads.in(layer.number());
  const SizeSet sizes = head_sizes(layer);
  if (layer.role == Role::PerHead) return single_runs(Of::Queries, heads, sizes_per_query(layer, sizes), size);
  if (layer.role == Role::AttentionOutput) return single_runs(Of::Queries, heads, sizes, size);
  if (layer.role == Role::KeyValue) {
    return single_runs(Of::KeysOrValues, key_heads.empty() ? heads : key_heads, sizes, size);
  }
  std::vector<HeadLayout> layouts;
  for (const std::int64_t queries : heads) {
    for (const std::int64_t keys : key_heads.empty() ? SizeSet{queries} : key_heads) {
      add_fused_runs(queries, keys, sizes, size, layouts);
    }
  }
  return layouts;
}

HeadShare share_of(const HeadLayout& layout, std::int64_t ranks, std::int64_t block) {
  HeadShare share;
  for (const auto& [of, heads, size] : layout) {
    const bool is_copied = of == Of::KeysOrValues && ranks % heads == 0;
    if (heads % ranks != 0 && !is_copied) {
      const char* const things = of == Of::Queries  ? "attention heads"
                                 : of == Of::Groups ? "groups of heads"
                                                    : "heads of keys and values";
      return {.obstacle = fmt::format("the model has {} {}", heads, things)};
    }
    const std::int64_t own = is_copied ? size : heads / ranks * size;
    const bool is_uncut = layout.size() == 1 && heads == 1;
    if (own % block != 0 && !is_uncut) {
      return {.obstacle = fmt::format("a rank's heads take {}, which is no multiple of its blocks of {}", own, block)};
    }
    share.size += own;
  }
  return share;
}

}  // namespace ptxgen::generator
