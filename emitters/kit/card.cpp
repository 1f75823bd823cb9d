#include "emitters/kit/card.hpp"

#include <array>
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
    .double_lane_products = 64,
    .integer_products = 2700,
    .small_float_products = 0,
};
constexpr double kH200Gigabytes = 4800;

/// NVIDIA's figures for a card that has not been measured. Products are those of a multiprocessor in a cycle, with f32
/// or 32-bit sums.
struct DataSheet {
  std::string_view target, name;
  int sms, shared_kib;
  double megahertz, gigabytes, cache_megabytes;
  double halves, integers, small_floats, lanes, doubles;
};

// clang-format off
constexpr auto kDataSheets = std::to_array<DataSheet>({
    {"sm_75",   "RTX 2080 Ti",  68,  65, 1545,  616, 5.5,  256, 1024,    0,  64,  2},
    {"sm_80",   "A100",        108, 164, 1410, 2039,  40, 1024, 2048,    0,  64, 32},
    {"sm_86",   "RTX 3090",     82, 100, 1695,  936,   6,  256, 1024,    0, 128,  2},
    {"sm_89",   "RTX 4090",    128, 100, 2520, 1008,  72,  256, 1024,  512, 128,  2},
    {"sm_120",  "RTX 5090",    170, 100, 2407, 1792,  96,  256, 1024,  512, 128,  2},
    {"sm_120a", "RTX 5090",    170, 100, 2407, 1792,  96,  256, 1024, 1024, 128,  2},
});
// clang-format on

/// What no data sheet has is an H200's, in proportion to the clock and the multiprocessors.
Card predicted_card(const ptx::Target& target, const DataSheet& sheet) {
  Card card = measured_card(target);
  const double clock = sheet.megahertz / card.rates.cycles, memory = sheet.gigabytes / kH200Gigabytes;
  card.rates.cycles = sheet.megahertz;
  card.rates.memory_bytes *= memory;
  card.rates.cache_bytes *= clock * sheet.sms / card.sms;
  card.rates.sm_bytes *= clock;
  card.rates.warp_products = sheet.halves;
  card.rates.integer_products = sheet.integers;
  card.rates.small_float_products = sheet.small_floats;
  card.rates.lane_products = sheet.lanes;
  card.rates.double_products = card.rates.double_lane_products = sheet.doubles;

  SkinnyCosts& skinny = card.skinny;
  skinny.memory_rate *= memory;
  skinny.link_rate *= clock;
  skinny.multiply *= kHopperRates.warp_products / sheet.halves;
  for (double* time : {&skinny.decode, &skinny.decode_integers, &skinny.multiply, &skinny.scale, &skinny.scale_halves,
                       &skinny.prepare, &skinny.warp_copy})
    *time /= clock;

  card.name = sheet.name;
  card.sms = card.sms_in_fours = sheet.sms;
  card.sm_shared_bytes = sheet.shared_kib << 10;
  card.cached_bytes = sheet.cache_megabytes * 1e6 / 3;
  return card;
}

}  // namespace

Card measured_card(const ptx::Target& target) {
  return {.target = target,
          .name = "H200",
          .sms = 132,
          .sm_shared_bytes = 228 << 10,
          .sms_in_fours = 112,
          .paired_shared_bytes = target.sm == 90 ? 113 << 10 : 0,
          .cached_bytes = 20e6,
          .bytes_in_flight = 40'000,
          .lead_steps = 6,
          .rates = kHopperRates,
          .skinny = target.has(ptx::Feature::BulkCopies) ? kHopperSkinny : kHopperSkinnyByLanes,
          .wide = kHopperWide,
          .pipeline = kHopperPipeline,
          .einsum = kHopperEinsum};
}

const Card& card_for(const ptx::Target& target) {
  static const std::vector<Card> cards = [] {
    std::vector<Card> all;
    for (const ptx::Target& each : ptx::targets()) {
      const auto* const sheet = std::ranges::find(kDataSheets, each.name, &DataSheet::target);
      all.push_back(sheet == kDataSheets.end() ? measured_card(each) : predicted_card(each, *sheet));
    }
    return all;
  }();
  return cards.at(&target - ptx::targets().data());
}

const Card& common_card() { return card_for(*ptx::find_target("sm_90a")); }

}  // namespace ptxgen::emitters
