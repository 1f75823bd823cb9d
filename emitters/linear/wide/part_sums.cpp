#include "emitters/linear/wide/part_sums.hpp"

#include "ir/tile/running_sums.hpp"
#include "ptxgen/dsl/warp.hpp"

namespace ptxgen::emitters {

using namespace dsl;
using tile::kMmaColumns;

constexpr int kLaneSums = 4, kLaneBytes = kLaneSums * 4;
/// Loads that a lane has in flight.
constexpr int kMostLoads = 12;

PartSums::PartSums(EntryBuilder& k, const WidePlan& plan)
    : k_(k), plan_(plan), slots_(k.pointer("part_sums", plan.part_sums, kLaneBytes)) {}

Ptr PartSums::at(const U32& slot, const U32& warp, int sum_tile, const U32& first_column) const {
  const U32 fragment =
      (warp * plan_.geometry.sum_tiles + sum_tile) * (plan_.schedule.width / kMmaColumns) + first_column / kMmaColumns;
  return slots_.at(slot, plan_.geometry.part_bytes).at(fragment * kWarpSize + k_.lane(), kLaneBytes);
}

void PartSums::store(const U32& slot, const U32& warp, const TileSums& sums) const {
  for (int i = 0; i < std::ssize(sums); ++i) {
    const std::vector<Value>& values = sums[i].values();
    for (int first = 0; first < std::ssize(values); first += kLaneSums) {
      Words words(kLaneSums);
      for (int j = 0; j < kLaneSums; ++j) words[j] = values[first + j].reinterpret(Type::U32);
      store_words(at(slot, warp, i, sums[i].first_column()) + first / kLaneSums * kWarpSize * kLaneBytes, words);
    }
  }
}

TileSums PartSums::add(const Range& slots, const U32& warp, const TileSums& places) const {
  const int each = static_cast<int>(places[0].values().size()), count = each * static_cast<int>(places.size());
  const int together = std::clamp(kMostLoads * kLaneSums / count, 1, plan_.schedule.splits + 1);
  const tile::RunningSums<Value> totals(k_, count);
  k_.loop("slots", {slots.begin, slots.end, slots.step * together}, [&](const U32& first) {
    std::vector<Value> sums = totals.get();
    for (int next = 0; next < together; ++next) {
      const U32 slot = first + slots.step * next;
      for (int i = 0; i < count; i += kLaneSums) {
        const Ptr from =
            at(slot, warp, i / each, places[0].first_column()) + i % each / kLaneSums * kWarpSize * kLaneBytes;
        const Words words = load_words_if(slot < slots.end, from, kLaneBytes);
        for (int j = 0; j < kLaneSums; ++j) sums[i + j] = sums[i + j] + words[j].reinterpret(Type::F32);
      }
    }
    totals.set(sums);
  });
  return with_values(places, totals.get());
}

}  // namespace ptxgen::emitters
