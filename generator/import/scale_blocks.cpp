#include "generator/import/scale_blocks.hpp"

#include <algorithm>
#include <bit>
#include <vector>

namespace ptxgen::generator {
namespace {

constexpr std::int64_t kUsualSide = 128;

std::int64_t blocks_in(std::int64_t size, std::int64_t side) { return (size - 1) / side + 1; }

std::int64_t power_of_two_from(std::int64_t size) {
  return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(size)));
}

std::vector<std::int64_t> without_ones(std::vector<std::int64_t> shape) {
  std::erase(shape, 1);
  return shape;
}

/// One scale for a whole matrix, for each row or for each column.
std::vector<ScaleBlock> spanning_blocks(const StoredTensor& scales, const LayerShape& shape) {
  const std::int64_t side = std::max({kUsualSide, power_of_two_from(shape.n), power_of_two_from(shape.k)});
  const ScaleBlock whole = side <= model::kMaxLinearSize ? ScaleBlock{side, side} : ScaleBlock{shape.n, shape.k};
  const ScaleBlock row{1, shape.k}, column{shape.n, 1};
  // In a square matrix, only the axis of size 1 tells scales of rows from those of columns.
  const bool lies_across = scales.shape.size() > 1 && scales.shape.end()[-2] == 1 && scales.shape.back() == shape.k;
  return {whole, lies_across ? column : row};
}

/// Blocks whose sides are powers of two, for scales with an axis down the matrix and one across it.
std::vector<ScaleBlock> tiling_blocks(const StoredTensor& scales, const LayerShape& shape, bool is_method_stated) {
  const std::size_t rank = shape.matrices > 1 ? 3 : 2;
  const std::vector<std::int64_t> counts = scales.shape.size() > rank ? without_ones(scales.shape) : scales.shape;
  if (counts.size() != rank || scales.bytes == 0) return {};
  const std::int64_t down = counts.end()[-2], across = counts.back();
  const std::int64_t rows = power_of_two_from(blocks_in(shape.n, down));
  const std::int64_t columns = power_of_two_from(blocks_in(shape.k, across));
  if (down == shape.n) return {{1, columns}};

  // A single column of scales may as well have one for each of the unequal parts of a fused projection.
  if (across == 1 && (is_method_stated || shape.n % rows != 0)) return {};
  std::vector<ScaleBlock> blocks{{kUsualSide, kUsualSide}, {std::max(rows, columns), std::max(rows, columns)}};
  if (across > 1 && shape.n % rows == 0 && shape.k % columns == 0) blocks.push_back({rows, columns});
  return blocks;
}

}  // namespace

bool has_shape_of(const StoredTensor& tensor, const LayerShape& shape, const model::Plane& plane) {
  const auto [lines, values] = plane.shape(shape.n, shape.k);
  return without_ones(tensor.shape) == without_ones({shape.matrices, lines, values});
}

bool has_blocks_of(const StoredTensor& scales, const LayerShape& shape, ScaleBlock block) {
  return has_shape_of(scales, shape, {.rows = block[0], .columns = block[1]});
}

std::optional<ScaleBlock> find_block(const StoredTensor& scales, const LayerShape& shape,
                                     const Quantization& quantization) {
  std::vector<ScaleBlock> blocks{quantization.blocks.begin(), quantization.blocks.end()};
  const auto add = [&](const std::vector<ScaleBlock>& more) { blocks.insert(blocks.end(), more.begin(), more.end()); };
  if (quantization.blocks.empty() || quantization.has("strategy", "tensor") ||
      quantization.has("strategy", "channel")) {
    add(spanning_blocks(scales, shape));
  }
  if (quantization.blocks.empty()) add(tiling_blocks(scales, shape, !quantization.traits.empty()));
  const auto found = std::ranges::find_if(blocks, [&](ScaleBlock block) {
    return std::max(block[0], block[1]) <= model::kMaxLinearSize && has_blocks_of(scales, shape, block);
  });
  return found == blocks.end() ? std::nullopt : std::optional{*found};
}

}  // namespace ptxgen::generator
