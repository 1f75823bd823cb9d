#include "emitters/einsum/planning/box.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "emitters/einsum/planning/memory_units.hpp"

namespace ptxgen::emitters {
namespace {

constexpr int kLeastAsyncBytes = 4;

/// The sides that follow each other in the tensor. All but the last span their whole axis.
Box contiguous_sides(const IndexProgram& program, int tensor, const Box& box) {
  Box chain;
  for (std::int64_t reach = 1;;) {
    const auto next = std::ranges::find_if(box, [&](const Side& side) {
      return program.stride(tensor, side.axis).constant() == reach && std::ranges::count(chain, side) == 0;
    });
    if (next == box.end()) return chain;
    chain.push_back(*next);
    const std::optional<std::int64_t> extent = program.axis(next->axis).extent.constant();
    if (!extent || *extent > next->length) return chain;
    reach *= *extent;
  }
}

/// The longest vector along `strand` that is aligned in every tile.
int aligned_vector(const IndexProgram& program, int tensor, const Box& strand, bool whole) {
  int vector =
      Size{volume(strand)}.alignment(std::max(program.tensors[tensor].alignment() / program.element_bytes(tensor), 1));
  for (int axis = 0; axis < program.axes(); ++axis) {
    if (std::ranges::count(strand, axis, &Side::axis) == 0) vector = program.stride(tensor, axis).alignment(vector);
  }
  if (!whole) return vector;
  return (program.axis(strand.back().axis).extent * (volume(strand) / strand.back().length)).alignment(vector);
}

}  // namespace

int volume(const Box& box) {
  int product = 1;
  for (const Side& side : box) product *= side.length;
  return product;
}

Box operator+(Box first, const Box& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

int length_along(const Box& box, int axis) {
  const auto side = std::ranges::find(box, axis, &Side::axis);
  return side == box.end() ? 1 : side->length;
}

std::string to_string(const Box& box) {
  std::string text;
  for (const auto [axis, length] : box) text += fmt::format("{}a{}:{}", text.empty() ? "" : "*", axis, length);
  return text;
}

Box clipped(const IndexProgram& program, Box box) {
  for (auto& [axis, length] : box) length = static_cast<int>(std::min<double>(length, program.axis(axis).extent.max()));
  return box;
}

Size tile_count(const IndexProgram& program, const Box& box) {
  Size count = 1;
  for (const auto [axis, length] : box) {
    const Size& extent = program.axis(axis).extent;
    if (extent.max() <= length) continue;
    count = count * Size{ceil_div(extent.expr(), length),
                         {std::ceil(extent.max() / length), std::ceil(extent.typical() / length)}};
  }
  return count;
}

double typical_tile_count(const IndexProgram& program, const Box& box) {
  double count = 1;
  for (const auto [axis, length] : box) count *= std::ceil(program.axis(axis).extent.typical() / length);
  return count;
}

double typical_fill(const IndexProgram& program, const Box& box) {
  double points = 1;
  for (const Side& side : box) points *= program.axis(side.axis).extent.typical();
  return points / typical_tile_count(program, box) / volume(box);
}

BoxView::BoxView(const IndexProgram& program, int viewed, const Box& box, Use use)
    : tensor(viewed), element_bytes(program.element_bytes(viewed)) {
  const Box chain = contiguous_sides(program, tensor, box);
  run_bytes = volume(clipped(program, chain)) * element_bytes;

  whole_sectors = run_bytes % kSectorBytes == 0;
  for (int axis = 0; axis < program.axes(); ++axis) {
    const Size step = program.stride(tensor, axis) * element_bytes;
    if (std::ranges::count(chain, axis, &Side::axis) == 0)
      whole_sectors &= step.alignment(kSectorBytes) == kSectorBytes;
  }

  std::ptrdiff_t fused = 1;
  if (use == Use::Staging && !chain.empty() && chain.front() == box.front()) {
    vector = aligned_vector(program, tensor, {chain.front()}, false);
    if (vector_bytes() < kLeastAsyncBytes) vector = 1;
  }
  for (std::ptrdiff_t count = 1; use == Use::Registers && count <= std::ssize(chain); ++count) {
    const int longer = aligned_vector(program, tensor, {chain.begin(), chain.begin() + count}, true);
    if (longer > vector) std::tie(vector, fused) = std::pair{longer, count};
    if (program.axis(chain[count - 1].axis).extent != chain[count - 1].length) break;
  }

  for (std::ptrdiff_t i = 0; i < std::ssize(chain); ++i) {
    if (i == 0 || i >= fused) strands.emplace_back();
    strands.back().push_back(chain[i]);
  }
  for (const Side& side : box) {
    if (std::ranges::count(chain, side) == 0) strands.push_back({side});
  }
}

int BoxView::vectors() const {
  int elements = 1;
  for (const Box& strand : strands) elements *= volume(strand);
  return elements / vector;
}

}  // namespace ptxgen::emitters
