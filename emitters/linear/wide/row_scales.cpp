#include "emitters/linear/wide/row_scales.hpp"

namespace ptxgen::emitters {

using namespace dsl;

RowScales::RowScales(Kernel& k, const LinearOperands& operands, const WideGeometry& geometry, std::vector<U32> rows,
                     const U32& first_step)
    : k_(k),
      operands_(operands),
      step_columns_(geometry.step_columns),
      rows_(geometry.scales_sums ? std::move(rows) : std::vector<U32>{}),
      first_step_(first_step) {
  while (current_.size() < rows_.size()) {
    current_.emplace_back(k, 0.0F);
    next_.emplace_back(k, 0.0F);
  }
  load_four(first_step);
}

void RowScales::load_four(const U32& step) const {
  const U32 column = min((step + k_.lane() % tile::kQuadSize) * step_columns_, operands_.k - 1);
  Words scales(rows_.size());
  for (std::size_t i = 0; i < rows_.size(); ++i) scales[i] = load(operands_.x_scale(rows_[i], column), 4);
  for (std::size_t i = 0; i < rows_.size(); ++i) next_[i].set(scales[i].reinterpret(Type::F32));
}

void RowScales::begin(const U32& step, const Kernel::Body& wait) const {
  const Pred first = turn(step) == 0;
  for (std::size_t i = 0; i < rows_.size(); ++i) current_[i].set(select(first, next_[i].get(), current_[i].get()));
  wait();
  k_.when(first, [&] { load_four(step + tile::kQuadSize); });
}

F32 RowScales::of(const U32& step, int row) const {
  if (rows_.empty()) return 1.0F;
  return shuffle_from(current_[row].get(), k_.lane() / tile::kQuadSize * tile::kQuadSize + turn(step));
}

}  // namespace ptxgen::emitters
