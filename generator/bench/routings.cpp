#include "generator/bench/routings.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "generator/check/random.hpp"

namespace ptxgen::generator {
namespace {

/// Moves a uniform choice of `count` items to the front.
void draw(std::vector<std::int32_t>& items, std::int64_t count, Random& random) {
  for (std::int64_t i = 0; i < count; ++i) std::swap(items[i], items[i + random.below(std::ssize(items) - i)]);
}

}  // namespace

Routings::Routings(const emitters::WeightStack& stack, std::int64_t rows) : experts_(stack.matrices) {
  constexpr std::int32_t kUnused = -1;
  std::iota(experts_.begin(), experts_.end(), 0);
  std::vector<std::int32_t> rank_of(stack.matrices, kUnused);
  Random random{0};
  for (std::int64_t row = 0; row < rows; ++row) {
    draw(experts_, stack.slots, random);
    for (std::int64_t slot = 0; slot < stack.slots; ++slot) {
      std::int32_t& rank = rank_of[experts_[slot]];
      if (rank == kUnused) rank = static_cast<std::int32_t>(named_++);
      ranks_.push_back(rank);
    }
  }
  draw(experts_, stack.matrices, random);
}

std::int64_t Routings::count() const { return std::ssize(experts_) / std::max<std::int64_t>(named_, 1); }

Bytes Routings::ids(std::int64_t routing) const {
  Bytes bytes(4 * ranks_.size());
  for (std::size_t i = 0; i < ranks_.size(); ++i) store(&bytes[4 * i], experts_.at(routing * named_ + ranks_[i]));
  return bytes;
}

}  // namespace ptxgen::generator
