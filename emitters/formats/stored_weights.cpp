#include "emitters/formats/stored_weights.hpp"

namespace ptxgen::emitters {

using namespace dsl;

Value dense_pitch(model::Element element, const U32& columns) {
  return mul_wide(columns / info(element).block_values, U32{info(element).block_bytes});
}

Value row_pitch(model::Element element, std::optional<std::int64_t> stride, const U32& columns) {
  return stride ? Value{U64{bytes_of(element, *stride)}} : dense_pitch(element, columns);
}

WeightRow stored_row(const model::WeightFormat& format, const std::function<PlaneLines(const model::Plane&)>& lines_of,
                     const U32& row) {
  WeightRow found{.place = row % 8};
  for (const model::Plane& plane : format.planes()) {
    if (plane.role == model::PlaneRole::TensorScale) continue;
    const PlaneLines all = lines_of(plane);
    const U32 down = row / plane.rows;
    const int size = info(plane.element).block_bytes;
    if (plane.major == model::Major::K) {
      found.of(plane.role) = [=](const U32& column) {
        return all.first.at(all.own(column / plane.columns), all.pitch).at(down, size);
      };
    } else if (const Ptr line = all.first.at(all.own(down), all.pitch); plane.role == model::PlaneRole::Codes) {
      found.codes = line;
    } else {
      found.of(plane.role) = [=](const U32& column) { return line.at(column / plane.columns, size); };
    }
  }
  return found;
}

// The reciprocal of a tiny scale would overflow, so it comes as two factors.
MatrixScale load_matrix_scale(const model::WeightFormat& format, const Ptr& place) {
  const F32 scale = load(place, sizeof(float)).reinterpret(Type::F32);
  if (!format.tensor_scale_divides) return {scale};
  const F32 raise = select(abs(scale) < 0x1p-64F, 0x1p64F, 1.0F);
  return {1.0F / (scale * raise), raise};
}

std::array<model::Expr, 2> declare_weight_sizes(model::Kernel& kernel, const model::WeightFormat& format,
                                                const Extent& n, const Extent& k) {
  const int n_multiple = info(format.kind).n_multiple;
  return {declare(kernel, "n", n, n_multiple, n_multiple),
          declare(kernel, "k", k, format.k_multiple(), format.k_multiple())};
}

RunDecoder::RunDecoder(Kernel& k, const model::WeightFormat& format) : decoder_(make_decoder(format)) {
  const DecoderTraits& traits = decoder_->traits();
  if (traits.codebook) codebook_ = k.table(traits.codebook->name, traits.codebook->words);
  // A split run needs its whole segment.
  splits_runs_ = traits.split_runs && format.k_multiple() % kSegmentColumns == 0;
}

RunValues RunDecoder::weights(WeightRow row, const Run& run) const {
  row.codebook = codebook_;
  return decoder_->weights(row, run);
}

}  // namespace ptxgen::emitters
