#include "ptxgen/tile/reduce.hpp"

#include <algorithm>
#include <bit>
#include <stdexcept>

#include "ptxgen/dsl/convert.hpp"

namespace ptxgen::tile {

dsl::Value reduce(std::vector<dsl::Value> values, Combine combine) {
  for (std::size_t distance = 1; distance < values.size(); distance *= 2) {
    for (std::size_t i = 0; i + distance < values.size(); i += 2 * distance)
      values[i] = combine(values[i], values[i + distance]);
  }
  return values.at(0);
}

dsl::Value reduce_lanes(dsl::Value value, int lanes, Combine combine) {
  dsl::require_run_of_lanes(lanes);
  for (int distance = 1; distance < lanes; distance *= 2) value = combine(value, dsl::shuffle_xor(value, distance));
  return value;
}

std::vector<dsl::Value> reduce_warps(dsl::Kernel& k, std::vector<dsl::Value> values, const Warps& warps,
                                     const dsl::Ptr& scratch, Combine combine) {
  using namespace dsl;
  Words own;
  for (Value& value : values) {
    value = reduce_lanes(value, kWarpSize, combine);
    own.emplace_back(value.reinterpret(Type::U32));
  }
  if (warps.threads == kWarpSize) return values;

  const int bytes = 4 * static_cast<int>(values.size());
  store_words(scratch.at(k.thread().at_most(warps.threads - 1) / kWarpSize, bytes), own, k.lane() == 0);
  k.barrier(warps.barrier, warps.threads);
  for (std::size_t i = 0; i < values.size(); ++i) {
    std::vector<Value> of_warps(warps.threads / kWarpSize);
    for (int warp = 0; warp < std::ssize(of_warps); ++warp)
      of_warps[warp] = load_words(scratch + warp * bytes, bytes)[i].reinterpret(values[i].type());
    values[i] = reduce(of_warps, combine);
  }
  return values;
}

int reduction_bytes(const dsl::Kernel& k, const ThreadGroup& group, int values, dsl::Type type) {
  const bool spans_warps = group.size > 1 && group.size * group.stride > dsl::kWarpSize;
  return spans_warps ? k.threads() * values * bits(type) / 8 : 0;
}

std::vector<dsl::Value> reduce_threads(dsl::Kernel& k, std::vector<dsl::Value> values, const ThreadGroup& group,
                                       const dsl::Ptr& scratch, Combine combine) {
  using namespace dsl;
  const int span = group.size * group.stride;
  if (!std::has_single_bit(static_cast<unsigned>(span)))
    throw std::logic_error("the size and the stride of a group of threads must be powers of two");
  int distance = group.stride;
  for (; distance < std::min(span, kWarpSize); distance *= 2) {
    for (Value& value : values) value = combine(value, shuffle_xor(value, distance));
  }
  if (distance == span) return values;

  // What is left is one result in each warp of the group, `distance` threads apart.
  const Type type = values[0].type();
  const int size = bits(type) / 8;
  const auto place = [&](std::size_t value, int other) {
    return scratch.at(k.thread() + (value * k.threads() + other), size);
  };
  for (std::size_t i = 0; i < values.size(); ++i) {
    store_words(place(i, 0), size == 8 ? Words{split_words(values[i])[0], split_words(values[i])[1]}
                                       : Words{values[i].reinterpret(Type::U32)});
  }
  k.block_barrier();
  for (std::size_t i = 0; i < values.size(); ++i) {
    std::vector<Value> parts{values[i]};
    for (int other = distance; other < span; other += distance) {
      const Words words = load_words_if(group.rank(k.thread()) == 0, place(i, other), size);
      parts.push_back((size == 8 ? Value{join_words(words[0], words[1])} : Value{words[0]}).reinterpret(type));
    }
    values[i] = reduce(parts, combine);
  }
  return values;
}

PrefixSum prefix_sum(dsl::Kernel& k, const dsl::U32& value, const dsl::Ptr& scratch) {
  using namespace dsl;
  U32 through_lane = value;
  for (int distance = 1; distance < kWarpSize; distance *= 2) {
    const U32 earlier = shuffle_from(through_lane, (k.lane() - distance) % kWarpSize);
    through_lane = through_lane + select(k.lane() >= distance, earlier, 0);
  }
  const U32 warp = k.thread() / kWarpSize;
  store(scratch.at(warp, 4), through_lane, 4, k.lane() == kWarpSize - 1);
  k.block_barrier();
  const U32 of_warp = load(scratch.at(k.lane(), 4), 4, k.lane() < k.threads() / kWarpSize);
  return {reduce_lanes(select(k.lane() < warp, of_warp, 0), kWarpSize, sum) + (through_lane - value),
          reduce_lanes(of_warp, kWarpSize, sum)};
}

}  // namespace ptxgen::tile
