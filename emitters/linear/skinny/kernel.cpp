#include "emitters/linear/skinny/kernel.hpp"

#include <algorithm>

#include "emitters/kit/row_norm.hpp"
#include "emitters/linear/skinny/partial_sums.hpp"
#include "emitters/linear/skinny/weight_stream.hpp"
#include "emitters/linear/staged_codebook.hpp"
#include "ir/tile/prefetcher.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;
using model::Expr;

Expr all_bands(const LinearProblem& problem, const SkinnySchedule& schedule, const SkinnyGeometry& geometry) {
  return (geometry.batches == 1 ? 1 : max(Batch::count(problem, schedule.x_rows), 1)) * geometry.bands;
}

/// On so many multiprocessors.
Expr clusters_of(const LinearProblem& problem, const SkinnySchedule& schedule, const SkinnyGeometry& geometry,
                 const Expr& sms) {
  return min(schedule.splits == 1 ? sms : max(sms / schedule.splits, 1), all_bands(problem, schedule, geometry));
}

class SkinnyKernel {
 public:
  SkinnyKernel(EntryBuilder& k, const LinearProblem& problem, const SkinnySchedule& schedule,
               const SkinnyGeometry& geometry)
      : problem_(problem),
        schedule_(schedule),
        geometry_(geometry),
        k_(k),
        operands_(k_, problem),
        weights_(problem, geometry_, operands_) {}

  /// Its blocks are those from `first_block` on.
  void emit(const Expr& clusters, const U32& first_block) {
    const Expr bands = all_bands(problem_, schedule_, geometry_);
    bands_each_ = k_.size("bands_per_block", bands / clusters, most_bands());
    bands_left_over_ = k_.size("bands_left_over", bands % clusters, most_bands());
    first_block_ = first_block;

    // With dependent launch, the ring fills while the kernel before this one runs.
    if (!k_.target().has(ptx::Feature::DependentLaunch) && !problem_.stack && geometry_.batches == 1)
      weights_.prefetch_tile({{0, 0}, bands_before(k_.block() - first_block), 0}, k_.thread());

    k_.phase("Set up the ring");
    const tile::Ring ring{k_, geometry_.ring, geometry_.ring_region.in(k_.shared_memory())};
    const PartialSums partials{k_, schedule_, geometry_};
    k_.cluster_barrier();

    const auto maybe_produce = [&](const U32& warp) {
      if (geometry_.registers) geometry_.registers->enter_producer(k_);
      k_.when(warp < schedule_.producers, [&] { produce(ring, warp.at_most(schedule_.producers - 1)); });
    };
    k_.warp_roles({{geometry_.consumers, [&](const U32& warp) { consume(ring, partials, warp); }},
                   {geometry_.threads / kWarpSize - geometry_.consumers, maybe_produce}});
  }

 private:
  using Tile = WeightStream::Tile;

  /// A block's bands of one batch.
  struct Stretch {
    Batch batch;
    Range bands;
    Pred more_follow;
  };

  std::int64_t most_bands() const { return geometry_.batches * geometry_.bands; }

  /// Every cluster takes as many bands as any other, or one more. Each role works this out for itself, since ptxas
  /// spills what lives across a change in the number of registers.
  U32 bands_before(const U32& cluster) const {
    return (cluster * bands_each_ + min(cluster, bands_left_over_)).at_most(most_bands());
  }

  /// Which chunk of a row a block's `own` chunk is.
  U32 chunk_in_row(const U32& own) { return own * schedule_.splits + k_.rank_in_cluster(); }

  void for_each_stretch(const std::function<void(const Stretch&)>& body) {
    const U32 cluster = (k_.block() - first_block_) / schedule_.splits, begin = bands_before(cluster),
              end = bands_before(cluster + 1);
    if (geometry_.batches == 1) return body({{problem_, operands_, schedule_.x_rows, 0}, {begin, end}, false});
    k_.loop("batches", {begin / geometry_.bands, ceil_div(end, geometry_.bands)}, [&](const U32& index) {
      const U32 first = index * geometry_.bands;
      body({.batch = {problem_, operands_, schedule_.x_rows, index},
            .bands = {saturating_sub(begin, first), min(end - first, geometry_.bands)},
            .more_follow = first + geometry_.bands < end});
    });
  }

  void for_each_panel(const Stretch& stretch, const std::function<void(const Range& bands)>& body) {
    k_.loop("panels", {stretch.bands.begin, stretch.bands.end, schedule_.panel_bands},
            [&](const U32& first) { body({first, min(first + schedule_.panel_bands, stretch.bands.end)}); });
  }

  /// The stages of one chunk of a panel. `body` also gets their number within it.
  void for_each_tile(const Batch& batch, const Range& bands, const U32& chunk,
                     const std::function<void(const Tile&, const U32& number)>& body) {
    const int branches = geometry_.branches;
    k_.loop("bands", {bands.begin * branches, bands.end * branches}, [&](const U32& index) {
      body({{batch.matrix(), index % branches}, index / branches, chunk_in_row(chunk)}, index - bands.begin * branches);
    });
  }

  void produce(const tile::Ring& ring, const U32& producer) {
    k_.phase("Producers: stream the weights, which no earlier kernel writes");
    if (problem_.routed()) k_.wait_for_previous_kernel();
    for_each_stretch([&](const Stretch& stretch) {
      for_each_panel(stretch, [&](const Range& bands) {
        k_.loop("chunks", {0, geometry_.chunks}, [&](const U32& chunk) {
          for_each_tile(stretch.batch, bands, chunk, [&](const Tile& at, const U32&) {
            ring.fill([&](const tile::Stage& stage) { weights_.copy(stage, producer, at); });
          });
        });
      });
    });
    ring.finish_filling();
  }

  void consume(const tile::Ring& ring, const PartialSums& partials, const U32& warp) {
    k_.phase("Consumers: multiply");
    if (geometry_.registers) geometry_.registers->enter_consumer(k_);
    const Ptr codebook = geometry_.codebook_region.in(k_.shared_memory());
    stage_codebook(k_, make_decoder(problem_.weight)->traits(), codebook, geometry_.consumers);
    const XLoader x_loader{problem_, operands_, schedule_.x_rows, k_.lane()};
    const StepProduct product{k_, problem_, schedule_.x_rows};
    const U32 k_warp = warp % schedule_.k_warps;
    const U32 place = warp / schedule_.k_warps * tile::kMmaRows + tile::MmaLane{k_.lane()}.quad * 2;
    const auto step_in = [&](const U32& chunk) { return chunk * schedule_.k_warps + k_warp; };
    const auto multiply = [&](const Tile& at, const U32& number, const std::vector<XFragments>& x) {
      const tile::Ring::Held stage = ring.take();
      const auto row = [&](int which) {
        WeightRow staged = weights_.staged_row(stage.memory, at, partials.row_of_place()(place + which), k_warp);
        staged.codebook = codebook;
        return staged;
      };
      const auto multiply_step = [&] {
        const std::vector<RowSums> sums = product.multiply({row(0), row(1)}, x);
        ring.free(stage);
        partials.add(k_warp, number * geometry_.band_rows + place, sums, at.chunk >= schedule_.splits);
      };
      k_.either(step_in(at.chunk) * kStepColumns < operands_.k, multiply_step, [&] { ring.free(stage); });
    };

    k_.wait_for_previous_kernel();
    k_.let_next_kernel_start();
    for_each_stretch([&](const Stretch& stretch) {
      const XLoader::Rows x_rows = rows_of_x(stretch.batch);
      const tile::Prefetcher x_steps{k_, schedule_.prefetch_x, geometry_.chunks, [&](const U32& chunk) {
                                       return x_loader.load(x_rows, step_in(chunk_in_row(chunk)));
                                     }};
      for_each_panel(stretch, [&](const Range& bands) {
        const Pred more_panels = bands.end < stretch.bands.end;
        k_.loop("chunks", {0, geometry_.chunks}, [&](const U32& chunk) {
          const std::vector<XFragments> x = x_loader.prepare(x_steps.take(chunk));
          product.prepare(x);
          x_steps.look_ahead(chunk, more_panels);
          for_each_tile(stretch.batch, bands, chunk,
                        [&](const Tile& at, const U32& number) { multiply(at, number, x); });
        });
        store_panel(partials, warp, stretch.batch, bands, product.unit());
        k_.when(more_panels | stretch.more_follow, [&] { partials.wait_for_consumers(); });
      });
    });
  }

  XLoader::Rows rows_of_x(const Batch& batch) {
    if (geometry_.normed_region.bytes == 0)
      return [this, &batch](const U32& token) { return operands_.x_row(batch.x_row(token)); };
    k_.phase("Norm x");
    const Ptr normed = geometry_.normed_region.in(k_.shared_memory());
    const RowNorm norm{.input = problem_.norm.value().input,
                       .output = problem_.input,
                       .epsilon = problem_.norm.value().epsilon,
                       .columns = operands_.k,
                       .weights = operands_.norm_weight(),
                       .warps = {geometry_.consumers * kWarpSize, kConsumersBarrier},
                       .scratch = geometry_.norm_scratch.in(k_.shared_memory())};
    norm.write(k_, operands_.x_row(batch.x_row(0)), normed);
    // In a single row of warps, each has written the very steps that it reads.
    schedule_.row_warps == 1 ? k_.warp_barrier() : k_.barrier(kConsumersBarrier, geometry_.consumers * kWarpSize);
    return [normed](const U32& /*token*/) { return normed; };
  }

  void store_panel(const PartialSums& partials, const U32& warp, const Batch& batch, const Range& bands,
                   const F32& unit) {
    k_.phase("Add the warps' sums and store them");
    const U32 first_row = bands.begin * geometry_.band_rows;
    const U32 rows = min(bands.end * geometry_.band_rows, operands_.n) - first_row;
    partials.finish(warp, rows, [&](const U32& token, const U32& row, std::vector<F32> totals, const Pred& exists) {
      for (F32& total : totals) total = total * unit;
      batch.store(token, first_row + row, totals, exists);
    });
  }

  const LinearProblem& problem_;
  const SkinnySchedule& schedule_;
  const SkinnyGeometry& geometry_;
  EntryBuilder& k_;
  const LinearOperands operands_;
  const WeightStream weights_;
  U32 bands_each_, bands_left_over_, first_block_;
};

}  // namespace

bool applies_norm(const Job& job, const LinearProblem& problem, const SkinnySchedule& schedule) {
  return SkinnyGeometry{problem, schedule, job.target()}.normed_region.bytes != 0;
}

Launches emit(const Job& job, const std::string& name, const LinearProblem& problem, const SkinnySchedule& schedule) {
  const SkinnyGeometry geometry{problem, schedule, job.target()};
  const Expr clusters = clusters_of(problem, schedule, geometry, Expr::sm_count());
  EntryBuilder k{job.interface, name, job.target(), geometry.threads};
  k.set_blocks_per_sm(fits_twice(problem, schedule, geometry, job.card) ? 2 : 1);
  k.set_cluster(schedule.splits);
  SkinnyKernel{k, problem, schedule, geometry}.emit(clusters, 0);
  return {.product =
              k.finish({clusters * schedule.splits, min(expression("m", problem.m), 1), 1}, geometry.shared_bytes)};
}

Launchable emit_side_by_side(const std::string& name, std::span<const SkinnyShare> shares) {
  const SkinnyShare& first = shares.front();
  const Card& card = first.job.card;
  EntryBuilder k{first.job.interface, name, card.target,
                 SkinnyGeometry{first.problem, first.schedule, card.target}.threads};
  Expr blocks = 0;
  int shared_bytes = 0;
  bool all_fit_twice = true;
  for (const SkinnyShare& share : shares) {
    const SkinnyGeometry geometry{share.problem, share.schedule, card.target};
    const Expr own =
        clusters_of(share.problem, share.schedule, geometry, max(Expr::sm_count() * share.sms / card.sms, 1));
    const std::string number = std::to_string(&share - shares.data());
    k.turn_to(share.job.interface, number);
    k.phase("Part " + number);
    const U32 first_block = k.integer("first_block", blocks, Type::U32), count = k.integer("blocks", own, Type::U32);
    k.when(k.block() - first_block < count,
           [&] { SkinnyKernel{k, share.problem, share.schedule, geometry}.emit(own, first_block); });
    blocks = blocks + own;
    shared_bytes = std::max(shared_bytes, geometry.shared_bytes);
    all_fit_twice &= fits_twice(share.problem, share.schedule, geometry, card);
  }
  k.set_blocks_per_sm(all_fit_twice ? 2 : 1);
  return k.finish({blocks, min(expression("m", first.problem.m), 1), 1}, shared_bytes);
}

}  // namespace ptxgen::emitters
