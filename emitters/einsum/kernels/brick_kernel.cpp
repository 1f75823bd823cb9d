#include "emitters/einsum/kernels/brick_kernel.hpp"

#include "emitters/einsum/kernels/box_store.hpp"
#include "emitters/kit/scalars.hpp"
#include "ir/tile/running_sums.hpp"
#include "ir/tile/tasks.hpp"
#include "ptxgen/tile/pipeline.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;

class BrickKernel {
 public:
  BrickKernel(const model::Kernel& interface, const std::string& name, const IndexProgram& program,
              const BrickSchedule& schedule, const Card& card)
      : program_(program),
        schedule_(schedule),
        geometry_(geometry_of(program, schedule, card).value()),
        k_(interface, name, card.target, schedule.threads()),
        space_(k_, program, schedule.splits),
        bricks_(space_.counter("bricks", geometry_.tiles)),
        steps_(space_.counter("steps", geometry_.steps)),
        results_(k_, program, space_.tensors()),
        corner_(space_.origin()),
        lane_(space_.origin()) {}

  Launchable emit() {
    k_.set_blocks_per_sm(geometry_.residents);
    bricks_.place(k_.block().at_most(bricks_.count().facts().max - 1), corner_);
    const int lanes = volume(schedule_.lanes);
    place_in(schedule_.lanes, min(k_.thread(), lanes - 1), lane_);
    const U32 split = schedule_.splits == 1 ? U32{0} : U32{k_.block(1).at_most(schedule_.splits - 1)};
    k_.wait_for_previous_kernel();
    k_.let_next_kernel_start();

    k_.phase("Copy and multiply");
    const Numbers sums = multiply(tile::share_of(steps_.count(), split, schedule_.splits));

    k_.phase("Store the sums");
    const BrickPart& out = geometry_.out;
    const StagedBox staged{out.box,
                           {{out.element}, program_.arithmetic.sum},
                           [&](const Position& position) { return place_of(out, k_.shared_memory(), position); },
                           geometry_.stages_results,
                           geometry_.factors};
    staged.format.store(own_places(out, k_.shared_memory(), 0, 1), sums, k_.thread() < lanes);
    k_.block_barrier();
    store_box(space_, staged, out.view, corner_, space_.output_address(corner_, split), results_, k_.thread(),
              k_.threads());
    return k_.finish({tile_count(program_, geometry_.tiles).expr(), schedule_.splits, 1}, geometry_.shared_bytes);
  }

 private:
  static Ptr place_of(const BrickPart& part, const Ptr& memory, const Position& position) {
    U32 offset = 0;
    for (const Side& side : part.box) offset = offset + position[side.axis] * part.pitches[side.axis];
    return part.region.in(memory) + offset;
  }

  /// The coordinates of point `index` of a box, as constants.
  Position point_of(const Box& box, int index) const {
    Position point = space_.origin();
    place_in(box, index, point);
    return point;
  }

  /// The places of the thread's points in the part, each at `count` depths from `first` on. Lanes take runs of points
  /// in turn.
  Places own_places(const BrickPart& part, const Ptr& memory, int first, int count) const {
    Places places;
    for (int index = 0; index < volume(part.own) * count; ++index) {
      Position position = point_of(part.own, index / count);
      for (const auto [axis, lanes] : schedule_.lanes) {
        const int run = geometry_.runs[axis];
        position[axis] = lane_[axis] * run + (position[axis] / run * (lanes * run) + position[axis] % run);
      }
      place_in(geometry_.unrolled, first + index % count, position);
      places.push_back(place_of(part, memory, position));
    }
    return places;
  }

  tile::LaneCopies copies(const Ptr& stage, const U32& step) {
    Position corner = corner_;
    steps_.place(step, corner);
    tile::LaneCopies all;
    for (const BrickPart& term : geometry_.terms) {
      const int tensor = term.view.tensor, bytes = term.view.vector_bytes();
      const Ptr first = space_.address(tensor, corner);
      for (const BoxPiece& piece : pieces_of(program_, term.view, k_.thread(), k_.threads())) {
        all.emplace_back([=, this, &term] {
          return tile::LaneCopy{place_of(term, stage, piece.flat).multiple_of(bytes),
                                space_.moved(tensor, first, piece.flat).multiple_of(bytes),
                                bytes,
                                select(space_.is_inside(term.box, corner, piece.elements.front()), bytes, 0),
                                piece.exists,
                                stays_in_l1(program_, tensor)};
        });
      }
    }
    return all;
  }

  /// The unrolled part of a step, from `offset` along its last side.
  void add_products(const Ptr& stage, const U32& offset, Numbers& sums) const {
    const int run = geometry_.depth_run;
    for (int first = 0; first < volume(geometry_.unrolled); first += run) {
      std::vector<Numbers> loaded;
      for (const BrickPart& term : geometry_.terms) {
        const Ptr memory = stage + offset * term.pitches[schedule_.depth.back().axis];
        loaded.push_back(space_.tensors().formats[term.view.tensor].load(own_places(term, memory, first, run), true));
      }
      for (int index = 0; index < std::ssize(sums); ++index) {
        const Position point = point_of(schedule_.own, index);
        const auto value = [&](int term, int depth) {
          return loaded[term][index_in(geometry_.terms[term].own, point).constant().value() * run + depth];
        };
        for (int depth = 0; depth < run; ++depth)
          sums[index] = multiply_add(value(0, depth), value(1, depth), sums[index]);
      }
    }
  }

  Numbers multiply(const Range& steps) {
    // A sum of one step never fills the second stage, and has no room for it.
    tile::Pipeline pipeline{k_,
                            {{k_.shared_memory(), std::max(geometry_.stages, 2), geometry_.stage_bytes, true,
                              [&](const Ptr& stage, const U32& step, int /*turn*/) { return copies(stage, step); }}}};
    const Value zero = Value::from_bits(register_type(program_.arithmetic.sum), 0);
    const std::size_t count = volume(schedule_.own) * (geometry_.is_complex ? 2UL : 1UL);
    const auto sum_over = [&](const Range& run) {
      const tile::RunningSums<Value> running{k_, count, zero};
      pipeline.run(run, [&](const U32& /*step*/) {
        const Ptr stage = pipeline.next_turn(1)[0];
        pipeline.copy_some();
        k_.loop("depth", {0, schedule_.depth.back().length, geometry_.unrolled.back().length}, [&](const U32& offset) {
          Numbers sums = numbers_of(running.get(), geometry_.is_complex);
          add_products(stage, offset, sums);
          running.set(values_of(sums));
        });
      });
      return running.get();
    };
    return numbers_of(tile::sum_in_runs(k_, steps, geometry_.run_steps, count, zero, sum_over), geometry_.is_complex);
  }

  const IndexProgram& program_;
  const BrickSchedule& schedule_;
  const BrickGeometry geometry_;
  EntryBuilder k_;
  TileSpace space_;
  const TileSpace::Counter bricks_, steps_;
  const Results results_;
  Position corner_;
  Position lane_;  ///< The thread's place among the lanes.
};

}  // namespace

Launchable emit_bricks(const model::Kernel& interface, const std::string& name, const IndexProgram& program,
                       const BrickSchedule& schedule, const Card& card) {
  return BrickKernel{interface, name, program, schedule, card}.emit();
}

}  // namespace ptxgen::emitters
