#include "runtime/model/weight_rules.hpp"

#include <fmt/format.h>

#include "runtime/model/fail.hpp"
#include "runtime/model/magnitudes.hpp"
#include "runtime/model/scaled_floats.hpp"

namespace ptxgen::model {
namespace {

/// One matrix of valid format and lengths.
class MatrixCheck {
 public:
  MatrixCheck(const WeightGeometry& geometry, const MatrixBytes& matrix)
      : geometry_(geometry), format_(info(geometry.format.kind)), planes_(geometry.format.planes()), matrix_(matrix) {}

  void run() {
    for (std::size_t i = 1; i < planes_.size(); ++i) {
      if (planes_[i].role == PlaneRole::Scales) largest_scale_ = check_floats(i);
      if (planes_[i].role == PlaneRole::TensorScale) read_tensor_scale(i);
    }
    switch (format_.values) {
      case ValueRule::FiniteCodes:
        check_floats(0);
        return;
      case ValueRule::ScaledFloats:
        return check_scaled_floats(geometry_, matrix_);
      case ValueRule::ScaledCodes:
        return check_overflow();
      case ValueRule::FiniteFactors:
      case ValueRule::ScaledE2m1:
        return check_blocks();
    }
  }

 private:
  /// Gives the largest magnitude in the plane.
  double check_floats(std::size_t index) const {
    const Plane& plane = planes_[index];
    const Bytes bytes = matrix_.planes[index];
    if (const double largest = largest_magnitude(plane.element, bytes); std::isfinite(largest)) return largest;
    const std::size_t size = info(plane.element).block_bytes, width = plane.shape(geometry_.n, geometry_.k)[1];
    std::size_t at = 0;
    while (std::isfinite(largest_magnitude(plane.element, bytes.subspan(at, size)))) at += size;
    const std::string cause =
        size == 1 ? fmt::format("0x{:X}, a reserved {} code", load<std::uint8_t>(bytes, at),
                                plane.element == Element::E4M3 ? "E4M3" : "UE8M0")
                  : fmt::format("infinite or NaN; {} must be finite", index == 0 ? "weights" : "scales");
    fail(Status::BadWeights, "{}{}[{}, {}] (byte {}) is {}", plane.name(), matrix_.suffix, at / size / width,
         at / size % width, at, cause);
  }

  void read_tensor_scale(std::size_t index) {
    tensor_scale_ = check_floats(index);
    if (!geometry_.format.tensor_scale_divides) return;
    if (tensor_scale_ == 0)
      fail(Status::BadWeights, "tensor_scale{} is zero, and the weights are divided by it", matrix_.suffix);
    tensor_scale_ = 1 / tensor_scale_;
  }

  void check_blocks() const {
    const auto* const first = reinterpret_cast<const std::uint8_t*>(matrix_.codes().data());
    for (std::size_t start = 0; start < matrix_.codes().size(); start += format_.block.block_bytes) {
      for (const Factor& factor : format_.factors) {
        const std::uint16_t bits = factor.read(first + start);
        if (format_.values == ValueRule::ScaledE2m1) {
          check_scale_byte(factor, start, bits);
        } else if ((bits & 0x7C00) == 0x7C00) {
          refuse_factor(factor, start, "is infinite or NaN; it must be finite");
        }
      }
    }
  }

  void check_scale_byte(const Factor& factor, std::size_t start, std::uint16_t bits) const {
    const double scale = largest_magnitude(factor.element, matrix_.codes().subspan(start + factor.offset, 1));
    if (std::isnan(scale) || (factor.element == Element::E4M3 && bits >= 0x80))
      refuse_factor(factor, start, fmt::format("is 0x{:X}, a reserved code", bits));
    if (fits_f32(kE2M1.back(), scale * tensor_scale_)) return;
    const std::size_t scales = format_.factors.size(), share = (format_.block.block_bytes - scales) / scales;
    const Bytes codes = matrix_.codes().subspan(start + scales + factor.offset * share, share);
    const int largest =
        std::max<int>(largest_masked<std::uint8_t>(codes, 0x07), largest_masked<std::uint8_t>(codes, 0x70) >> 4);
    if (!fits_f32(kE2M1[largest], scale * tensor_scale_))
      refuse_factor(factor, start, fmt::format("overflows f32 times a code of {}", kE2M1[largest]));
  }

  [[noreturn]] void refuse_factor(const Factor& factor, std::size_t start, std::string_view cause) const {
    const std::size_t block = start / format_.block.block_bytes, in_row = geometry_.k / format_.block.block_values;
    fail(Status::BadWeights, "{} of block {} in row {} of w{} (byte {}) {}", factor.name, block % in_row,
         block / in_row, matrix_.suffix, start + factor.offset, cause);
  }

  /// Every code is valid, so under ordinary scales none need be read.
  void check_overflow() const {
    constexpr double kLargestCode = 128;
    if (fits_f32(kLargestCode, largest_scale_ * tensor_scale_)) return;
    const std::size_t size = info(planes_[1].element).block_bytes;
    for (std::int64_t row = 0; row < geometry_.n; ++row) {
      for (std::int64_t column = 0; column < geometry_.k; ++column) {
        const Bytes stored = matrix_.planes[1].subspan(index_in(planes_[1], row, column) * size, size);
        const double code = code_at(row, column), scale = largest_magnitude(planes_[1].element, stored) * tensor_scale_;
        if (fits_f32(code, scale)) continue;
        fail(Status::BadWeights,
             "weight [{}, {}] of w{} overflows f32: the magnitudes of its code and scale are {} and {:g}", row, column,
             matrix_.suffix, code, scale);
      }
    }
  }

  std::size_t index_in(const Plane& plane, std::int64_t row, std::int64_t column) const {
    const std::int64_t width = plane.shape(geometry_.n, geometry_.k)[1], down = row / plane.rows,
                       across = column / plane.columns;
    return plane.major == Major::N ? down * width + across : across * width + down;
  }

  /// Its magnitude, less its zero.
  double code_at(std::int64_t row, std::int64_t column) const {
    const std::size_t index = index_in(planes_[0], row, column);
    if (format_.codes == Element::I8) return std::abs(load<std::int8_t>(matrix_.codes(), index));
    if (format_.codes == Element::E2M1)
      return kE2M1[load<std::uint8_t>(matrix_.codes(), index / 2) >> index % 2 * 4 & 7];
    const auto nibble = [&](std::size_t plane) {
      const int place =
          planes_[plane].rows == 8 ? format_.nibbles.value().of_row[row % 8] : static_cast<int>(column % 8);
      return static_cast<int>(
          load<std::uint32_t>(matrix_.planes[plane], index_in(planes_[plane], row, column)) >> 4 * place & 15);
    };
    return std::abs(nibble(0) - (planes_.back().role == PlaneRole::Zeros ? nibble(2) + geometry_.format.zero_offset
                                                                         : format_.nibbles.value().usual_zero));
  }

  const WeightGeometry& geometry_;
  const WeightInfo& format_;
  std::vector<Plane> planes_;
  const MatrixBytes& matrix_;
  double largest_scale_ = 1, tensor_scale_ = 1;  ///< Magnitudes, by which weights are multiplied.
};

}  // namespace

void check_values(const WeightGeometry& geometry, const MatrixBytes& matrix) { MatrixCheck{geometry, matrix}.run(); }

}  // namespace ptxgen::model
