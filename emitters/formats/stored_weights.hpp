// Weights where they lie in global memory.
#pragma once

#include "emitters/formats/decoder.hpp"
#include "emitters/kit/module_builder.hpp"

namespace ptxgen::emitters {

/// The operand of a plane, as lines of values: its rows or, if k is its major axis, its columns.
struct PlaneLines {
  dsl::Ptr first;
  dsl::Value pitch;
  dsl::U32 count;
  dsl::U32 first_own;  ///< Of those of one matrix.
  int step = 1;

  dsl::U32 own(const dsl::U32& line) const { return first_own + line * step; }
};

/// The bytes from one row of a dense operand to the next.
dsl::Value dense_pitch(model::Element element, const dsl::U32& columns);
/// The same for an operand that may have a `stride`, in elements.
dsl::Value row_pitch(model::Element element, std::optional<std::int64_t> stride, const dsl::U32& columns);

/// A row of the matrix whose planes `lines_of` finds.
WeightRow stored_row(const model::WeightFormat& format, const std::function<PlaneLines(const model::Plane&)>& lines_of,
                     const dsl::U32& row);

/// What all the weights of one matrix, or their products, are multiplied by.
struct MatrixScale {
  dsl::F32 first = 1.0F, second = 1.0F;

  dsl::F32 operator()(const dsl::F32& product) const { return product * first * second; }
};

/// From a format's tensor scale.
MatrixScale load_matrix_scale(const model::WeightFormat& format, const dsl::Ptr& place);

/// Declares `n` and `k` as launch variables where they are ranged, in the format's multiples, and gives both.
std::array<model::Expr, 2> declare_weight_sizes(model::Kernel& kernel, const model::WeightFormat& format,
                                                const Extent& n, const Extent& k);

/// Decodes whole weights from global memory, one run at a time.
class RunDecoder {
 public:
  RunDecoder(dsl::Kernel& k, const model::WeightFormat& format);

  /// What `Run::split` must be.
  bool splits_runs() const { return splits_runs_; }
  RunValues weights(WeightRow row, const Run& run) const;

 private:
  std::unique_ptr<Decoder> decoder_;
  dsl::Ptr codebook_;
  bool splits_runs_;
};

}  // namespace ptxgen::emitters
