// What every einsum lowers to: a nest of axes, and for each tensor a stride along each of them. A diagonal is a sum of
// strides, and a broadcast a stride of zero.
//
//     ij,jk->ik on [2, 3] and [3, 4]      axis   extent   in0   in1   out
//                                         i      2        3     0     4
//                                         k      4        0     1     1
//                                         j      3        1     4     (summed)
#pragma once

#include <algorithm>
#include <vector>

#include "emitters/einsum/planning/arithmetic.hpp"
#include "emitters/einsum/planning/size.hpp"
#include "runtime/model/requirements.hpp"

namespace ptxgen::emitters {

/// Element [0, ..., 0] of a tensor.
struct TensorPlace {
  static constexpr int kWorkspace = -1;

  model::Element element = model::Element::F32;
  int operand = kWorkspace;
  Size offset;                                      ///< In bytes.
  int base_alignment = model::kWorkspaceAlignment;  ///< Of the operand or the workspace.

  /// Above 1, an F32 or a C64 is the sum of so many in bf16, the largest first. Each part is laid out as a tensor of
  /// its own, and the next lies `part_bytes` on, a multiple of 16.
  int parts = 1;
  Size part_bytes;

  /// A complex input is conjugated as it is read, and then multiplied by i to the power `turns`: -1, 0 or 1.
  bool conjugate = false;
  int turns = 0;

  /// What memory holds: of one part, and of either half of a complex number.
  model::Element stored() const { return parts > 1 ? model::Element::BF16 : real_element(element); }
  /// Of one part.
  int element_bytes() const { return info(stored()).block_bytes * (is_complex(element) ? 2 : 1); }

  /// The largest power of two, up to 16, that divides the address.
  int alignment() const { return offset.alignment(std::min(base_alignment, 16)); }
  model::Argument argument(int part = 0) const;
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
  /// The launch's alpha multiplies the sums. Unless they continue others, beta times the output is added.
  bool accumulates = false;
  Arithmetic arithmetic;

  int output() const { return inputs; }
  int element_bytes(int tensor) const { return tensors[tensor].element_bytes(); }

  /// What holds a whole sum, which is complex if an input is.
  model::Element sum_element() const;

  /// Whether the output depends on more than the sums.
  bool adds_to_earlier() const { return continues || accumulates; }

  /// Whether the output is the sums themselves, each in one piece.
  bool stores_plain_sums() const { return !adds_to_earlier() && tensors[output()].parts == 1; }

  /// "in0", "out" or "carry".
  std::string name_of(int tensor) const;

  /// Where axes have numbers, the kept ones come first.
  int axes() const { return static_cast<int>(kept.size() + summed.size()); }
  bool is_summed(int number) const { return number >= std::ssize(kept); }
  const IndexAxis& axis(int number) const { return is_summed(number) ? summed[number - kept.size()] : kept[number]; }
  IndexAxis& axis(int number) { return is_summed(number) ? summed[number - kept.size()] : kept[number]; }
  const Size& stride(int tensor, int number) const { return axis(number).strides[tensor]; }
};

/// The number of points that the axes span.
Size points(const std::vector<IndexAxis>& axes);

/// The numbers of the axes along which the tensor moves, from its shortest stride up.
std::vector<int> axes_of(const IndexProgram& program, int tensor);

bool moves_along_sum(const IndexProgram& program, int input);

/// The elements of the tensor that the program touches at the typical sizes, and their bytes.
double typical_elements(const IndexProgram& program, int tensor);
double typical_bytes(const IndexProgram& program, int tensor);

/// Whether an input is small enough to be kept in L1. If it bypassed L1, all blocks would queue for a few lines of L2.
inline bool stays_in_l1(const IndexProgram& program, int tensor) { return typical_bytes(program, tensor) <= 16 << 10; }

/// A key for remembering searches: `settings`, and then all that a search reads of the program.
std::vector<double> traits_of(const IndexProgram& program, const std::vector<int>& settings);

/// Drops axes of extent 1, fuses those that continue each other in every tensor, and puts first the ones along which
/// memory is densest.
IndexProgram simplified(IndexProgram program);

/// Whether the output is the one input in another order, and nothing else.
bool only_rearranges(const IndexProgram& program);

/// If the program only rearranges, its elements become integers of the same size, so that every NaN keeps its bits.
IndexProgram moving_bits_if_it_can(IndexProgram program);

/// How much of each memory transaction is wasted if neighbouring lanes step along `axis`; lower is better.
double scatter(const IndexProgram& program, const IndexAxis& axis);

}  // namespace ptxgen::emitters
