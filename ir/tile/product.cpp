#include "ir/tile/product.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "ptxgen/dsl/convert.hpp"

namespace ptxgen::tile {
namespace {

using namespace dsl;
using ptx::Op;

constexpr int kDepthBytes = 32;

/// How wgmma names a tile from this row and depth on.
U64 descriptor(const SharedTile& tile, int row, int depth) {
  // The leading offset steps to the next panel, and the stride offset down eight rows. They trade places in a
  // transposed tile with no swizzle, and the first is unused where one panel holds all of an MMA's depth.
  const Panels& panels = tile.panels;
  const bool swizzled = panels.width > Panels::kChunkBytes;
  int leading = swizzled && !tile.transposed ? Panels::kChunkBytes : panels.pitch(), stride = 8 * panels.width;
  if (tile.transposed && !swizzled) std::swap(leading, stride);
  const std::uint32_t mode = swizzled ? std::bit_width<unsigned>(kSwizzleBytes / panels.width) : 0;
  const U32 start = tile.memory.address() >> 4 & 0x3FFF;
  // ptxas adds to a whole descriptor in fewer instructions than it puts one together.
  return join_words(start | leading >> 4 << 16, mode << 30 | stride >> 4) + (tile.bytes_to(row, depth) >> 4);
}

}  // namespace

void add_warp_product(Accumulator& sums, Type type, const std::function<std::vector<FragmentA>(std::size_t)>& a,
                      const SharedTile& b, int depth, const Kernel::Body& after_loads) {
  const int width = static_cast<int>(sums.columns().size()) * kQuadSize;
  std::vector<FragmentB> columns;
  for (int first = 0; first < width; first += 2 * kMmaColumns) {
    const Words pairs =
        load_matrices(b.square_across(sums.first_column() + first, depth, sums.lane(), width - first), b.transposed);
    columns.insert(columns.end(), {{pairs[0], pairs[1]}, {pairs[2], pairs[3]}});
  }
  std::vector<std::vector<FragmentA>> rows;
  while (rows.size() < sums.first_rows().size()) rows.push_back(a(rows.size()));
  if (after_loads) after_loads();
  for (std::size_t fragment = 0; fragment < rows.size(); ++fragment) {
    for (const FragmentA& part : rows[fragment]) {
      for (int i = 0; i < width / kMmaColumns; ++i)
        sums.update(fragment, i, [&](const FragmentC& c) { return MmaAtom::of(type)(part, columns[i], c); });
    }
  }
}

WarpgroupProduct::WarpgroupProduct(Kernel& k, const std::vector<const Ring*>& rings) : k_(k) {
  readers_.reserve(rings.size());
  for (const Ring* ring : rings) readers_.emplace_back(*ring);
}

// The last wait may not lie where a path around the loop joins, or ptxas moves reads of the sums above it.
void WarpgroupProduct::loop(const Range& steps, const std::function<void(const U32&)>& body) {
  k_.loop("steps", steps, body, [&] { wait(0); });
  for (const RingReader& reader : readers_) reader.free_newest();
}

std::vector<Ptr> WarpgroupProduct::take() {
  std::vector<Ptr> stages;
  stages.reserve(readers_.size());
  for (const RingReader& reader : readers_) stages.push_back(reader.take());
  const auto by_lanes =
      std::ranges::find_if(readers_, [](const RingReader& reader) { return reader.ring().shape().lanes_fill_tiles; });
  if (by_lanes != readers_.end()) fence(by_lanes->ring());
  has_taken_ = true;
  return stages;
}

void WarpgroupProduct::fence(const Ring& ring) const {
  if (ring.shape().lanes_fill_tiles) k_.emit({Op::FenceProxyAsync});
}

void WarpgroupProduct::start(const std::function<void()>& adds) const {
  k_.emit({Op::WarpgroupFence});
  adds();
  k_.emit({Op::WarpgroupCommit});
}

void WarpgroupProduct::wait(int pending) {
  k_.emit({Op::WarpgroupWait}, {pending});
  if (!std::exchange(has_taken_, false)) return;
  for (const RingReader& reader : readers_) reader.free_earlier();
}

void WarpgroupProduct::overlap(const std::function<void()>& adds) {
  start(adds);
  wait(1);
}

void WarpgroupProduct::multiply(Op op, Type source, Sums sums, const std::vector<Value>& operands) const {
  std::vector<Value> inputs;
  for (const Var& sum : sums) inputs.push_back(sum.in_place());
  inputs.insert(inputs.end(), operands.begin(), operands.end());
  k_.emit({op, Type::F32, source, 2 * static_cast<int>(sums.size())}, inputs);
}

void WarpgroupProduct::add(Sums sums, Type type, const FragmentA& a, const SharedTile& b, int depth) const {
  multiply(Op::WarpgroupMma, type, sums,
           {a[0], a[1], a[2], a[3], descriptor(b, 0, depth), 1, 1, 1, b.transposed ? 1 : 0});
}

void WarpgroupProduct::add(std::span<const Sums> fragments, Type type, const SharedTile& a, int pitch,
                           const SharedTile& b, Depths depths) const {
  for (int depth = depths.begin; depth < depths.end; depth += kDepthBytes / a.element_bytes) {
    for (int i = 0; i < std::ssize(fragments); ++i) {
      const bool continues = (type != Type::E4M3 && !depths.from_zero) || depth != depths.begin;
      std::vector<Value> operands{descriptor(a, i * pitch, depth), descriptor(b, 0, depth), continues ? 1 : 0, 1, 1};
      if (type != Type::E4M3) operands.insert(operands.end(), {a.transposed ? 1 : 0, b.transposed ? 1 : 0});
      multiply(Op::WarpgroupMmaShared, type, fragments[i], operands);
    }
  }
}

}  // namespace ptxgen::tile
