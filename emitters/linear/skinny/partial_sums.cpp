#include "emitters/linear/skinny/partial_sums.hpp"

#include <algorithm>
#include <span>

#include "ptxgen/tile/reduce.hpp"

namespace ptxgen::emitters {

using namespace dsl;

PartialSums::PartialSums(Kernel& k, const SkinnySchedule& schedule, const SkinnyGeometry& geometry)
    : k_(k), schedule_(schedule), geometry_(geometry), panel_rows_(schedule.panel_bands * geometry.band_rows) {
  if (schedule.splits > 1) cluster_sum_.emplace(k, geometry.cluster_sum, geometry.cluster_region.in(k.shared_memory()));
}

tile::Layout PartialSums::row_of_place() const {
  if (geometry_.codes.strips == 0) return {{geometry_.band_rows, 1}};
  return {{2, 1}, {geometry_.codes.strips, geometry_.codes.strip_rows}, {schedule_.row_warps, 2}};
}

Ptr PartialSums::at(const U32& k_warp, const U32& x_row, const U32& place) const {
  const U32 index = (k_warp * schedule_.x_rows + x_row) * geometry_.partial_pitch + place;
  return geometry_.partial_region.in(k_.shared_memory()).at(index, sizeof(float));
}

void PartialSums::add(const U32& k_warp, const U32& place, const std::vector<RowSums>& sums, const Pred& begun) const {
  std::vector<Words> updated;
  for (const RowSums& row : sums) {
    Words words = load_words(at(k_warp, row.x_row, place), 8, select(begun & row.owned, 8, 0));
    for (int i = 0; i < 2; ++i) {
      const F32 sum = begun.is(0) ? F32{row.values[i] * row.factor}
                                  : F32{fma(row.values[i], row.factor, words[i].reinterpret(Type::F32))};
      words[i] = sum.reinterpret(Type::U32);
    }
    updated.push_back(words);
  }
  for (std::size_t i = 0; i < sums.size(); ++i)
    store_words(at(k_warp, sums[i].x_row, place), updated[i], sums[i].owned);
}

PartialSums::RowPair PartialSums::row_pair(const U32& index, const U32& rows) const {
  const U32 row = index % (panel_rows_ / 2) * 2;
  return {index / (panel_rows_ / 2), row, (index < geometry_.row_pairs) & (row < rows)};
}

std::vector<F32> PartialSums::block_totals(const RowPair& pair) const {
  const int band_rows = geometry_.band_rows;
  const U32 place =
      pair.row / band_rows * (geometry_.branches * band_rows) + row_of_place().inverse()(pair.row % band_rows);
  std::vector<F32> totals;
  for (int half = 0; half < 2; ++half) {
    for (int branch = 0; branch < geometry_.branches; ++branch) {
      std::vector<Value> sums(schedule_.k_warps);
      for (int warp = 0; warp < schedule_.k_warps; ++warp) {
        const Pred had_a_step = k_.rank_in_cluster() * schedule_.k_warps + warp < geometry_.steps;
        const Words both = load_words_if(pair.exists & had_a_step, at(warp, pair.x_row, place + branch * band_rows), 8);
        sums[warp] = both[half].reinterpret(Type::F32);
      }
      totals.emplace_back(tile::reduce(sums, tile::sum));
    }
  }
  return totals;
}

void PartialSums::finish(const U32& warp, const U32& rows, const Output& output) const {
  const int branches = geometry_.branches;
  const auto put_out = [&](const RowPair& pair, std::span<const F32> totals) {
    output(pair.x_row, pair.row, {totals.begin(), totals.begin() + branches}, pair.exists);
    output(pair.x_row, pair.row + 1, {totals.begin() + branches, totals.begin() + 2 * branches},
           pair.exists & (pair.row + 1 < rows));
  };
  wait_for_consumers();
  if (!cluster_sum_) {
    const int threads = geometry_.consumers * kWarpSize;
    return k_.loop("outputs", {k_.thread().at_most(threads - 1), geometry_.row_pairs, threads}, [&](const U32& index) {
      const RowPair pair = row_pair(index, rows);
      put_out(pair, block_totals(pair));
    });
  }

  const int warps = geometry_.cluster_sum.warps;
  k_.when(warp < warps, [&] {
    std::vector<RowPair> pairs;
    std::vector<F32> parts;
    for (int first = 0; first < geometry_.row_pairs; first += warps * kWarpSize) {
      pairs.push_back(row_pair(first + k_.thread().at_most(warps * kWarpSize - 1), rows));
      std::ranges::copy(block_totals(pairs.back()), std::back_inserter(parts));
    }
    parts.resize(geometry_.cluster_sum.values);
    cluster_sum_->add(0, warp.at_most(warps - 1), parts, [&](const std::vector<F32>& totals) {
      for (std::size_t i = 0; i < pairs.size(); ++i) put_out(pairs[i], std::span{totals}.subspan(i * 2 * branches));
    });
  });
}

void PartialSums::wait_for_consumers() const { k_.barrier(kConsumersBarrier, geometry_.consumers * kWarpSize); }

}  // namespace ptxgen::emitters
