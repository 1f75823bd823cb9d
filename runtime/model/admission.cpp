// Every rule is monotonic in a code's magnitude, and magnitudes order as their bits do. So a run is cleared by its
// largest bit pattern, a reduction that compilers vectorise, and only a run that fails is walked element by element.
#include "runtime/model/admission.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "runtime/model/fail.hpp"

namespace ptxgen::model {
namespace {

static_assert(std::endian::native == std::endian::little, "the formats are little-endian");

using Bytes = std::span<const std::byte>;

template <class Word>
Word load(Bytes bytes, std::size_t index) {
  Word word;
  std::memcpy(&word, bytes.data() + index * sizeof word, sizeof word);
  return word;
}

template <class Word>
Word largest_masked(Bytes bytes, Word mask) {
  Word largest = 0;
  for (std::size_t i = 0; i < bytes.size() / sizeof(Word); ++i) {
    largest = std::max(largest, static_cast<Word>(load<Word>(bytes, i) & mask));
  }
  return largest;
}

constexpr double kReserved = std::numeric_limits<double>::quiet_NaN();

/// Whether code times scale, which a double holds exactly, rounds to a finite f32. False for a reserved code.
bool fits_f32(double code, double scale) { return code * scale < 0x1.ffffffp127; }

constexpr auto kE4M3 = [] {
  std::array<double, 128> values{};
  for (int code = 0; code < 127; ++code) {
    const int exponent = code >> 3;
    const int mantissa = code & 7;
    values[code] = (exponent == 0 ? mantissa : (8 + mantissa) << (exponent - 1)) / 512.0;
  }
  values[127] = kReserved;
  return values;
}();

constexpr std::array<double, 8> kE2M1 = {0, 0.5, 1, 1.5, 2, 3, 4, 6};

double largest_code(Element element, Bytes run) {
  if (element == Element::E4M3) return kE4M3[largest_masked<std::uint8_t>(run, 0x7F)];
  return kE2M1[std::max<int>(largest_masked<std::uint8_t>(run, 0x07), largest_masked<std::uint8_t>(run, 0x70) >> 4)];
}

double code_at(Element element, Bytes row, std::size_t column) {
  if (element == Element::E4M3) return kE4M3[load<std::uint8_t>(row, column) & 0x7F];
  return kE2M1[(load<std::uint8_t>(row, column / 2) >> (column % 2 * 4)) & 7];
}

/// The largest magnitude in a run of scales; not finite if any of them is invalid.
double largest_scale(Element element, Bytes run) {
  if (element == Element::F32) return std::bit_cast<float>(largest_masked<std::uint32_t>(run, 0x7FFF'FFFF));
  if (element == Element::BF16) {
    return std::bit_cast<float>(std::uint32_t{largest_masked<std::uint16_t>(run, 0x7FFF)} << 16);
  }
  const std::uint64_t byte = largest_masked<std::uint8_t>(run, 0xFF);
  return byte == 0xFF ? kReserved : std::bit_cast<double>((byte + 1023 - 127) << 52);
}

class PlanarCheck {
 public:
  PlanarCheck(const WeightGeometry& geometry, Bytes codes, Bytes scales)
      : element_(info(geometry.format.kind).codes),
        scale_element_(geometry.format.scales->element),
        codes_(codes),
        scales_(scales),
        n_(geometry.n),
        k_(geometry.k),
        block_rows_(geometry.format.scales->rows),
        block_columns_(geometry.format.scales->columns),
        scales_per_row_((k_ + block_columns_ - 1) / block_columns_),
        scale_bytes_(info(scale_element_).block_bytes),
        codes_per_byte_(info(element_).block_values) {}

  void run() const {
    const double scale = largest_scale(scale_element_, scales_);
    if (!std::isfinite(scale)) refuse_first_bad_scale();
    // E2M1 has no reserved code, so under ordinary scales its codes need not be read at all.
    if (element_ == Element::E2M1 && fits_f32(kE2M1.back(), scale)) return;
    if (fits_f32(largest_code(element_, codes_), scale)) return;
    for (std::size_t row = 0; row < n_; ++row) check_row(row);
  }

 private:
  double scale_at(std::size_t index) const {
    return largest_scale(scale_element_, scales_.subspan(index * scale_bytes_, scale_bytes_));
  }

  [[noreturn]] void refuse_first_bad_scale() const {
    std::size_t index = 0;
    while (std::isfinite(scale_at(index))) ++index;
    fail(Status::BadWeights, "scales[{}, {}] (byte {}) is {}", index / scales_per_row_, index % scales_per_row_,
         index * scale_bytes_,
         scale_element_ == Element::UE8M0 ? "0xFF, a reserved UE8M0 code" : "infinite or NaN; scales must be finite");
  }

  void check_row(std::size_t row) const {
    const std::size_t row_bytes = k_ / codes_per_byte_;
    const Bytes codes = codes_.subspan(row * row_bytes, row_bytes);
    const std::size_t first_scale = row / block_rows_ * scales_per_row_;
    const Bytes scales = scales_.subspan(first_scale * scale_bytes_, scales_per_row_ * scale_bytes_);
    if (fits_f32(largest_code(element_, codes), largest_scale(scale_element_, scales))) return;
    for (std::size_t block = 0; block < scales_per_row_; ++block) {
      const std::size_t begin = block * block_columns_;
      const std::size_t count = std::min(block_columns_, k_ - begin);
      const double scale = scale_at(first_scale + block);
      const Bytes run = codes.subspan(begin / codes_per_byte_, count / codes_per_byte_);
      if (fits_f32(largest_code(element_, run), scale)) continue;

      std::size_t column = begin;
      while (fits_f32(code_at(element_, codes, column), scale)) ++column;
      const double code = code_at(element_, codes, column);
      const std::size_t byte = row * row_bytes + column / codes_per_byte_;
      if (std::isnan(code)) {
        fail(Status::BadWeights, "w[{}, {}] (byte {}) is 0x{:X}, a reserved E4M3 code", row, column, byte,
             static_cast<unsigned>(codes_[byte]));
      }
      fail(Status::BadWeights,
           "w[{}, {}] (byte {}) times scales[{}, {}] overflows f32: their magnitudes are {} and {:g}", row, column,
           byte, row / block_rows_, block, code, scale);
    }
  }

  Element element_;
  Element scale_element_;
  Bytes codes_;
  Bytes scales_;
  std::size_t n_;
  std::size_t k_;
  std::size_t block_rows_;
  std::size_t block_columns_;
  std::size_t scales_per_row_;
  std::size_t scale_bytes_;
  std::size_t codes_per_byte_;
};

/// A block opens with the f16 values d and dmin. While they are finite, no weight comes near f32's limit.
void check_q4_k(const WeightGeometry& geometry, Bytes codes) {
  constexpr std::uint16_t kF16Exponent = 0x7C00;
  const std::size_t block_bytes = info(Element::Q4_K).block_bytes;
  const std::size_t blocks_per_row = geometry.k / info(Element::Q4_K).block_values;
  for (std::size_t offset = 0; offset < codes.size(); offset += block_bytes) {
    for (std::size_t field = 0; field < 2; ++field) {
      if ((load<std::uint16_t>(codes.subspan(offset), field) & kF16Exponent) != kF16Exponent) continue;
      const std::size_t block = offset / block_bytes;
      fail(Status::BadWeights, "{} of block {} in row {} of w (byte {}) is infinite or NaN; it must be finite",
           field == 0 ? "d" : "dmin", block % blocks_per_row, block / blocks_per_row, offset + 2 * field);
    }
  }
}

void check_length(std::string_view name, Bytes bytes, std::int64_t expected, const WeightGeometry& geometry) {
  if (bytes.size() == static_cast<std::size_t>(expected)) return;
  fail(Status::BadWeights, "{} has {} bytes, but {} needs exactly {}", name, bytes.size(), geometry.text(), expected);
}

}  // namespace

void check_weights(const WeightGeometry& geometry, std::span<const std::byte> codes,
                   std::span<const std::byte> scales) {
  if (!is_valid(geometry.format)) fail(Status::InvalidArgument, "{} is no valid format", geometry.text());
  check_length("w", codes, geometry.code_bytes(), geometry);
  check_length("scales", scales, geometry.scale_bytes(), geometry);
  switch (geometry.format.kind) {
    case WeightKind::BlockFp8:
    case WeightKind::Fp4Planar:
      return PlanarCheck(geometry, codes, scales).run();
    case WeightKind::Q4_K:
      return check_q4_k(geometry, codes);
  }
}

}  // namespace ptxgen::model
