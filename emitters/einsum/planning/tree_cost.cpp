#include "emitters/einsum/planning/tree_cost.hpp"

namespace ptxgen::emitters {

double ProductShape::scratch_bytes(const Tiling& tiling) const {
  const auto copy = [&](bool is_input) { return is_input ? tiling.input_copy : tiling.temporary_copy; };
  return depth * batch *
         (rows * copy(a_is_input) + columns * copy(b_is_input) + std::min(rows, columns) * tiling.expansion);
}

StepCost fastest_way(const Network& network, double bytes, double loads, const ProductShape* product) {
  const Card& card = *network.card;
  const double launch = card.rates.launch_microseconds;
  // An index kernel runs at the pace of memory or, with no tiles to reuse what it loads, at that of its loads.
  StepCost best{
      launch + std::max(bytes / card.einsum.step_bytes, (network.is_complex ? 2 : 1) * loads / card.einsum.step_loads)};
  if (!product) return best;

  // Tiles take longer to start, and round short sides up.
  constexpr double kLeastLongSide = 64, kLeastSide = 8, kTileSums = 128 * 128;
  const auto [rows, columns, depth, batch, a_is_input, b_is_input] = *product;
  const double products = std::max({rows, columns, kLeastLongSide}) * std::max(std::min(rows, columns), kLeastSide) *
                          std::max(depth, kLeastSide) * batch;
  const double crowding = rows * columns * batch < card.sms * kTileSums ? card.einsum.crowding : 1;
  const bool of_inputs = a_is_input && b_is_input;
  for (const Tiling& tiling : of_inputs ? network.of_inputs : network.with_temporary) {
    double time = launch + card.einsum.tiled_start +
                  std::max(bytes / card.einsum.step_bytes, crowding * products / tiling.products);
    if (tiling.has_copies()) time += 2 * (launch + product->scratch_bytes(tiling) / card.einsum.step_bytes);
    if (time < best.microseconds) best = {time, &tiling};
  }
  return best;
}

ProductShape shape_of(const Network& network, const Tree& tree, const TreeStep& step, std::array<int, 2> pair,
                      const std::vector<double>& extents) {
  ProductShape shape{.a_is_input = pair[0] < network.input_count(), .b_is_input = pair[1] < network.input_count()};
  for (const int axis : step.axes) {
    const bool in_a = tensor_axes(network, tree, pair[0]).has(axis),
               in_b = tensor_axes(network, tree, pair[1]).has(axis);
    double& kept = in_a == in_b ? shape.batch : in_a ? shape.rows : shape.columns;
    double& role = step.result.has(axis) ? kept : shape.depth;
    // All four must have a finite product.
    constexpr double kMost = 1e70;
    role = std::min(role * extents[axis], kMost);
  }
  return shape;
}

StepCost cost_of(const Network& network, const Tree& tree, const TreeStep& step, bool is_last,
                 const std::vector<double>& extents) {
  double bytes = volume(step.result, extents) * (is_last ? network.output_bytes : network.temporary_bytes);
  for (const int operand : step.operands) {
    bytes += volume(tensor_axes(network, tree, operand), extents) *
             (operand < network.input_count() ? network.input_bytes[operand] : network.temporary_bytes);
  }
  const double loads = volume(step.axes, extents) * static_cast<double>(step.operands.size());
  const auto pair = product_pair(network, tree, step);
  if (!pair) return fastest_way(network, bytes, loads, nullptr);
  const ProductShape product = shape_of(network, tree, step, *pair, extents);
  return fastest_way(network, bytes, loads, &product);
}

double copied_bytes(const Network& network, const Tree& tree, const std::vector<double>& extents) {
  double most = 0;
  for (const TreeStep& step : tree) {
    const Tiling* tiling = cost_of(network, tree, step, &step == &tree.back(), network.extents).tiling;
    if (!tiling) continue;
    most = std::max(
        most, shape_of(network, tree, step, product_pair(network, tree, step).value(), extents).scratch_bytes(*tiling));
  }
  return most;
}

double microseconds(const Network& network, const Tree& tree, const std::vector<double>& extents) {
  double total = 0;
  for (const TreeStep& step : tree) total += cost_of(network, tree, step, &step == &tree.back(), extents).microseconds;
  return total;
}

}  // namespace ptxgen::emitters
