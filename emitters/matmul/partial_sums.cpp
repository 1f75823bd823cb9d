#include "emitters/matmul/partial_sums.hpp"

#include "ir/tile/reduce.hpp"

namespace ptxgen::emitters {

using namespace dsl;

PartialSums::PartialSums(Kernel& k, const SkinnySchedule& schedule, const SkinnyGeometry& geometry)
    : k_(k), schedule_(schedule), geometry_(geometry) {}

tile::Layout PartialSums::row_of_place() const {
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
      const F32 sum = begun.is(0) ? row.values[i] : F32{words[i].reinterpret(Type::F32) + row.values[i]};
      words[i] = sum.reinterpret(Type::U32);
    }
    updated.push_back(words);
  }
  for (std::size_t i = 0; i < sums.size(); ++i)
    store_words(at(k_warp, sums[i].x_row, place), updated[i], sums[i].owned);
}

void PartialSums::finish(const U32& rows, const Output& output) const {
  wait_for_consumers();
  const int band_rows = geometry_.band_rows, panel_rows = schedule_.panel_bands * band_rows;
  const int threads = geometry_.consumers * kWarpSize;
  k_.loop("outputs", {k_.thread().at_most(threads - 1), schedule_.x_rows * panel_rows, threads}, [&](const U32& index) {
    const U32 x_row = index / panel_rows, row = index % panel_rows;
    k_.when(row < rows, [&] {
      const U32 place = row / band_rows * (geometry_.planes * band_rows) + row_of_place().inverse()(row % band_rows);
      std::vector<F32> totals;
      for (int plane = 0; plane < geometry_.planes; ++plane) {
        std::vector<Value> sums(schedule_.k_warps);
        for (int warp = 0; warp < schedule_.k_warps; ++warp)
          sums[warp] = load(at(warp, x_row, place + plane * band_rows), 4).reinterpret(Type::F32);
        totals.emplace_back(tile::reduce(sums, tile::sum));
      }
      output(x_row, row, totals);
    });
  });
}

void PartialSums::wait_for_consumers() const { k_.barrier(1, geometry_.consumers * kWarpSize); }

}  // namespace ptxgen::emitters
