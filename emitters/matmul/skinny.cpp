#include "emitters/matmul/skinny.hpp"

#include "emitters/formats/activations.hpp"
#include "emitters/matmul/partial_sums.hpp"
#include "emitters/matmul/weight_stream.hpp"
#include "ir/tile/prefetcher.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;
using model::Expr;

class SkinnyKernel {
 public:
  SkinnyKernel(const model::Kernel& interface, const std::string& name, const LinearProblem& problem,
               const SkinnySchedule& schedule, const ptx::Target& target)
      : problem_(problem),
        schedule_(schedule),
        geometry_(problem, schedule, target),
        k_(interface, name, target, geometry_.threads),
        operands_(k_, problem),
        weights_(problem, geometry_, operands_) {}

  Launchable emit() {
    const Expr blocks = min(Expr::sm_count(), geometry_.bands);
    share_out_bands(blocks);
    k_.set_blocks_per_sm(1);

    k_.phase("Set up the ring");
    const tile::Ring ring{k_, geometry_.ring, geometry_.ring_region.in(k_.shared_memory())};

    k_.block_barrier();
    const auto maybe_produce = [&](const U32& warp) {
      if (geometry_.registers) geometry_.registers->enter_producer(k_);
      k_.when(warp < schedule_.producers, [&] { produce(ring, warp.at_most(schedule_.producers - 1)); });
    };
    k_.warp_roles({{geometry_.consumers, [&](const U32& warp) { consume(ring, warp); }},
                   {geometry_.threads / kWarpSize - geometry_.consumers, maybe_produce}});
    return k_.finish({blocks, ceil_div(expression("m", problem_.m), schedule_.x_rows), 1}, geometry_.shared_bytes);
  }

 private:
  void share_out_bands(const Expr& blocks) {
    bands_each_ = k_.size("bands_per_block", Expr{geometry_.bands} / blocks, geometry_.bands);
    bands_left_over_ = k_.size("bands_left_over", Expr{geometry_.bands} % blocks, geometry_.bands);
  }

  /// Every block takes as many bands as any other, or one more. Each role works this out for itself, since ptxas spills
  /// what lives across a change in the number of registers.
  U32 bands_before(const U32& block) const {
    return (block * bands_each_ + min(block, bands_left_over_)).at_most(geometry_.bands);
  }
  U32 end_band() { return bands_before(k_.block() + 1); }

  void for_each_panel(const std::function<void(const Range& bands)>& body) {
    const U32 end = end_band();
    k_.loop("panels", {bands_before(k_.block()), end, schedule_.panel_bands},
            [&](const U32& first) { body({first, min(first + schedule_.panel_bands, end)}); });
  }

  void produce(const tile::Ring& ring, const U32& producer) {
    k_.phase("Producers: stream the weights, which no earlier kernel writes");
    for_each_panel([&](const Range& bands) {
      k_.loop("chunks", {0, geometry_.chunks}, [&](const U32& chunk) {
        k_.loop("bands", bands, [&](const U32& band) {
          ring.fill([&](const tile::Stage& stage) { weights_.copy(stage, producer, band, chunk); });
        });
      });
    });
    ring.finish_filling();
  }

  void consume(const tile::Ring& ring, const U32& warp) {
    k_.phase("Consumers: multiply");
    if (geometry_.registers) geometry_.registers->enter_consumer(k_);
    const XLoader x_loader{problem_, operands_, schedule_.x_rows, k_.lane()};
    const StepProduct product{problem_, schedule_.x_rows, k_.lane()};
    const PartialSums partials{k_, schedule_, geometry_};
    const U32 k_warp = warp % schedule_.k_warps;
    const U32 place = warp / schedule_.k_warps * tile::kMmaRows + tile::MmaLane{k_.lane()}.quad * 2;
    const auto step_in = [&](const U32& chunk) { return chunk * schedule_.k_warps + k_warp; };

    k_.wait_for_previous_kernel();
    k_.let_next_kernel_start();
    const tile::Prefetcher x_steps{k_, schedule_.prefetch_x, geometry_.chunks,
                                   [&](const U32& chunk) { return x_loader.load(first_x_row(), step_in(chunk)); }};
    for_each_panel([&](const Range& bands) {
      const Pred more_panels = bands.end < end_band();
      k_.loop("chunks", {0, geometry_.chunks}, [&](const U32& chunk) {
        const std::vector<XFragments> x = x_loader.prepare(x_steps.take(chunk));
        x_steps.look_ahead(chunk, more_panels);
        k_.loop("bands", bands, [&](const U32& band) {
          const auto multiply = [&](const Ptr& stage) {
            const auto row = [&](int half) {
              return weights_.staged_row(stage, band, chunk, partials.row_of_place()(place + half), k_warp);
            };
            const std::vector<RowSums> sums = product.multiply({row(0), row(1)}, x);
            partials.add(k_warp, (band - bands.begin) * geometry_.band_rows + place, sums, chunk != 0);
          };
          ring.drain([&](const Ptr& stage) {
            k_.when(step_in(chunk) * kStepColumns < operands_.k, [&] { multiply(stage); });
          });
        });
      });
      store_panel(partials, bands, product.unit());
      k_.when(more_panels, [&] { partials.wait_for_consumers(); });
    });
  }

  void store_panel(const PartialSums& partials, const Range& bands, const F32& unit) {
    k_.phase("Add the warps' sums and store them");
    const U32 first_row = bands.begin * geometry_.band_rows;
    const U32 rows = min(bands.end * geometry_.band_rows, operands_.n) - first_row;
    partials.finish(rows, [&](const U32& x_row, const U32& row, const F32& total) {
      const U32 y_row = first_x_row() + x_row;
      store_float(problem_.output, operands_.y_row(y_row), first_row + row, total * unit * operands_.alpha,
                  y_row < operands_.m);
    });
  }

  /// Each pass over the weights is a row of the grid.
  U32 first_x_row() { return k_.block(1).at_most((problem_.m.max - 1) / schedule_.x_rows) * schedule_.x_rows; }

  const LinearProblem& problem_;
  const SkinnySchedule& schedule_;
  const SkinnyGeometry geometry_;
  EntryBuilder k_;
  const LinearOperands operands_;
  const WeightStream weights_;
  U32 bands_each_, bands_left_over_;
};

}  // namespace

Launchable emit_skinny(const model::Kernel& interface, const std::string& name, const LinearProblem& problem,
                       const SkinnySchedule& schedule, const ptx::Target& target) {
  return SkinnyKernel{interface, name, problem, schedule, target}.emit();
}

}  // namespace ptxgen::emitters
