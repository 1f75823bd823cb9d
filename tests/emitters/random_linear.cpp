#include "tests/emitters/random_linear.hpp"

#include "emitters/formats/decoder.hpp"
#include "tests/emitters/spec_dice.hpp"
#include "tests/emitters/support.hpp"

namespace ptxgen::test {
namespace {

using emitters::LinearSchedule;

enum class Skeleton : std::uint8_t { Plain, Skinny, Wide, Modelled };

class LinearDice : SpecDice {
 public:
  using SpecDice::SpecDice;

  RandomLinear draw(int newest_sm) {
    using enum Skeleton;
    const Skeleton skeleton =
        one_of({Plain, Skinny, Skinny, Skinny, Skinny, Wide, Wide, Wide, Wide, Wide, Modelled, Modelled});
    while (true) {
      drawn_ = {};
      keys.clear();
      sizes.clear();
      drawn_.target = &ptx::targets()[below(ptx::targets().size())];
      if ((skeleton == Skinny || skeleton == Wide) && one_in(skeleton == Wide ? 2 : 3))
        drawn_.target = &target("sm_90a");
      if (skeleton == Skinny && !drawn_.target->has(ptx::Feature::AsyncCopies)) continue;
      if (drawn_.target->sm > newest_sm) continue;
      draw_problem(skeleton);
      if (skeleton == Modelled || draw_schedule(skeleton)) return drawn_;
    }
  }

 private:
  void draw_problem(Skeleton skeleton) {
    const bool wide = skeleton == Skeleton::Wide, skinny = skeleton == Skeleton::Skinny;
    const bool aligned = skinny || (wide && !one_in(4));
    const auto [weight, input] = kPairings[below(std::size(kPairings))];
    const std::string_view format = weight;
    add("weight", weight);
    add("input", input);
    add("output", one_of({"f32", "f16", "bf16"}));
    if (one_in(wide ? 2 : 3)) add("precision", one_of({"exact", "half", "int8", wide ? "int8" : "exact"}));

    const model::WeightInfo& row = info(*model::find_weight_kind(format));
    const int group = row.scale_key == model::ScaleKey::Group ? one_of({0, 32, 96, 128}) : 0;
    const model::ElementInfo& codes = info(row.codes);
    const int in_16_bytes =
        has_blocks(*model::find_weight_kind(format)) ? 1 : 16 * codes.block_values / codes.block_bytes;
    const int k_multiple = std::max({row.k_multiple, aligned ? in_16_bytes : 1, group});
    const int most_k = wide ? one_of({800, 800, 1400}) : 2600;
    const int m = wide ? one_of({1, 9, 33, 64, 100, 130, 270}) : one_of({1, 1, 2, 3, 4, 7, 8, 9, 16, 19});
    const int n = one_of({16, 64, 128, row.n_multiple * (1 + below(300 / row.n_multiple))});
    const int k = one_of({most_k / 2 / 256 * 256, most_k / 512 * 512, k_multiple * (1 + below(most_k / k_multiple))}) /
                  k_multiple * k_multiple;
    add_size("m", m, 1, one_in(4));
    add_size("n", n, row.n_multiple, !skinny && one_in(8));
    add_size("k", k, k_multiple, !skinny && one_in(8));

    if (format == "block_fp8") {
      const int rows = one_of({1, 7, 32, 128, 128, 500});
      const int columns = aligned ? one_of({32, 96, 128, 128, 512, 4096}) : one_of({1, 5, 8, 24, 128});
      add("block", fmt::format("[{}, {}]", rows, columns));
      add("scale", one_of({"ue8m0", "f32", "bf16", "f16"}));
    }
    add_format_choices(row, group);
    draw_epilogue(format != "fp8");
    if (is_linear_float(*model::find_element(input)) && one_in(5)) add("norm", one_of({"rms"}));
    if (format != "fp8") draw_stack();
    if (one_in(4)) {
      add("x_stride", k + (input[0] == 'q' ? 32 : one_of({3, 16})));
      add("y_stride", n + one_of({1, 8}));
    }
    if (!aligned) add("align", one_of({1, 2, 4, 8, 16}));
    drawn_ = {keys, linear(keys), sizes, drawn_.target};
  }

  void draw_epilogue(bool may_have_gate) {
    if (one_in(4)) add("bias", true);
    if (one_in(5)) add("residual", true);
    if (!may_have_gate || !one_in(3)) return;
    add("gate", one_of({"swiglu", "geglu", "swiglu_oai"}));
    add("gate_layout", one_of({"apart", "halves", "interleaved"}));
    if (one_in(2)) add("limit", 0.5);
  }

  void draw_stack() {
    if (one_in(6)) return add("groups", 1 + below(3));
    if (!one_in(3)) return;
    const int top_k = 1 + below(2);
    add("top_k", top_k);
    add("experts", top_k + below(4));
    add("input_per_expert", one_in(2));
    add("combine", one_in(3));
  }

  /// False if many tries find none that is legal.
  bool draw_schedule(Skeleton skeleton) {
    const emitters::LinearProblem& whole = operation(drawn_.problem);
    const emitters::LinearProblem problem = narrowed(whole, whole.m.max);
    const emitters::Job job = job_of(drawn_.problem, *drawn_.target);
    for (int round = 0; round < 8; ++round) {
      // Most sizes are illegal with a feature. If both were drawn anew each time, features would be rare.
      const emitters::WideSchedule features = wide_features();
      for (int attempt = 0; attempt < 1000; ++attempt) {
        drawn_.schedule = skeleton == Skeleton::Plain    ? plain()
                          : skeleton == Skeleton::Skinny ? skinny()
                                                         : wide(features);
        if (!refusal(problem, job, *drawn_.schedule)) return true;
      }
    }
    return false;
  }

  LinearSchedule plain() {
    return emitters::PlainSchedule{.warps = 1 + below(8), .weight_rows = 1 << below(4), .x_rows = 1 << below(4)};
  }

  LinearSchedule skinny() {
    return emitters::SkinnySchedule{.x_rows = 1 << below(5),
                                    .k_warps = 1 + below(10),
                                    .row_warps = 1 << below(3),
                                    .producers = 1 << below(3),
                                    .stages = 1 + below(4),
                                    .in_flight = 1 + below(4),
                                    .panel_bands = 1 + below(4),
                                    .prefetch_x = one_in(2),
                                    .splits = 1 + below(2)};
  }

  emitters::WideSchedule wide_features() {
    const emitters::LinearProblem& problem = operation(drawn_.problem);
    const emitters::WideRoute route{problem, drawn_.problem.align, *drawn_.target};
    const bool integers = may_multiply_integers(problem, *drawn_.target) && !one_in(4);
    const bool may_shuffle = emitters::make_decoder(problem.weight)->traits().effort.shuffled != 0;
    const bool unlisted = problem.routed() && problem.m.max < 64 && one_in(3);
    if (route.pipelined) {
      return {.residents = one_of({1, 1, 2, 3}),
              .shuffled = may_shuffle && !integers && one_in(2),
              .unlisted = unlisted,
              .x_warps = one_of({1, 2, 2, 4}),
              .integers = integers};
    }
    const bool cluster_sums = one_in(3), both_fp8 = problem.input == model::Element::E4M3;
    return {.cluster = !cluster_sums && one_in(3) ? 2 : 1,
            .residents = one_in(4) ? 2 : 1,
            .cluster_sums = cluster_sums,
            .swapped = both_fp8 && !one_in(4),
            .teams = cluster_sums && one_in(2) ? 2 : 1,
            .shuffled = may_shuffle && one_in(2),
            .lead = below(4),
            .narrow_width = problem.routed() ? 8 * below(3) : 0,
            .unlisted = unlisted};
  }

  LinearSchedule wide(emitters::WideSchedule schedule) {
    schedule.width = one_of({8, 16, 32, 64, 128, 256, 8 * (1 + below(32))});
    schedule.warpgroups = 1 + below(4);
    schedule.row_tiles = one_of({1, 1, 2, 2, 4});
    schedule.splits = one_of({1, 1, 2, 3, 4, 16});
    schedule.w_stages = schedule.teams * (2 + below(2));
    schedule.x_stages = schedule.teams * (2 + below(3));
    schedule.in_flight = below(3);
    schedule.x_boxes = 1 << below(3);
    schedule.store_rows = schedule.cluster_sums ? 0 : one_of({0, 16, 64, schedule.width / 2, schedule.width});
    return schedule;
  }

  RandomLinear drawn_;
};

}  // namespace

RandomLinear random_linear(unsigned seed, int newest_sm) { return LinearDice{seed}.draw(newest_sm); }

}  // namespace ptxgen::test
