#include "runtime/model/admission.hpp"

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <vector>

#include "support.hpp"

namespace ptxgen::model {
namespace {

/// Zero codes under scales of all zero bits.
struct Matrix {
  Matrix(WeightKind kind, std::optional<ScalePlane> plane, std::int64_t n, std::int64_t k)
      : geometry{{kind, plane}, n, k},
        codes(geometry.operand_bytes().front()),
        scales((geometry.format.scales ? geometry.operand_bytes()[1] : 0)) {}

  template <class Scale>
  void set_scale(std::size_t index, Scale value) {
    std::memcpy(&scales.at(index * sizeof value), &value, sizeof value);
  }
  void check() const {
    WeightPlanes planes{std::as_bytes(std::span(codes))};
    if (geometry.format.scales) planes.push_back(std::as_bytes(std::span(scales)));
    check_weights(geometry, planes);
  }
  bool admitted() const {
    try {
      check();
      return true;
    } catch (const Error&) {
      return false;
    }
  }

  WeightGeometry geometry;
  std::vector<std::uint8_t> codes;
  std::vector<std::uint8_t> scales;
};

Matrix fp8(Element scale, std::int64_t n, std::int64_t k) { return {WeightKind::BlockFp8, {{scale, 4, 48}}, n, k}; }
Matrix fp4(std::int64_t n, std::int64_t k) { return {WeightKind::Fp4Planar, {{Element::UE8M0, 1, 32}}, n, k}; }
Matrix q4_k(std::int64_t n, std::int64_t k) { return {WeightKind::Q4_K, std::nullopt, n, k}; }

/// Decodes a sign, exponent and mantissa with no infinities, and scales it in f32.
bool product_is_finite(int magnitude, int mantissa_bits, int bias, int scale) {
  const int exponent = magnitude >> mantissa_bits;
  const int significand = (magnitude & ((1 << mantissa_bits) - 1)) + (exponent == 0 ? 0 : 1 << mantissa_bits);
  const int power = std::max(exponent, 1) - bias - mantissa_bits + scale - 127;
  return std::isfinite(std::ldexp(static_cast<float>(significand), power));
}

TEST_CASE("lengths must be exact, and the message gives them") {
  Matrix blocks = q4_k(3, 512);
  blocks.check();
  blocks.codes.pop_back();
  CHECK_REFUSED(BadWeights, "w has 863 bytes, but q4_k [3, 512] needs exactly 864", blocks.check());

  Matrix ragged = fp8(Element::F32, 9, 100);
  ragged.scales.push_back(0);
  CHECK_REFUSED(BadWeights, "needs exactly 36", ragged.check());

  CHECK(fp4(0, 64).admitted());
  CHECK_REFUSED(InvalidArgument, "multiple of 32", fp4(1, 48));
}

TEST_CASE("every code under every UE8M0 scale is admitted exactly when it decodes to a finite f32") {
  Matrix eight = fp8(Element::UE8M0, 1, 1);
  Matrix four = fp4(1, 32);
  int mistakes = 0;
  for (int scale = 0; scale < 256; ++scale) {
    eight.scales[0] = four.scales[0] = scale;
    for (int byte = 0; byte < 256; ++byte) {
      eight.codes[0] = four.codes[15] = byte;
      const bool e4m3 = (byte & 0x7F) != 0x7F && product_is_finite(byte & 0x7F, 3, 7, scale);
      const bool e2m1 = product_is_finite(byte & 7, 1, 1, scale) && product_is_finite(byte >> 4 & 7, 1, 1, scale);
      mistakes += eight.admitted() != (scale != 0xFF && e4m3);
      mistakes += four.admitted() != (scale != 0xFF && e2m1);
    }
  }
  CHECK(mistakes == 0);
}

TEST_CASE("a reserved code is found wherever it lies, and the first is named") {
  Matrix weights = fp8(Element::UE8M0, 5, 101);
  for (std::size_t i = weights.codes.size(); i-- > 0;) {
    weights.codes[i] = i % 2 == 0 ? 0x7F : 0xFF;
    CHECK_REFUSED(BadWeights, "w[" + std::to_string(i / 101) + ", " + std::to_string(i % 101) + "]", weights.check());
  }
  CHECK_REFUSED(BadWeights, "0x7F, a reserved E4M3 code", weights.check());
  weights.scales[4] = weights.scales[5] = 0xFF;
  CHECK_REFUSED(BadWeights, "scales[1, 1] (byte 4) is 0xFF, a reserved", weights.check());
}

TEST_CASE("a large code overflows only under its own block's scale") {
  Matrix weights = fp8(Element::UE8M0, 6, 100);
  weights.scales[5] = 254;  // The ragged corner: rows 4 and 5, columns 96 to 99.
  for (std::size_t i = 0; i < weights.codes.size(); ++i) weights.codes[i] = i / 100 >= 4 && i % 100 >= 96 ? 0x3F : 0xFE;
  weights.check();
  weights.codes[599] = 0xC0;
  CHECK_REFUSED(BadWeights, "w[5, 99] (byte 599) times scales[1, 2] overflows f32", weights.check());

  Matrix nibbles = fp4(2, 64);
  nibbles.scales[3] = 253;
  nibbles.codes[47] = 0x77;
  nibbles.codes[48] = 0x55;
  nibbles.check();
  nibbles.codes[50] = 0xE5;
  CHECK_REFUSED(BadWeights, "w[1, 37] (byte 50) times scales[1, 1] overflows", nibbles.check());
}

TEST_CASE("float scales must be finite, and may be negative") {
  Matrix single = fp8(Element::F32, 4, 96);
  single.set_scale(1, -std::numeric_limits<float>::max());
  single.codes[48] = 0x38;  // 1
  single.check();
  single.codes[48] = 0x39;  // 1.125
  CHECK_REFUSED(BadWeights, "w[0, 48]", single.check());
  single.set_scale(1, std::numeric_limits<float>::quiet_NaN());
  CHECK_REFUSED(BadWeights, "scales[0, 1] (byte 4) is infinite or NaN; scales must be finite", single.check());

  Matrix half = fp8(Element::BF16, 8, 48);
  half.set_scale<std::uint16_t>(1, 0x7F7F);
  half.check();
  half.codes[4 * 48] = 0x40;  // 2
  CHECK_REFUSED(BadWeights, "overflows", half.check());
  half.set_scale<std::uint16_t>(1, 0xFF80);
  CHECK_REFUSED(BadWeights, "scales[1, 0]", half.check());
}

TEST_CASE("around each code's overflow, a float scale is admitted exactly when the product is finite") {
  Matrix single = fp8(Element::F32, 1, 1);
  Matrix half = fp8(Element::BF16, 1, 1);
  int mistakes = 0;
  for (int code = 0x38; code < 0x7F; ++code) {
    single.codes[0] = half.codes[0] = code;
    const float value = std::ldexp(static_cast<float>(8 + code % 8), code / 8 - 10);
    const auto finite = [&](std::uint32_t scale) { return std::isfinite(value * std::bit_cast<float>(scale)); };
    const auto edge = std::bit_cast<std::uint32_t>(std::numeric_limits<float>::max() / value);
    for (int step = -2; step <= 2; ++step) {
      single.set_scale<std::uint32_t>(0, edge + step);
      half.set_scale<std::uint16_t>(0, (edge >> 16) + step);
      mistakes += single.admitted() != finite(edge + step);
      mistakes += half.admitted() != finite(((edge >> 16) + step) << 16);
    }
  }
  CHECK(mistakes == 0);
}

TEST_CASE("a huge scale limits just its own columns, whatever the width of a block") {
  constexpr std::int64_t kColumns = 41;
  for (const std::int64_t width : {1, 2, 3, 8, 9, 16, 17, 32, 40, 64}) {
    Matrix weights(WeightKind::BlockFp8, {{Element::UE8M0, 1, width}}, 1, kColumns);
    for (std::size_t block = 0; block < weights.scales.size(); block += 2) weights.scales[block] = 254;
    for (std::int64_t column = 0; column < kColumns; ++column) {
      weights.codes[column] = 0x40;
      CHECK(weights.admitted() == (column / width % 2 == 1));
      weights.codes[column] = 0;
    }
  }
}

TEST_CASE("a large matrix is checked to its last row, and its scales still come first") {
  Matrix weights = fp8(Element::UE8M0, 1001, 100);
  weights.scales.back() = 254;
  weights.codes[999 * 100 + 99] = 0x40;
  weights.check();
  weights.codes.back() = 0x40;
  CHECK_REFUSED(BadWeights, "w[1000, 99] (byte 100099) times scales[250, 2]", weights.check());
  weights.codes.front() = 0x7F;
  weights.scales.back() = 0xFF;
  CHECK_REFUSED(BadWeights, "scales[250, 2] (byte 752) is 0xFF", weights.check());
}

TEST_CASE("the fingerprint is XXH3-64 of the codes followed by the scales") {
  const auto bytes = [](std::string_view text) { return std::as_bytes(std::span(text)); };
  CHECK(matrix_fingerprint({}) == 0x2D06800538D394C2);
  CHECK(matrix_fingerprint({bytes("abc")}) == 0x78AF5F94892F3950);
  CHECK(fingerprint(1, {bytes("ab"), bytes("c")}) == 0x78AF5F94892F3950);
}

TEST_CASE("a Q4_K block needs a finite d and dmin, and nothing else") {
  Matrix weights = q4_k(2, 512);
  for (std::size_t i = 0; i < weights.codes.size(); ++i) weights.codes[i] = i % 144 == 1 || i % 144 == 3 ? 0xFB : 0xFF;
  weights.check();
  weights.codes[3 * 144 + 3] = 0x7E;
  CHECK_REFUSED(BadWeights, "dmin of block 1 in row 1 of w (byte 434) is infinite or NaN", weights.check());
  weights.codes[144 + 1] = 0xFC;
  CHECK_REFUSED(BadWeights, "d of block 1 in row 0", weights.check());
}

TEST_CASE("of a block or a float, exactly the 16-bit floats are examined") {
  struct Case {
    WeightKind kind;
    std::size_t bytes;
    std::vector<std::size_t> floats;
  };
  for (const auto& [kind, bytes, floats] : std::initializer_list<Case>{{WeightKind::Q5_K, 176, {0, 2}},
                                                                       {WeightKind::Q6_K, 210, {208}},
                                                                       {WeightKind::Q4_0, 18, {0}},
                                                                       {WeightKind::Q5_0, 22, {0}},
                                                                       {WeightKind::Q5_1, 24, {0, 2}},
                                                                       {WeightKind::Q8_0, 34, {0}},
                                                                       {WeightKind::BF16, 2, {0}},
                                                                       {WeightKind::F16, 2, {0}}}) {
    CAPTURE(info(kind).name);
    Matrix weights{kind, std::nullopt, 2, 3 * info(kind).k_multiple};
    REQUIRE(weights.codes.size() == 6 * bytes);
    std::vector<std::size_t> examined;
    for (std::size_t offset = 0; offset < bytes; offset += 2) {
      std::uint8_t* const half = &weights.codes[5 * bytes + offset];
      half[0] = half[1] = 0xFF;
      if (weights.admitted()) continue;
      examined.push_back(offset);
      CHECK_REFUSED(BadWeights, "(byte " + std::to_string(5 * bytes + offset) + ") is infinite or NaN",
                    weights.check());
      half[1] = 0xFB;
    }
    CHECK(examined == floats);
    weights.check();
  }
}

TEST_CASE("a float weight may be its type's largest number, but not the infinity after it") {
  for (const auto& [kind, largest] : {std::pair{WeightKind::F16, 0x7BFF}, {WeightKind::BF16, 0x7F7F}}) {
    Matrix weights{kind, std::nullopt, 3, 7};
    std::memcpy(&weights.codes[2 * 9], &largest, 2);
    weights.check();
    const int infinity = largest + 1;
    std::memcpy(&weights.codes[2 * 9], &infinity, 2);
    CHECK_REFUSED(BadWeights, "w[1, 2] (byte 18) is infinite or NaN", weights.check());
  }
}

TEST_CASE("each matrix of a stack has ragged scales of its own, and a gate has planes of its own") {
  const WeightGeometry geometry{{WeightKind::BlockFp8, {{Element::UE8M0, 2, 4}}}, 3, 4, 2, true};
  std::vector<std::byte> codes(24), scales(4), gate_codes(24), gate_scales(4);
  const auto check = [&] { check_weights(geometry, {codes, scales, gate_codes, gate_scales}); };
  gate_codes[12] = std::byte{0x40};
  scales[2] = gate_scales[1] = std::byte{254};
  check();
  gate_scales[2] = std::byte{254};
  CHECK_REFUSED(BadWeights, "in expert or group 1, w_gate[0, 0] (byte 0) times scales_gate[0, 0] overflows", check());
  gate_scales.pop_back();
  CHECK_REFUSED(BadWeights, "scales_gate has 3 bytes, but gated block_fp8 [2, 3, 4]", check());
}

TEST_CASE("a byte that scales E2M1 codes in a block may be neither reserved nor too large for them") {
  Matrix mx{WeightKind::Mxfp4, std::nullopt, 2, 64};
  mx.codes[51] = 254;
  mx.codes[60] = 0x30;  // 1.5
  mx.check();
  mx.codes[60] = 0x40;  // 2
  CHECK_REFUSED(BadWeights, "block 1 in row 1 of w (byte 51) overflows", mx.check());
  mx.codes[17] = 255;
  CHECK_REFUSED(BadWeights, "(byte 17) is 0xFF, a reserved code", mx.check());

  Matrix nv{WeightKind::Nvfp4, std::nullopt, 1, 64};
  nv.codes[2] = 0x80;
  CHECK_REFUSED(BadWeights, "scale 2 of block 0", nv.check());
}

TEST_CASE("an integer overflows by its distance from its own zero") {
  WeightGeometry geometry{default_format(WeightKind::Awq), 8, 32};
  geometry.format.scales = {Element::F32, 1, 32};
  std::vector<std::uint32_t> codes(32, 0x9999'9999), zeros{0x9999'9999};
  const std::vector scales(8, 0x1p127F);
  const auto check = [&] {
    check_weights(geometry,
                  {std::as_bytes(std::span{codes}), std::as_bytes(std::span{scales}), std::as_bytes(std::span{zeros})});
  };
  codes[5] = 0x9998'9999;
  check();
  codes[5] = 0x9997'9999;
  CHECK_REFUSED(BadWeights, "weight [1, 5] of w overflows", check());
}

TEST_CASE("fp8 has no scales, and refuses only its reserved codes") {
  Matrix weights{WeightKind::Fp8, std::nullopt, 3, 101};
  for (int byte = 0; byte < 256; ++byte) {
    weights.codes.back() = byte;
    CHECK(weights.admitted() == (byte % 128 != 127));
  }
  weights.codes[205] = 0x7F;
  CHECK_REFUSED(BadWeights, "w[2, 3] (byte 205) is 0x7F, a reserved", weights.check());
}

}  // namespace
}  // namespace ptxgen::model
