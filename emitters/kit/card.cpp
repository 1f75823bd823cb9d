#include "emitters/kit/card.hpp"

#include <vector>

namespace ptxgen::emitters {
namespace {

constexpr Rates kHopperRates{
    .launch_microseconds = 1.5,
    .cycles = 1750,
    .memory_bytes = 4.2e6,
    .cache_bytes = 8e6,
    .sm_bytes = 9e4,
    .warpgroup_products = 1900,
    .warp_products = 1350,
    .double_products = 135,
    .lane_products = 128,
};

constexpr SkinnyCosts kHopperSkinny{
    .launch = 0.00269,
    .memory_rate = 4.87e+06,
    .link_rate = 5.04e+04,
    .memory_latency = 0.504,
    .fill = 0.288,
    .bulk_copy = 0.0156,
    .warp_copy = 0.0174,
    .x_link_share = 0.0201,
    .start = 0.629,
    .x_latency = 0.045,
    .x_delay_per_byte_in_flight = 6.3e-06,
    .x_delay_per_producer = 0.00341,
    .first_x_rate = 4.67e+05,
    .q8_scatter = 13,
    .decode = 0.2,
    .decode_integers = 0.165,
    .multiply = 0.0194,
    .scale = 0.00346,
    .scale_halves = 0.0138,
    .prepare = 0.0806,
    .prepare_bf16_run = 0.0193,
    .prepare_f32_run = 0.0129,
    .prepare_q8_run = 0.0226,
    .stalls = 0.955,
    .scheduler_share = 0.335,
    .reduce = 0.173,
    .reduce_per_sum = 9.72e-05,
    .warp = 0.00534,
    .overlap_saving = 0.147,
    .overlap_saving_per_x_row = 0.0472,
    .cluster_sum = 0.265,
    .cluster_start = 0.126,
    .share_after_overlap = 0.694,
    .first_issue_share = 0.9,
};

constexpr WideCosts kHopperWide{
    .launch = 0.0596,
    .first_bytes_rate = 1.64e+05,
    .memory_rate = 4.98e+06,
    .link_rate = 2.35e+05,
    .cache_rate = 1.59e+07,
    .memory_link_rate = 6.49e+04,
    .weight_latency = 0.755,
    .stage_rate = 5.57e+04,
    .x_latency = 0.654,
    .gather_latency = 1.82,
    .queue = 1.58e-05,
    .queue_before_parts = 3.97e-05,
    .reread = 1.16,
    .multiply = 0.000784,
    .multiply_bytes = 0.000495,
    .multiply_by_warps = 0.0019,
    .unit = 0.00675,
    .decode = 0.0104,
    .interference = 0.806,
    .load_power = 2.43e-07,
    .gather = 4.86e-06,
    .stage = 0.0245,
    .own_multiply = 0.464,
    .own_multiply_by_warps = 1.5,
    .stalls = 1.47,
    .promote = 0.00101,
    .promote_swapped = 0.000206,
    .span_latency = 0.0864,
    .task = 0.677,
    .store_from_lanes = 8.74e-05,
    .store_in_boxes = 4.05e-06,
    .store_pass = 0.24,
    .store_part = 4.64e-05,
    .part_sum = 0.386,
    .part_sum_rate = 1.52e+06,
    .routed_start = 0.5,
    .listing = 3.98,
    .cluster = 2.16,
    .cluster_sum = 0.413,
    .extra_step = 0.529,
    .extra_step_rate = 3.76e+06,
    .overlap_saving = 1.4,
    .overlap_saving_before_parts = 0.429,
    .doubling = 0.167,
    .doubling_in_fours = 0.96,
    .restart = 1.08,
    .lead = 0.16,
    .lead_saving = 3.24,
    .residents_after_step = 0.0694,
};

constexpr EinsumCosts kHopperEinsum{
    .runs = {.read_under_line = 12,
             .read_of_lines = 4,
             .write_of_sector = 14,
             .write_of_sectors = 3,
             .write_across_sectors = 128,
             .least_read = 29,
             .least_write = 80},
    .step_bytes = 3e6,
    .step_loads = 6e6,
    .tiled_start = 2,
    .least_tiled = 2.5,
    .tiled_share = 0.7,
    .crowding = 1.2,
    .shared_bytes = 128,
    .ring_turn = 90,
    .missed_load = 1100,
    .tile_barriers = 600,
    .tensor_copy = 40,
    .tensor_row = 1.3,
    .lane_copy = 2.5,
    .piece_request = 1.9,
    .short_request = 5,
    .waits = 1.1,
    .lone_waits = 1.4,
    .fragment_loads = 1.5,
    .end_bytes = 50,
    .nest_products = 64,
    .nest_load = 0.4,
    .block_bytes = 800,
};

/// Only Hopper has been measured, so an H200 stands in for the cards of the other targets.
Card h200(const ptx::Target& target) {
  return {.target = target,
          .sms = 132,
          .sms_in_fours = 112,
          .paired_shared_bytes = target.sm == 90 ? 113 << 10 : 0,
          .cached_bytes = 20e6,
          .bytes_in_flight = 40'000,
          .lead_steps = 6,
          .rates = kHopperRates,
          .skinny = kHopperSkinny,
          .wide = kHopperWide,
          .einsum = kHopperEinsum};
}

}  // namespace

const Card& card_for(const ptx::Target& target) {
  static const std::vector<Card> cards = [] {
    std::vector<Card> all;
    for (const ptx::Target& each : ptx::targets()) all.push_back(h200(each));
    return all;
  }();
  return cards.at(&target - ptx::targets().data());
}

const Card& common_card() { return card_for(*ptx::find_target("sm_90a")); }

}  // namespace ptxgen::emitters
