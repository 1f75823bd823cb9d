#include <array>
#include <limits>

#include "generator/check/linear/expectations.hpp"
#include "generator/check/random_values.hpp"
#include "generator/check/weights.hpp"

namespace ptxgen::generator {
namespace {

using emitters::LinearProblem;
using model::Element;
using OperandShape = emitters::StageOperand::Shape;

/// One expert gets a quarter of the slots, even several of one row, and an eighth name none. So that a few slots try
/// both cases, the first always names an expert, and the third never.
Bytes random_ids(const Matrix& ids, std::int64_t experts, Random& random) {
  using Limits = std::numeric_limits<std::int32_t>;
  const std::array<std::int64_t, 4> outside{-1, experts, Limits::min(), Limits::max()};
  const std::int64_t favourite = random.below(experts);
  Bytes bytes(ids.bytes());
  for (std::int64_t i = 0, strays = 0; i < ids.rows * ids.columns; ++i) {
    const std::int64_t kind = random.below(8);
    std::int64_t id = kind < 2 ? favourite : random.below(experts);
    if (i == 2 || (i > 2 && kind == 7)) id = outside[strays++ % outside.size()];
    store(&bytes[4 * i], static_cast<std::int32_t>(id));
  }
  return bytes;
}

class LinearChecker final : public MatrixChecker {
 public:
  LinearChecker(const LinearProblem& linear, std::vector<model::Variable> variables)
      : MatrixChecker(std::move(variables), linear.m, linear.n, linear.k),
        linear_(linear),
        stage_operands_(emitters::stage_operands(linear)) {
    for (int set = 0; set < linear.weight_sets(); ++set) {
      for (const model::Plane& plane : linear.weight.planes())
        planes_.emplace_back(emitters::operand_name(plane, set), plane);
    }
  }

  Layouts layouts(const Sizes& sizes) const override {
    const auto [m, n, k] = shape_at(sizes);
    const std::int64_t x_rows = m * linear_.x_slots(), w_rows = n * linear_.branches_in_matrix();
    Layouts all{{"x", {linear_.input, x_rows, k, linear_.x_stride.value_or(k)}},
                {"y", {linear_.output, m * linear_.y_slots(), n, linear_.y_stride.value_or(n)}}};
    for (const auto& [name, plane] : planes_) {
      const auto [lines, values] = plane.shape(w_rows, k);
      all[name] = dense(plane.element, linear_.matrices() * lines, values);
    }
    if (const std::int64_t columns = linear_.x_scale_columns())
      all["x_scales"] = dense(Element::F32, x_rows, (k - 1) / columns + 1);
    if (linear_.routed()) all["ids"] = dense(Element::I32, m, linear_.slots());
    if (linear_.norm) all["norm_weight"] = dense(linear_.input, 1, k);
    for (const auto& [name, shape] : stage_operands_) {
      // clang-format off
      switch (shape) {
        case OperandShape::WeightRows: all[name] = dense(linear_.output, linear_.matrices(), w_rows); break;
        case OperandShape::Slots:      all[name] = dense(Element::F32, m, linear_.slots()); break;
        case OperandShape::Output:     all[name] = all.at("y"); break;
      }
      // clang-format on
    }
    return all;
  }

  Operands seeded_operands(const Sizes& sizes, std::uint64_t seed, Operands operands) const override {
    const Layouts all = layouts(sizes);
    // In such rows a bias would drown or be drowned, and a gate would be flat.
    const bool beyond_f16 = linear_.input != Element::F16 && linear_.output != Element::F16 && linear_.stages.empty();
    Random random{seed};
    for (const auto& [name, plane] : planes_) {
      if (!operands.contains(name)) operands[name] = random_plane(plane.role, all.at(name), random);
    }
    for (const auto& [name, shape] : stage_operands_) {
      if (!operands.contains(name)) operands[name] = random_bias(all.at(name), random);
    }
    if (linear_.norm) operands["norm_weight"] = random_bias(all.at("norm_weight"), random);
    operands["x"] = random_activations(all.at("x"), beyond_f16, random);
    if (all.contains("x_scales")) operands["x_scales"] = random_x_scales(all.at("x_scales"), beyond_f16, random);
    if (linear_.routed()) operands["ids"] = random_ids(all.at("ids"), linear_.matrices(), random);
    if (const std::string_view scalar = info(linear_.weight.kind).scalar; !scalar.empty())
      operands[std::string{scalar}] = random_scales(dense(Element::F32, 1, 1), random);
    return operands;
  }

  Work work(const Sizes& sizes, std::optional<std::int64_t> named) const override {
    const auto [m, n, k] = shape_at(sizes);
    const std::int64_t y_rows = m * linear_.slots(), matrices = linear_.matrices();
    const std::int64_t in_use = linear_.routed() ? named.value_or(std::min(matrices, y_rows)) : matrices;
    Work work{.flops = 2 * static_cast<double>(y_rows * n) * static_cast<double>(linear_.branches() * k)};
    for (const auto& [name, matrix] : layouts(sizes)) {
      const bool is_weight = std::ranges::count(planes_, name, &NamedPlane::first) != 0;
      std::int64_t bytes = matrix.rows * matrix.row_bytes();
      const auto of_stage = std::ranges::find(stage_operands_, name, &emitters::StageOperand::name);
      if (is_weight || (of_stage != stage_operands_.end() && of_stage->shape == OperandShape::WeightRows))
        bytes = bytes / matrices * in_use;
      work.bytes += bytes;
      if (is_weight) work.weight_bytes += bytes;
    }
    return work;
  }

  Yardstick yardstick(const Sizes& sizes) const override {
    using Inputs = DenseProduct::Inputs;
    const auto [m, n, k] = shape_at(sizes);
    const Inputs inputs = linear_.input == Element::E4M3 ? Inputs::Fp8 : Inputs::Bf16;
    Yardstick yardstick{.rate_inputs = inputs};
    if (linear_.routed()) yardstick.experts = linear_.stack;
    if (!linear_.stack && linear_.branches() == 1)
      yardstick.peer = DenseProduct{linear_.x_scale_columns() != 0 ? Inputs::BlockFp8 : inputs, m, n, k};
    return yardstick;
  }

 private:
  using NamedPlane = std::pair<std::string, model::Plane>;

  std::vector<Reference::Expected> expect(const Layouts& layouts, const Operands& operands,
                                          std::int64_t budget) const override {
    return expect_linear(linear_, layouts, operands, budget);
  }

  LinearProblem linear_;
  std::vector<emitters::StageOperand> stage_operands_;
  std::vector<NamedPlane> planes_;
};

}  // namespace

std::unique_ptr<Checker> make_checker(const LinearProblem& linear, std::vector<model::Variable> variables) {
  return std::make_unique<LinearChecker>(linear, std::move(variables));
}

}  // namespace ptxgen::generator
