// Ordinary weights are cleared by their largest bit patterns, and under huge scales each scale becomes the largest
// pattern that it allows. All of these loops are ones that compilers vectorise.
#include "runtime/model/scaled_floats.hpp"

#include <vector>

#include "runtime/model/fail.hpp"
#include "runtime/model/magnitudes.hpp"

namespace ptxgen::model {
namespace {

constexpr std::uint8_t kE4M3One = 0x38;
constexpr std::uint8_t kE4M3Largest = 0x7E;
constexpr std::uint8_t kLargestExponent = 254;  ///< Of a finite scale of any type, with its bias.

double code_at(Element element, Bytes row, std::size_t column) {
  if (element == Element::E4M3) return kE4M3[load<std::uint8_t>(row, column) & 0x7F];
  return kE2M1[(load<std::uint8_t>(row, column / 2) >> (column % 2 * 4)) & 7];
}

using Limits = std::span<std::uint8_t>;

/// Under the largest scale only codes below 2 fit, and each halving of the scale admits one more exponent.
template <int kMantissaBits, std::uint8_t kLargestCode>
void limits_of_powers(Bytes scales, Limits limits) {
  constexpr std::uint8_t kTwo = (kLargestCode + 2) / 2;
  for (std::size_t i = 0; i < limits.size(); ++i) {
    const auto halvings = std::min<std::uint8_t>(kLargestExponent - load<std::uint8_t>(scales, i), 8);
    limits[i] = std::min<std::uint8_t>(kTwo - 1 + (halvings << kMantissaBits), kLargestCode);
  }
}

/// For f32 or bf16 scales over E4M3. At the highest exponent that fits, a code's mantissa m fits while 1 + m / 8 times
/// the scale's significand rounds to less than 2.
template <class Word>
void limits_of_floats(Bytes scales, Limits limits) {
  using Lane = std::make_signed_t<Word>;
  constexpr int kDroppedBits = 32 - 8 * sizeof(Word);
  constexpr int kFractionBits = 23 - kDroppedBits;
  constexpr int kRoundsToTwo = (1 << 27) - 4;  // In units of 2^-3 * 2^-23.
  for (std::size_t i = 0; i < limits.size(); ++i) {
    const Word scale = load<Word>(scales, i);
    const Lane fraction = scale & ((1 << kFractionBits) - 1);
    Lane mantissa = 0;
    for (int m = 1; m < 8; ++m) mantissa += fraction <= ((kRoundsToTwo - 1) / (8 + m) - (1 << 23)) >> kDroppedBits;
    const auto halvings = std::min<std::uint8_t>(kLargestExponent - (scale >> kFractionBits), 9);
    limits[i] = std::min<std::uint8_t>(kE4M3One + 8 * halvings + mantissa, kE4M3Largest);
  }
}

constexpr std::size_t kWidestStore = 32;

template <std::size_t kStore>
void widen_by_stores(Limits limits, std::size_t width, Limits wide) {
  for (std::size_t i = 0; i < limits.size(); ++i) std::memset(&wide[i * width], limits[i], kStore);
}

/// Repeats each limit `width` times. Stores of a fixed size are faster, so `wide` needs room for one more.
void widen(Limits limits, std::size_t width, Limits wide) {
  if (width == 2) {
    for (std::size_t i = 0; i < limits.size(); ++i) wide[2 * i] = wide[2 * i + 1] = limits[i];
    return;
  }
  if (width <= 8) return widen_by_stores<8>(limits, width, wide);
  if (width <= 16) return widen_by_stores<16>(limits, width, wide);
  if (width <= kWidestStore) return widen_by_stores<kWidestStore>(limits, width, wide);
  for (std::size_t i = 0; i < limits.size(); ++i) std::memset(&wide[i * width], limits[i], width);
}

/// Whether no code passes the limit for its byte.
template <Element kCodes>
bool within(Bytes codes, Limits limits) {
  std::uint8_t margins = 0;
  for (std::size_t i = 0; i < codes.size(); ++i) {
    const auto byte = load<std::uint8_t>(codes, i);
    if constexpr (kCodes == Element::E4M3) {
      margins |= limits[i] - (byte & 0x7F);
    } else {
      margins |= (limits[i] - (byte & 7)) | (limits[i] - (byte >> 4 & 7));
    }
  }
  return margins < 0x80;
}

bool has_reserved_code(Bytes e4m3) { return largest_masked<std::uint8_t>(e4m3, 0x7F) > kE4M3Largest; }

[[noreturn]] void refuse_reserved_code(Bytes e4m3, std::string_view suffix, std::size_t byte, std::size_t k) {
  fail(Status::BadWeights, "w{}[{}, {}] (byte {}) is 0x{:X}, a reserved E4M3 code", suffix, byte / k, byte % k, byte,
       static_cast<unsigned>(e4m3[byte]));
}

class PlanarCheck {
 public:
  PlanarCheck(const WeightGeometry& geometry, const MatrixBytes& matrix)
      : element_(info(geometry.format.kind).codes),
        scale_element_(geometry.format.scales->element),
        codes_(matrix.codes()),
        scales_(matrix.planes[1]),
        suffix_(matrix.suffix),
        n_(geometry.n),
        k_(geometry.k),
        block_rows_(geometry.format.scales->rows),
        block_columns_(geometry.format.scales->columns),
        scales_per_row_((k_ + block_columns_ - 1) / block_columns_),
        scale_bytes_(info(scale_element_).block_bytes),
        codes_per_byte_(info(element_).block_values) {}

  /// Works in bands of whole blocks that stay in the cache, so that memory is read once.
  void run() const {
    if (codes_.empty()) return;
    constexpr std::size_t kBandCodes = 32 << 10;
    const std::size_t band = std::max<std::size_t>(kBandCodes / k_ / block_rows_, 1) * block_rows_;
    for (std::size_t first = 0; first < n_; first += band) {
      const std::size_t end = std::min(first + band, n_);
      const double scale = largest_magnitude(scale_element_, scales_of(first, end));
      if (!is_ordinary(codes_of(first, end), scale)) check_rows(first, end);
    }
  }

 private:
  Bytes codes_of(std::size_t first_row, std::size_t end_row) const {
    const std::size_t row_bytes = k_ / codes_per_byte_;
    return codes_.first(end_row * row_bytes).subspan(first_row * row_bytes);
  }

  Bytes scales_of(std::size_t first_row, std::size_t end_row) const {
    const std::size_t row_bytes = scales_per_row_ * scale_bytes_;
    return scales_.first(((end_row - 1) / block_rows_ + 1) * row_bytes).subspan(first_row / block_rows_ * row_bytes);
  }

  /// E2M1 has no reserved code, so under ordinary scales its codes need not be read at all.
  bool is_ordinary(Bytes codes, double scale) const {
    if (element_ == Element::E2M1) return fits_f32(kE2M1.back(), scale);
    return fits_f32(kE4M3[kE4M3Largest], scale) && !has_reserved_code(codes);
  }

  double scale_at(std::size_t index) const {
    return largest_magnitude(scale_element_, scales_.subspan(index * scale_bytes_, scale_bytes_));
  }

  void find_limits(Bytes scales, Limits limits) const {
    if (element_ == Element::E2M1) return limits_of_powers<1, 7>(scales, limits);
    if (scale_element_ == Element::UE8M0) return limits_of_powers<3, kE4M3Largest>(scales, limits);
    if (scale_element_ == Element::F16) return std::fill(limits.begin(), limits.end(), kE4M3Largest);
    if (scale_element_ == Element::BF16) return limits_of_floats<std::uint16_t>(scales, limits);
    limits_of_floats<std::uint32_t>(scales, limits);
  }

  void check_rows(std::size_t first, std::size_t end) const {
    const std::size_t row_bytes = k_ / codes_per_byte_;
    const std::size_t block_bytes = std::min(block_columns_, k_) / codes_per_byte_;
    const auto row_fits = element_ == Element::E4M3 ? within<Element::E4M3> : within<Element::E2M1>;
    std::vector<std::uint8_t> by_block(scales_per_row_);
    std::vector<std::uint8_t> by_byte(scales_per_row_ * block_bytes + kWidestStore);
    for (std::size_t row = first; row < end; ++row) {
      if (row % block_rows_ == 0) {
        find_limits(scales_of(row, row + 1), block_bytes == 1 ? Limits(by_byte).first(row_bytes) : by_block);
        if (block_bytes > 1) widen(by_block, block_bytes, by_byte);
      }
      const Bytes codes = codes_of(row, row + 1);
      if (!row_fits(codes, by_byte)) refuse_first_bad_code(row, codes);
    }
  }

  void refuse_first_bad_code(std::size_t row, Bytes codes) const {
    for (std::size_t column = 0; column < k_; ++column) {
      const std::size_t block = column / block_columns_;
      const double scale = scale_at(row / block_rows_ * scales_per_row_ + block);
      const double code = code_at(element_, codes, column);
      if (fits_f32(code, scale)) continue;
      const std::size_t byte = row * codes.size() + column / codes_per_byte_;
      if (std::isnan(code)) refuse_reserved_code(codes_, suffix_, byte, k_);
      fail(Status::BadWeights,
           "w{}[{}, {}] (byte {}) times scales{}[{}, {}] overflows f32: their magnitudes are {} and {:g}", suffix_, row,
           column, byte, suffix_, row / block_rows_, block, code, scale);
    }
  }

  Element element_;
  Element scale_element_;
  Bytes codes_;
  Bytes scales_;
  std::string_view suffix_;
  std::size_t n_;
  std::size_t k_;
  std::size_t block_rows_;
  std::size_t block_columns_;
  std::size_t scales_per_row_;
  std::size_t scale_bytes_;
  std::size_t codes_per_byte_;
};

}  // namespace

void check_scaled_floats(const WeightGeometry& geometry, const MatrixBytes& matrix) {
  PlanarCheck(geometry, matrix).run();
}

}  // namespace ptxgen::model
