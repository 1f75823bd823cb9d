// What every einsum lowers to: a nest of axes, and for each tensor a stride along each of them. A diagonal is a sum of
// strides, and a broadcast a stride of zero.
//
//     ij,jk->ik on [2, 3] and [3, 4]      axis   extent   in0   in1   out
//                                         i      2        3     0     4
//                                         k      4        0     1     1
//                                         j      3        1     4     (summed)
#pragma once

#include <vector>

#include "emitters/einsum/size.hpp"
#include "runtime/model/manifest.hpp"

namespace ptxgen::emitters {

/// Element [0, ..., 0] of a tensor.
struct TensorPlace {
  static constexpr int kWorkspace = -1;

  model::Element element = model::Element::F32;
  int operand = kWorkspace;
  Size offset;  ///< In bytes.
};

struct IndexAxis {
  Size extent;
  std::vector<Size> strides;  ///< In elements, one for each tensor.
};

/// The output is the sum, over `summed`, of the product of the inputs.
struct IndexProgram {
  /// The inputs, then the output, then the carry if there is one.
  std::vector<TensorPlace> tensors;
  int inputs = 0;
  /// The first of each changes fastest.
  std::vector<IndexAxis> kept, summed;
  /// For a sum that several launches share: whether this one adds to the last tensor. Each stores its total there, and
  /// in the output if that is another.
  std::optional<model::Expr> continues;

  int output() const { return inputs; }
};

/// The number of points that the axes span.
Size points(const std::vector<IndexAxis>& axes);

/// Drops axes of extent 1, fuses those that continue each other in every tensor, and puts first the ones along which
/// memory is densest.
IndexProgram simplified(IndexProgram program);

/// How much of each memory transaction is wasted if neighbouring lanes step along `axis`; lower is better.
double scatter(const IndexProgram& program, const IndexAxis& axis);

/// Every index and offset of the program is below one of these.
std::vector<Size> index_bounds(const IndexProgram& program);

/// If they are all at most this, 32 bits hold them, with a sign and room for a loop's last step.
inline constexpr std::int64_t kMostNarrowIndex = (std::int64_t{1} << 31) - (1 << 25);
inline constexpr std::int64_t kMostWideIndex = std::int64_t{1} << 61;

}  // namespace ptxgen::emitters
