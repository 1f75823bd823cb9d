#include "emitters/linear/wide/expert_lists.hpp"

#include <algorithm>
#include <bit>

#include "ptxgen/tile/reduce.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;
using model::Argument;
using model::Expr;

/// The table begins with the number of its tiles, in an entry of its own.
constexpr int kEntryBytes = 16;

/// A list's first place and its length.
constexpr int kExtentBytes = 8;

constexpr int kIdsAtOnce = 4;
constexpr int kScratchBytes = 4 * kWarpSize;

int threads_for(std::int64_t items) {
  return static_cast<int>(std::bit_ceil(std::clamp<std::uint64_t>(items, kWarpSize, 1024)));
}

}  // namespace

ExpertLists::ExpertLists(const LinearProblem& problem, int tile_rows, const Expr& most_tiles, const Expr& offset)
    : problem_(problem), tile_rows_(tile_rows), end_(offset) {
  const auto allocate = [&](const Expr& bytes) {
    Argument place = in_workspace(end_);
    end_ = end_ + bytes;
    return place;
  };
  table_ = allocate((most_tiles + 1) * kEntryBytes);
  extents_ = allocate((problem.matrices() + 1) * kExtentBytes);
  order_ = allocate(expression("m", problem.m) * (problem.slots() * 4));
}

std::vector<Launchable> ExpertLists::emit(const model::Kernel& interface, const std::string& name,
                                          const ptx::Target& target) const {
  EntryBuilder order{interface, name + "_order", target, threads_for(problem_.m.max * problem_.slots() / kIdsAtOnce)};
  EntryBuilder table{interface, name + "_tiles", target, threads_for(problem_.matrices())};
  std::vector<Launchable> steps;
  steps.push_back(emit_order(order));
  steps.push_back(emit_table(table));
  return steps;
}

// A block for each list reads all the ids twice, so nothing is atomic and the workspace needs no clearing.
Launchable ExpertLists::emit_order(EntryBuilder& k) const {
  const LinearOperands operands{k, problem_};
  const Ptr extents = k.pointer("extents", extents_, kExtentBytes), order = k.pointer("order", order_, 4);
  const U32 list = k.block().at_most(problem_.matrices());
  const auto for_own_rows = [&](const std::function<void(const U32& row, const U32& its_list)>& body) {
    k.loop("ids", {k.thread(), operands.y_rows(), kIdsAtOnce * k.threads()}, [&](const U32& first) {
      Words lists;
      for (int i = 0; i < kIdsAtOnce; ++i) {
        const U32 row = first + i * k.threads();
        const Pred exists = row < operands.y_rows();
        lists.emplace_back(select(exists, min(operands.id(row, exists), problem_.matrices()), -1));
      }
      for (int i = 0; i < kIdsAtOnce; ++i) body(first + i * k.threads(), lists[i]);
    });
  };
  const auto count = [](const Var& counter, const Pred& counts) { counter.set(counter.get() + select(counts, 1, 0)); };

  k.wait_for_previous_kernel();
  k.let_next_kernel_start();
  k.phase("Count the rows of earlier lists, and of this one");
  const Var earlier{k, 0}, own{k, 0};
  for_own_rows([&](const U32&, const U32& its_list) {
    count(earlier, its_list < list);
    count(own, its_list == list);
  });
  const U32 first = tile::prefix_sum(k, earlier.get(), k.shared_memory()).total;
  const tile::PrefixSum rows = tile::prefix_sum(k, own.get(), k.shared_memory() + kScratchBytes);
  store_words(extents.at(list, kExtentBytes), {first, rows.total}, k.thread() == 0);

  k.phase("Write the list");
  const Var place{k, first + rows.before};
  k.when(own.get() != 0, [&] {
    for_own_rows([&](const U32& row, const U32& its_list) {
      store(order.at(place.get(), 4), row, 4, its_list == list);
      count(place, its_list == list);
    });
  });
  return k.finish({problem_.matrices() + 1, min(expression("m", problem_.m), 1), 1}, 2 * kScratchBytes);
}

Launchable ExpertLists::emit_table(EntryBuilder& k) const {
  const Ptr extents = k.pointer("extents", extents_, kExtentBytes), table = k.pointer("tiles", table_, kEntryBytes);
  const Var tile{k, 0};
  const auto for_own_lists = [&](const std::function<void(const ExpertList&, const U32& end_tile)>& body) {
    k.loop("lists", {k.thread(), problem_.matrices() + 1, k.threads()}, [&](const U32& expert) {
      const Words extent = load_words(extents.at(expert, kExtentBytes), kExtentBytes);
      const U32 first_tile = tile.get(), end_tile = first_tile + ceil_div(extent[1].at_most(1 << 30), tile_rows_);
      body({expert, first_tile, extent[0], extent[1]}, end_tile);
      tile.set(end_tile);
    });
  };

  k.wait_for_previous_kernel();
  k.let_next_kernel_start();
  k.phase("Count the tiles");
  for_own_lists([](const ExpertList&, const U32&) {});
  const tile::PrefixSum tiles = tile::prefix_sum(k, tile.get(), k.shared_memory());
  store(table, tiles.total, 4, k.thread() == 0);

  k.phase("Write them");
  tile.set(tiles.before);
  for_own_lists([&](const ExpertList& list, const U32& end_tile) {
    k.loop("tiles", {list.first_tile, end_tile}, [&](const U32& index) {
      store_words(table.at(index, kEntryBytes) + kEntryBytes, {list.expert, list.first_tile, list.first, list.rows});
    });
  });
  return k.finish({1, min(expression("m", problem_.m), 1), 1}, kScratchBytes);
}

ExpertLists::View::View(EntryBuilder& k, const ExpertLists& lists)
    : table_(k.pointer("tiles", lists.table_, kEntryBytes)), order_(k.pointer("order", lists.order_, 4)) {}

U32 ExpertLists::View::tiles() const { return shuffle_from(load(table_, 4), 0); }

// The shuffles tell ptxas that the whole warp agrees.
ExpertList ExpertLists::View::list_of(const U32& tile) const {
  const Words entry = load_words(table_.at(tile, kEntryBytes) + kEntryBytes, kEntryBytes);
  return {shuffle_from(entry[0], 0), shuffle_from(entry[1], 0), entry[2], shuffle_from(entry[3], 0)};
}

U32 ExpertLists::View::y_row(const U32& place) const { return load(order_.at(place, 4), 4); }

}  // namespace ptxgen::emitters
