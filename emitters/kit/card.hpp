// The card that a target's schedules are chosen for. They are right on any card that runs the target.
#pragma once

#include <algorithm>

#include "emitters/kit/costs.hpp"
#include "ptxgen/ptx/target.hpp"

namespace ptxgen::emitters {

/// Amounts for each microsecond, unless they say otherwise.
struct Rates {
  double launch_microseconds;
  double cycles;
  double memory_bytes;
  double cache_bytes;  ///< From L2, for all multiprocessors, when they read the same tiles.
  double sm_bytes;     ///< What one alone can take or give.
  /// The products that a multiprocessor adds in a cycle, at best: on its tensor cores, and in its lanes in f32.
  double warpgroup_products, warp_products, double_products, lane_products;
  double double_lane_products;
  double integer_products;
  double small_float_products;  ///< With mma.sync on E4M3; 0 if that is not an instruction of its own.
};

struct Card {
  const ptx::Target& target;
  std::string_view name;
  int sms;
  int sm_shared_bytes;  ///< Of a multiprocessor, for all its blocks.
  int sms_in_fours;     ///< What clusters of four can use, since none spans two sets of multiprocessors.
  /// The most shared memory with which a block leaves room for one of the next launch; 0 if that gains nothing.
  int paired_shared_bytes;
  double cached_bytes;  ///< What L2 keeps of data that all multiprocessors read.
  /// Of weights, on a multiprocessor. More only wait in memory's queues, ahead of x.
  int bytes_in_flight;
  /// How many steps before its end a wide block lets the next launch start. With fewer, some blocks have ended by then,
  /// and the next launch puts two blocks on their multiprocessors.
  int lead_steps;
  Rates rates;
  SkinnyCosts skinny;
  WideCosts wide;
  PipelineCosts pipeline;
  EinsumCosts einsum;

  /// What each block can have if a multiprocessor runs `residents` of them. Each costs it 1 KiB more than it asks for.
  int shared_bytes(int residents) const { return std::min(sm_shared_bytes / residents - 1024, target.shared_bytes); }

  /// A launch that leaves no more multiprocessors idle counts as filling the card.
  int few_idle_sms() const { return sms / 16; }
};

const Card& card_for(const ptx::Target& target);

/// The card that the costs were fitted on, which can run the code of older targets too.
Card measured_card(const ptx::Target& target);

/// For what must be the same on every target, such as the order of an einsum's steps.
const Card& common_card();

}  // namespace ptxgen::emitters
