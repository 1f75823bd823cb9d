#include <algorithm>

#include "emitters/attention/key_tiles.hpp"
#include "emitters/attention/parts.hpp"
#include "emitters/attention/products.hpp"
#include "emitters/kit/row_runs.hpp"
#include "emitters/kit/scalars.hpp"
#include "ptxgen/dsl/convert.hpp"
#include "ptxgen/tile/pipeline.hpp"
#include "ptxgen/tile/reduce.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;
using model::Expr;
using tile::Accumulator;

constexpr int kProducers = 4, kMostStages = 4, kMostPipelineStages = 3, kConsumersBarrier = 1, kProducerRegisters = 56;
/// With few queries, which wait for memory alone. With more, the last tiles would land together and then queue for the
/// MMAs.
constexpr int kBytesInFlight = 64 << 10;
using tile::kPieceBytes;

class TiledAttention {
 public:
  TiledAttention(const Job& job, const std::string& name, const AttentionProblem& problem, const AttentionTiles& tiles)
      : problem_(problem),
        tiles_(tiles),
        card_(job.card),
        head_dim_(problem.q.head_dim),
        consumers_(tiles.row_warps * tiles.key_warps),
        type_(half_type(problem.cache.element)),
        queries_{tiles.rows(), 2 * head_dim_, tile::kSwizzleBytes},
        keys_{tiles.keys, 2 * head_dim_, tile::kSwizzleBytes},
        k_(job.interface, name, job.target(), (consumers_ + (tiles.pipelined ? 0 : kProducers)) * kWarpSize),
        operands_(k_, problem) {
    if (tiles.splits > 1 || tiles.skips) workspace_ = k_.workspace();
    head_ = k_.block() % problem.cache.heads;
    // Later tokens see more keys, so they go first.
    row_tile_ = ceil_div(rows_in_all(), tiles.rows()) - 1 - k_.block() / problem.cache.heads;
  }

  Launchable emit() {
    k_.set_blocks_per_sm(tiles_.residents);
    const int stages_bytes = tiles_.pipelined ? run_pipeline() : run_ring();
    const Expr blocks = tiles_.row_tiles(problem_, expression("m", problem_.q.m)) * problem_.cache.heads;
    return k_.finish({blocks, tiles_.splits, expression("sequences", problem_.sequences)},
                     ring_offset() + stages_bytes);
  }

 private:
  /// Gives the first key of each of the block's tiles, and its stage.
  using TileBody = std::function<void(const U32& first_key, const std::function<Ptr()>& take_stage)>;
  using TileLoop = std::function<void(const KeyRange&, int pauses, const TileBody&)>;

  // These two give the shared memory that they take.
  int run_ring() {
    tile::RingShape shape{.stages = kMostStages,
                          .stage_bytes = 2 * keys_.bytes(),
                          .producers = kProducers,
                          .consumers = consumers_,
                          .lane_copies = true};
    while (ring_offset() + shape.bytes() > k_.target().shared_bytes) --shape.stages;
    if (tiles_.key_warps > 1) shape.in_flight = kBytesInFlight / shape.stage_bytes;
    shape.in_flight = std::min(shape.in_flight, shape.stages);
    const tile::Ring ring{k_, shape, stages()};
    k_.block_barrier();
    if (tiles_.key_warps > 1 && k_.target().has(ptx::Feature::DependentLaunch)) prefetch_first_tile();
    k_.wait_for_previous_kernel();
    k_.let_next_kernel_start();
    const TileLoop drain = [&](const KeyRange& range, int /*pauses*/, const TileBody& body) {
      key_tiles().for_each(range, [&](const U32& first_key) {
        tile::Ring::Held held;
        body(first_key, [&] { return (held = ring.take()).memory; });
        ring.free(held);
      });
    };
    const auto pause = [&] { k_.warp_barrier(); };  // or ptxas loads so far ahead that it spills
    k_.warp_roles({{consumers_, [&](const U32& warp) { consume(warp, drain, pause); }},
                   {kProducers, [&](const U32& warp) { produce(ring, warp); }}});
    return shape.bytes();
  }

  int run_pipeline() {
    const int stage_bytes = 2 * keys_.bytes();
    const int count =
        std::min((card_.shared_bytes(tiles_.residents) - ring_offset()) / stage_bytes, kMostPipelineStages);
    k_.wait_for_previous_kernel();
    k_.let_next_kernel_start();
    std::optional<tile::Pipeline> pipeline;
    const TileLoop run = [&](const KeyRange& range, int pauses, const TileBody& body) {
      key_tiles().for_each_stretch(range, [&](const U32& first_tile, const U32& tiles) {
        const auto key_of = [&](const U32& step) { return U32{(first_tile + step * tiles_.splits) * tiles_.keys}; };
        const auto copies = [&](const Ptr& stage, const U32& step, int /*turn*/) {
          return tile_copies(stage, range, key_of(step), k_.thread(), k_.threads());
        };
        pipeline.emplace(k_, std::vector<tile::Feed>{{stages(), count, stage_bytes, true, copies}});
        pipeline->run({0, tiles},
                      [&](const U32& step) { body(key_of(step), [&] { return pipeline->next_turn(pauses)[0]; }); });
      });
    };
    consume(k_.warp(), run, [&] { pipeline.value().copy_some(); });
    return count * stage_bytes;
  }

  tile::SharedTile query_tile() { return {k_.shared_memory(tile::kSwizzlePeriod), queries_}; }
  /// An f16 lacks the range of other queries, so each is kept in a unit of its own.
  bool has_units() const { return type_ == Type::F16 && problem_.q.input != problem_.cache.element; }
  Ptr unit_of(const U32& row) { return (k_.shared_memory() + queries_.bytes()).at(row, 4); }
  int ring_offset() const { return queries_.bytes() + (has_units() ? tile::kSwizzlePeriod : 0); }
  Ptr stages() { return k_.shared_memory(tile::kSwizzlePeriod) + ring_offset(); }
  U32 rows_in_all() const { return operands_.m * problem_.group(); }
  Pred has_row(const U32& row) const { return row_tile_ * tiles_.rows() + row < rows_in_all(); }

  /// Of a row of the tile. Those past the end repeat the last.
  Query query_of(const U32& row) const {
    const U32 index = min(row_tile_ * tiles_.rows() + row, rows_in_all() - 1);
    return {operands_.token(index / problem_.group()), head_ * problem_.group() + index % problem_.group()};
  }

  /// From the first key that any of the tile's rows sees to the last. The whole warp must be here.
  KeyRange keys_of_tile() {
    if (problem_.mask != AttentionProblem::Mask::Causal) return operands_.keys_of(0);
    std::vector<Value> begins, ends;
    for (int first = 0; first < tiles_.rows(); first += kWarpSize) {
      const KeyRange own = operands_.keys_of(query_of(first + k_.lane() % tiles_.rows()).token);
      begins.push_back(own.begin);
      ends.push_back(own.end);
    }
    const auto over_warp = [&](const std::vector<Value>& own, tile::Combine combine) {
      return U32{shuffle_from(tile::reduce_lanes(tile::reduce(own, combine), kWarpSize, combine), 0)
                     .at_most(problem_.cache.n.max)};
    };
    return {problem_.window ? over_warp(begins, tile::least) : U32{0}, over_warp(ends, tile::largest)};
  }

  KeyTiles key_tiles() { return {k_, problem_, tiles_, operands_, workspace_, row_tile_}; }

  /// Memory would idle while the short kernel before this one ends. More tiles would hold up that kernel's own loads.
  void prefetch_first_tile() {
    k_.phase("Bring the first tile into L2");
    const KeyRange range = operands_.likely_keys_of(query_of(0).token);
    const int lines = keys_.row_bytes / kPrefetchBytes;
    const U32 row = k_.thread() / lines, key = key_tiles().first(range) * tiles_.keys + row;
    for (const Ptr& head : {operands_.key(key, head_), operands_.value(key, head_)})
      prefetch(head + k_.thread() % lines * kPrefetchBytes, (row < tiles_.keys) & range.has(key));
  }

  tile::RegisterSplit registers() const {
    return {tile::registers_available(consumers_ + kProducers), consumers_ / tile::kWarpgroupWarps, kProducerRegisters};
  }

  // What lies outside the range becomes zeros, since the cache may hold anything there.
  tile::LaneCopies tile_copies(const Ptr& stage, const KeyRange& range, const U32& first_key, const U32& thread,
                               int threads) const {
    tile::LaneCopies all;
    for (const tile::TilePiece& piece : tile::deal_pieces(keys_.rows, keys_.row_bytes, thread, threads)) {
      for (const int of_values : {0, 1}) {
        all.emplace_back([=, this] {
          const U32 key = min(first_key + piece.row, operands_.n - 1);
          return tile::LaneCopy{
              stage + keys_.offset_of(piece.row, piece.offset) + of_values * keys_.bytes(),
              (of_values == 0 ? operands_.key(key, head_) : operands_.value(key, head_)) + piece.offset, kPieceBytes,
              select(range.has(first_key + piece.row), kPieceBytes, 0), piece.exists};
        });
      }
    }
    return all;
  }

  void produce(const tile::Ring& ring, const U32& warp) {
    k_.phase("Producers: stream keys and values");
    if (tiles_.warpgroups) registers().enter_producer(k_);
    const U32 thread = warp * kWarpSize + k_.lane();
    const KeyRange range = keys_of_tile();
    key_tiles().for_each(range, [&](const U32& first_key) {
      ring.fill([&](const tile::Stage& stage) {
        stage.copy(tile_copies(stage.memory(), range, first_key, thread, kProducers * kWarpSize));
      });
    });
    ring.finish_filling();
  }

  /// Gives each consumer thread `width` neighbouring columns of a row of the tile, until all have had their turn.
  void for_each_run_of_tile(int width, const std::function<void(const U32& row, const U32& column)>& body) {
    const int threads = consumers_ * kWarpSize, runs = head_dim_ / width;
    k_.loop("runs", {k_.thread().at_most(threads - 1), tiles_.rows() * runs, threads},
            [&](const U32& index) { body(index / runs, index % runs * width); });
  }

  void meet() { k_.barrier(kConsumersBarrier, consumers_ * kWarpSize); }

  /// The power of two in which a row's largest value is about 2^13. Neighbouring lanes have the rest of the row.
  F32 unit_for(std::vector<Value> values) const {
    for (Value& value : values) value = abs(value);
    const F32 largest =
        tile::reduce_lanes(tile::reduce(values, tile::largest), head_dim_ / ColumnRun::kColumns, tile::largest);
    const F32 power = float_of(bits_of(largest) & kExponentBits);
    return max(power, 0x1p-80F) * 0x1p-13F;
  }

  /// A thread's run of a query.
  struct QueryRun {
    U32 row, column;
    std::vector<Value> values;
  };

  /// All its runs, so that their loads overlap.
  std::vector<QueryRun> load_queries() {
    const int threads = consumers_ * kWarpSize, runs = head_dim_ / ColumnRun::kColumns;
    std::vector<QueryRun> all(tiles_.rows() * runs / threads);
    for (int i = 0; i < std::ssize(all); ++i) {
      const U32 index = k_.thread().at_most(threads - 1) + i * threads;
      const U32 row = index / runs, column = index % runs * ColumnRun::kColumns;
      all[i] = {row, column, ColumnRun{column, head_dim_}.load(problem_.q.input, operands_.query(query_of(row)))};
    }
    return all;
  }

  void stage_queries(std::vector<QueryRun> runs) {
    for (auto& [row, column, values] : runs) {
      if (has_units()) {
        const F32 unit = unit_for(values);
        store(unit_of(row), unit.reinterpret(Type::U32), 4, column == 0);
        for (Value& value : values) value = value * inverse_of_power(unit);
      }
      Words pairs;
      for (std::size_t i = 0; i < values.size(); i += 2)
        pairs.push_back(floats_to_pair(values[i], values[i + 1], type_));
      store_words(query_tile().at(row, column), pairs);
    }
    if (tiles_.warpgroups) k_.emit({ptx::Op::FenceProxyAsync});
    meet();
  }

  void consume(const U32& warp, const TileLoop& over_tiles, const Kernel::Body& pause) {
    k_.phase("Consumers: round the queries to the cache's type");
    if (tiles_.warpgroups) registers().enter_consumer(k_);
    const AttentionProducts products{k_, tiles_, type_, query_tile(), warp % tiles_.row_warps, pause};
    const Accumulator results = products.places(head_dim_);
    const std::array tokens{query_of(results.rows()[0]).token, query_of(results.rows()[1]).token};
    const std::array seen{operands_.keys_of(tokens[0]), operands_.keys_of(tokens[1])};
    const std::vector<QueryRun> queries = load_queries();
    const KeyRange range = keys_of_tile();
    stage_queries(queries);

    k_.phase("Go through the keys");
    const int own_keys = tiles_.keys / tiles_.key_warps;
    const U32 key_warp = warp / tiles_.row_warps;
    std::array<F32, 2> units{1.0F, 1.0F};
    for (const int row : {0, 1}) {
      if (has_units()) units[row] = load_f32(unit_of(results.rows()[row]));
    }
    const RunningSoftmax running{{k_, 2, SoftmaxPart::kNoScore}, {k_, 2}, {k_, results.values().size()}};
    over_tiles(range, products.pauses(own_keys), [&](const U32& first_of_tile, const std::function<Ptr()>& take_stage) {
      const U32 first_key = first_of_tile + key_warp * own_keys;
      const Accumulator masks = load_masks(products.places(own_keys), tokens, first_key);
      const Ptr keys = take_stage().at(key_warp, own_keys * keys_.width);
      const Accumulator scores = products.with_keys({keys, keys_}, own_keys).map([&](const Accumulator::Sum& sum) {
        return operands_.score(sum.value, units[sum.own_row], masks(sum.own_row, sum.own_column));
      });
      products.add_values(running.values, running.weigh(results, within(seen, first_key, scores)),
                          {keys + keys_.bytes(), keys_, 2, true});
    });
    finish(running, results, key_warp);
  }

  Accumulator load_masks(Accumulator masks, const std::array<U32, 2>& tokens, const U32& first_key) const {
    for (std::size_t column = 0; column < masks.columns().size(); column += 2) {
      for (const int row : {0, 1}) {
        const std::vector<Value> pair = operands_.mask(tokens[row], first_key + masks.columns()[column], 2);
        masks(row, column) = pair[0];
        masks(row, column + 1) = pair[1];
      }
    }
    return masks;
  }

  /// Hides the keys outside each row's range. Most tiles have none.
  Accumulator within(const std::array<KeyRange, 2>& seen, const U32& first_key, const Accumulator& scores) {
    const U32 last_key = first_key + (tiles_.keys / tiles_.key_warps - 1);
    const auto has_all = [&](const KeyRange& range) { return range.has(first_key) & range.has(last_key); };
    const tile::RunningSums<Value> kept(k_, scores.values().size());
    kept.set(scores.values());
    k_.when(any_lane(!(has_all(seen[0]) & has_all(seen[1]))), [&] {
      const auto hide = [&](const Accumulator::Sum& score) {
        return select(seen[score.own_row].has(first_key + score.column), score.value, kUnseen);
      };
      kept.set(scores.map(hide).values());
    });
    return scores.with(kept.get());
  }

  void finish(const RunningSoftmax& running, const Accumulator& places, const U32& key_warp) {
    k_.phase("Store the means, or their parts");
    const Accumulator totals = places.with(running.values.get());
    std::array<SoftmaxPart, 2> own;
    for (const int row : {0, 1})
      own[row] = {running.largest.get()[row], tile::reduce_lanes(running.sums.get()[row], tile::kQuadSize, tile::sum)};
    totals.for_each([&](const Accumulator::Sum& total) { own[total.own_row].values.push_back(total.value); });
    if (tiles_.key_warps == 1) {
      for (const int row : {0, 1})
        operands_.store(query_of(totals.rows()[row]), own[row], totals.columns(), has_row(totals.rows()[row]));
      return;
    }

    // The ring's stages are free once every consumer is here.
    meet();
    const StoredParts of_warps{stages(), head_dim_};
    std::vector<U32> pairs;
    for (std::size_t i = 0; i < totals.columns().size(); i += 2) pairs.push_back(totals.columns()[i]);
    for (const int row : {0, 1})
      of_warps.store(totals.rows()[row] * tiles_.key_warps + key_warp, own[row], pairs,
                     k_.lane() % tile::kQuadSize == 0);
    meet();
    for_each_run_of_tile(StoredParts::kColumns, [&](const U32& row, const U32& column) {
      k_.when(has_row(row), [&] {
        const SoftmaxPart part = merge(of_warps.load(row * tiles_.key_warps, tiles_.key_warps, column));
        if (tiles_.splits == 1) return operands_.store(query_of(row), part, StoredParts::columns_from(column), true);
        StoredParts{workspace_, head_dim_}.store(tiles_.first_part(problem_, query_of(row)) + k_.block(1), part,
                                                 {column}, column == 0);
      });
    });
  }

  const AttentionProblem& problem_;
  const AttentionTiles& tiles_;
  const Card& card_;
  int head_dim_, consumers_;
  Type type_;
  tile::Panels queries_, keys_;  ///< A stage has a tile of keys, and then one of values.
  EntryBuilder k_;
  const AttentionOperands operands_;
  Ptr workspace_;
  U32 head_, row_tile_;  ///< The head is one of the cache.
};

}  // namespace

std::vector<Launchable> emit_tiled_attention(const Job& job, const std::string& name, const AttentionProblem& problem,
                                             const AttentionTiles& tiles) {
  std::vector<Launchable> steps;
  if (tiles.skips) steps.push_back(MaskTiles{problem, tiles}.emit(job, name + "_mask_tiles"));
  steps.push_back(TiledAttention{job, name, problem, tiles}.emit());
  if (tiles.splits > 1) steps.push_back(emit_merge(job, name + "_merge", problem, tiles));
  return steps;
}

Expr workspace_bytes(const AttentionProblem& problem, const AttentionTiles& tiles, const Expr& m) {
  if (tiles.skips) return MaskTiles{problem, tiles}.bytes(m);
  return tiles.splits == 1
             ? 0
             : m * (problem.q.heads * std::int64_t{tiles.splits} * StoredParts::bytes_each(problem.q.head_dim));
}

}  // namespace ptxgen::emitters
