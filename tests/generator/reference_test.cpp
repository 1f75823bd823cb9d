#include "generator/check/reference.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include <doctest/doctest.h>
#include <fmt/format.h>

#include "generator/check/codec.hpp"
#include "runtime/model/admission.hpp"
#include "support.hpp"

namespace ptxgen::generator {
namespace {

using model::Element;
using test::layouts_at;
using test::problem_with;
using test::reference_of;

Bytes encoded(Element element, const std::vector<double>& values) {
  Bytes bytes(model::bytes_of(element, values.size()));
  for (std::int64_t i = 0; i < std::ssize(values); ++i) encode(element, bytes.data(), i, values[i]);
  return bytes;
}

std::vector<double> decoded(Element element, const Bytes& bytes) {
  return decode_run(element, bytes.data(), std::ssize(bytes) / info(element).block_bytes * info(element).block_values);
}

/// The exact results, rounded, in a poisoned output.
Bytes right_output(const Reference& reference, const Matrix& y) {
  Bytes output(y.bytes(), kPoison);
  for (const auto& expected : reference.expected()) {
    encode(y.element, output.data() + y.row_offset(expected.row), expected.column, expected.exact);
  }
  return output;
}

TEST_CASE("scalars decode to the values that their formats define") {
  CHECK(decoded(Element::E4M3, {0x01, 0x08, 0x38, 0xBC, 0x7E}) == std::vector{0x1p-9, 0x1p-6, 1.0, -1.5, 448.0});
  CHECK(decoded(Element::E2M1, {0x10, 0x32, 0x54, 0xF6}) == std::vector{0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, -6.0});
  CHECK(decoded(Element::UE8M0, {0, 127, 254}) == std::vector{0x1p-127, 1.0, 0x1p127});
  CHECK(decoded(Element::F16, {0x01, 0x00, 0x00, 0xC1, 0xFF, 0x7B}) == std::vector{0x1p-24, -2.5, 65504.0});
  CHECK(decoded(Element::BF16, {0xC0, 0x3F}) == std::vector{1.5});
  CHECK(std::isinf(decoded(Element::F16, {0x00, 0x7C})[0]));
  for (const Element element : {Element::F32, Element::F16, Element::BF16, Element::E4M3, Element::UE8M0}) {
    CHECK(std::isnan(decoded(element, Bytes(4, kPoison))[0]));
  }
}

TEST_CASE("encoding rounds to nearest even, and inverts decoding") {
  CHECK(decoded(Element::F16, encoded(Element::F16, {2049, 2051, 2047.9, 0x1.8p-24, 65519})) ==
        std::vector{2048.0, 2052.0, 2048.0, 0x1p-23, 65504.0});
  CHECK(std::isinf(decoded(Element::F16, encoded(Element::F16, {65520}))[0]));
  for (const Element element : {Element::F16, Element::BF16}) {
    CHECK(std::isnan(decoded(element, encoded(element, {std::nan("")}))[0]));
    int mismatches = 0;
    for (unsigned bits = 0; bits < 1 << 16; ++bits) {
      const Bytes code{static_cast<std::uint8_t>(bits), static_cast<std::uint8_t>(bits >> 8)};
      const std::vector<double> value = decoded(element, code);
      mismatches += !std::isnan(value[0]) && encoded(element, value) != code;
    }
    CHECK(mismatches == 0);
  }
}

TEST_CASE("a Q4_K block unpacks its six-bit scales and minima") {
  Bytes block = encoded(Element::F16, {0.5, 0.25});
  block.resize(144);
  block[4 + 1] = 0x80 | 3;   // Sub-block 1 has scale 3; the top bits give sub-block 5's scale 32.
  block[4 + 5] = 0x40 | 10;  // Sub-block 1 has minimum 10; the top bits give sub-block 5's minimum 16.
  block[4 + 9] = 0x27;       // Sub-block 5: scale 32 + 7, minimum 16 + 2.
  block[16 + 2] = 0x9F;      // Weight 2 of sub-blocks 0 and 1.
  block[16 + 64 + 31] = 0x41;
  const std::vector<double> weights = decoded(info(model::WeightKind::Q4_K).codes, block);
  CHECK(weights[2] == 0);
  CHECK(weights[32 + 2] == 0.5 * 3 * 9 - 0.25 * 10);
  CHECK(weights[32 + 3] == -0.25 * 10);
  CHECK(weights[5 * 32 + 31] == 0.5 * 39 * 4 - 0.25 * 18);
}

TEST_CASE("a Q5_K block takes each fifth bit from its sub-block's place in a byte") {
  Bytes block = encoded(Element::F16, {0.5, 0.25});
  block.resize(176);
  block[4 + 3] = 2;  // Sub-block 3 has scale 2 and minimum 4.
  block[4 + 7] = 4;
  block[16 + 5] = 0x08;
  block[16 + 6] = 0xF7;
  block[48 + 32 + 5] = block[48 + 32 + 6] = 0x9F;
  const std::vector<double> weights = decoded(info(model::WeightKind::Q5_K).codes, block);
  CHECK(weights[3 * 32 + 5] == 0.5 * 2 * 25 - 0.25 * 4);
  CHECK(weights[3 * 32 + 6] == 0.5 * 2 * 9 - 0.25 * 4);
}

TEST_CASE("a Q6_K block joins four and two bits, under a signed scale for each 16") {
  Bytes block(210, 0);
  std::iota(&block[192], &block[208], 0xF8);  // -8 to 7.
  encode(Element::F16, block.data(), 104, 0.5);
  block[64 + 17] = 0x21;                 // Weight 17 of the second half's quarters 0 and 2,
  block[96 + 17] = 0x43;                 // and of quarters 1 and 3,
  block[128 + 32 + 17] = 0b00'01'10'11;  // whose high bits are 3, 2, 1 and 0.
  const std::vector<double> weights = decoded(info(model::WeightKind::Q6_K).codes, block);
  CHECK(weights[0] == 0.5 * -8 * -32);
  CHECK(std::vector{weights[145], weights[177], weights[209], weights[241]} ==
        std::vector{0.5 * 1 * (49 - 32), 0.5 * 3 * (35 - 32), 0.5 * 5 * (18 - 32), 0.5 * 7 * (4 - 32)});
}

TEST_CASE("in blocks of 32, a byte holds weights i and i + 16") {
  // Weights 1 and 17 of a second block, which has these bytes after its d of 0.5.
  const auto weights = [](Element element, const Bytes& fields) {
    Bytes blocks(info(element).block_bytes);
    append(blocks, encoded(Element::F16, {0.5}));
    append(blocks, fields);
    blocks.resize(model::bytes_of(element, 64));
    const std::vector<double> all = decoded(element, blocks);
    return std::pair{all[33], all[49]};
  };
  CHECK(weights(info(model::WeightKind::Q4_0).codes, {0, 0xD3}) == std::pair{-2.5, 2.5});
  CHECK(weights(info(model::WeightKind::Q5_0).codes, {0, 0, 2, 0, 0, 0xD3}) == std::pair{-6.5, 6.5});
  CHECK(weights(info(model::WeightKind::Q5_1).codes, {0x00, 0xC0, 2, 0, 0, 0, 0, 0xD3}) == std::pair{9.5 - 2, 6.5 - 2});
  CHECK(weights(info(model::WeightKind::Q8_0).codes, {0, 0x80}) == std::pair{-64.0, 0.0});
}

TEST_CASE("routing, groups, a bias and a gate enter the result, worked by hand") {
  Operands operands{{"w", encoded(Element::BF16, {2, -3})},
                    {"w_gate", encoded(Element::BF16, {1, -0.125})},
                    {"bias", encoded(Element::F32, {100, 200})},
                    {"x", encoded(Element::F32, {5, 8})},
                    {"ids", {1, 0, 0, 0, 2, 0, 0, 0}}};
  const auto exact = [&](const std::string& keys) {
    const auto problem =
        problem_with(R"("op": "linear", "weight": "bf16", "m": 1, "n": 1, "k": 1, "input": "f32", )" + keys);
    const Reference reference = reference_of(problem, operands);
    std::vector<double> y(2);
    for (const auto& expected : reference.expected()) y.at(expected.row) = expected.exact;
    return y;
  };
  CHECK(exact(R"("groups": 2, "bias": true)") == std::vector{110.0, 176.0});
  CHECK(exact(R"("experts": 2, "top_k": 2, "bias": true)") == std::vector{185.0, 0.0});
  operands["ids"][4] = 1;
  CHECK(exact(R"("experts": 2, "top_k": 2)") == std::vector{-15.0, -15.0});
  CHECK(exact(R"("experts": 2, "top_k": 2, "input_per_expert": true)") == std::vector{-15.0, -24.0});

  // silu(4) * 4, and silu(-1) * -4.
  const std::vector<double> gated = exact(R"("groups": 2, "gate": "swiglu", "limit": 4)");
  CHECK(gated[0] == doctest::Approx(15.71222));
  CHECK(gated[1] == doctest::Approx(1.075766));
}

TEST_CASE("the two Q8_1 layouts hold d at opposite ends") {
  Bytes block(36);
  encode(Element::F16, block.data(), 0, 0.5);
  encode(Element::F16, block.data(), 16, 4);
  block[5] = 0xFD;
  CHECK(decoded(Element::Q8_1, block)[1] == -1.5);
  CHECK(decoded(Element::Q8_1Tail, block)[5] == -12);
}

TEST_CASE("a linear with ragged scale blocks, worked by hand") {
  const auto problem = problem_with(R"("op": "linear", "weight": "block_fp8", "block": [2, 2], "m": 2, "n": 3, "k": 3,
                                       "input": "f32", "y_stride": 4)");
  // Codes 1, 2, 4 / -1, 1, 1 / 2, 2, -2 under scales 1, 2 / 4, 0.5 are weights 1, 2, 8 / -1, 1, 2 / 8, 8, -1.
  const Operands operands{{"w", {0x38, 0x40, 0x48, 0xB8, 0x38, 0x38, 0x40, 0x40, 0xC0}},
                          {"scales", {127, 128, 129, 126}},
                          {"x", encoded(Element::F32, {4, 0, 0.375, 1, 1, 1})}};
  const Reference reference = reference_of(problem, operands);
  Bytes y = encoded(Element::F32, {7, -3.25, 31.625, 0, 11, 2, 15});
  CHECK_MENTIONS(reference.judge(y).failure, "the gap after row 0");
  std::fill_n(&y[12], 4, kPoison);
  CHECK(reference.judge(y).ok());
  CHECK(reference.judge(y).compared == 6);
  CHECK(reference.judge(y).worst == 0);

  // y[0, 0] sums the products 4 and 3, so s = 5 and the bound is 8e-4 * (5 + 7).
  encode(Element::F32, y.data(), 0, 7.0095);
  CHECK(reference.judge(y).ok());
  encode(Element::F32, y.data(), 0, 7.0097);
  CHECK_MENTIONS(reference.judge(y).failure, "1 of 6 wrong; y[0, 0] is 7.009");
  store(y.data(), std::nanf(""));
  CHECK_MENTIONS(reference.judge(y).failure, "y[0, 0] is nan");
  std::fill_n(y.begin(), 4, kPoison);
  CHECK_MENTIONS(reference.judge(y).failure, "y[0, 0] was not written");
}

TEST_CASE("a quantised value may be off by half a step but not by a whole one") {
  const auto problem = problem_with(R"("op": "quantize", "m": 1, "k": 32, "input": "f32", "output": "q8_1")");
  std::vector<double> x(32);
  x[0] = 254;
  x[1] = -5;
  const Reference reference = reference_of(problem, {{"x", encoded(Element::F32, x)}});
  Bytes y = encoded(Element::F16, {2, 249});
  y.resize(36);
  y[4] = 127;
  y[5] = static_cast<std::uint8_t>(-3);
  CHECK(reference.judge(y).ok());
  y[6] = 1;
  CHECK_MENTIONS(reference.judge(y).failure, "y[0, 2] is 2");
}

TEST_CASE("alpha and the scales of x enter the result, worked by hand") {
  const std::string keys = R"("op": "linear", "m": 1, "n": 1, "k": 2, "input": "e4m3", )";
  const Operands operands{{"w", encoded(Element::E4M3, {2, 4})},
                          {"x", encoded(Element::E4M3, {0.5, 2})},
                          {"alpha", encoded(Element::F32, {3})},
                          {"scales", {127, 127}},
                          {"x_scales", encoded(Element::F32, {3, 0.5})}};
  CHECK(reference_of(problem_with(keys + R"("weight": "fp8")"), operands).expected().at(0).exact == 27);

  // The products are 3 and 4, so the bound is 8 * 1e-3 * (5 + 7).
  const Reference blocks = reference_of(problem_with(keys + R"("weight": "block_fp8", "block": [1, 1])"), operands);
  CHECK(blocks.judge(encoded(Element::F32, {7.095})).ok());
  CHECK(!blocks.judge(encoded(Element::F32, {7.097})).ok());
}

TEST_CASE("an E4M3 code must be the nearest, and its scale exact") {
  const auto problem =
      problem_with(R"("op": "quantize", "m": 1, "k": 3, "input": "f32", "output": "e4m3", "block": 2)");
  const Reference reference = reference_of(problem, {{"x", encoded(Element::F32, {-896, 34.5, 0})}});
  const auto failure = [&](const std::vector<double>& codes, const std::vector<double>& scales) {
    Bytes outputs = encoded(Element::E4M3, codes);
    append(outputs, encoded(Element::F32, scales));
    return reference.judge(outputs).failure;
  };
  CHECK(failure({-448, 18, 0}, {2, 1}) == "");
  CHECK_MENTIONS(failure({-448, 16, 0}, {2, 1}), "y[0, 1] is 16");
  CHECK_MENTIONS(failure({-448, 18, 0}, {2 + 0x1p-22, 1}), "y_scales[0, 0] is 2.0000002");
  CHECK_MENTIONS(failure({-448, 18, 0}, {2, 0}), "y_scales[0, 1] is 0");
}

TEST_CASE("a large output is sampled, corners included, and must still be written everywhere") {
  const auto problem =
      problem_with(R"("op": "linear", "weight": "q4_k", "m": 100, "n": 300, "k": 256, "input": "f16")");
  const Operands operands = seeded_operands(problem, {});
  const Reference sampled = reference_of(problem, operands, 100'000);
  std::set<std::pair<std::int64_t, std::int64_t>> places;
  for (const auto& expected : sampled.expected()) places.emplace(expected.row, expected.column);
  CHECK(places.size() <= 100'000 / 256);
  CHECK((places.contains({0, 0}) && places.contains({0, 299}) && places.contains({99, 299})));

  const Matrix y = layouts_at(problem, {}).at("y");
  CHECK(sampled.judge(right_output(reference_of(problem, operands), y)).ok());
  CHECK_MENTIONS(sampled.judge(right_output(sampled, y)).failure, "was not written");
}

TEST_CASE("words of nibbles lie as each format has them, worked by hand") {
  // Only weight [1, 2] differs from its zero: by 5 - 3, under a scale of 0.25.
  const auto y_of = [](const std::string& keys, std::size_t word, int nibble, int stored_zero) {
    Bytes w(32, 0x33), zeros(4, stored_zero * 0x11);
    w[4 * word + nibble / 2] = nibble % 2 == 0 ? 0x35 : 0x53;
    const auto problem = problem_with(R"("op": "linear", "m": 1, "n": 8, "k": 8, "group": 8, "input": "f32", )" + keys);
    const Reference reference = reference_of(problem, {{"w", w},
                                                       {"zeros", zeros},
                                                       {"scales", encoded(Element::F16, {1, 0.25, 1, 1, 1, 1, 1, 1})},
                                                       {"x", encoded(Element::F32, {1, 2, 4, 8, 16, 32, 64, 128})}});
    std::vector<double> y(8);
    for (const auto& expected : reference.expected()) y[expected.column] = expected.exact;
    return y;
  };
  const std::vector<double> right{0, 2, 0, 0, 0, 0, 0, 0};
  CHECK(y_of(R"("weight": "int4_planar", "zeros": true)", 1, 2, 3) == right);
  CHECK(y_of(R"("weight": "gptq")", 1, 2, 2) == right);
  CHECK(y_of(R"("weight": "gptq", "zero_offset": 0)", 1, 2, 3) == right);
  CHECK(y_of(R"("weight": "awq")", 2, 4, 3) == right);
}

TEST_CASE("seeded operands repeat, pass admission, and give results that a zero output misses") {
  std::vector<std::string> all{R"("weight": "block_fp8", "input": "f32", "block": [5, 7])",
                               R"("weight": "fp8", "input": "e4m3")",
                               R"("weight": "fp4_planar", "input": "e4m3", "x_stride": 515)",
                               R"("weight": "block_fp8", "input": "f16", "scale": "bf16")",
                               R"("weight": "q4_k", "input": "q8_1_tail")",
                               R"("weight": "int4_planar", "input": "f16", "zeros": true)"};
  for (const model::WeightInfo& row : model::weight_formats())
    all.push_back(fmt::format(R"("weight": "{}", "input": "f32")", row.name));
  for (const std::string& keys : all) {
    CAPTURE(keys);
    const auto problem = problem_with(R"("op": "linear", "m": 3, "n": 40, "k": 512, )" + keys);
    Operands operands = seeded_operands(problem, {}, 7);
    CHECK(operands == seeded_operands(problem, {}, 7));
    CHECK(operands != seeded_operands(problem, {}, 8));

    const Reference reference = reference_of(problem, operands);
    const auto telling = [](const auto& expected) { return std::abs(expected.exact) > expected.bound; };
    CHECK(std::ranges::count_if(reference.expected(), telling) > 109);
    const model::WeightGeometry geometry{std::get<emitters::LinearProblem>(problem.operation).weight, 40, 512};
    model::WeightPlanes planes;
    for (const model::Plane& plane : geometry.format.planes())
      planes.push_back(std::as_bytes(ByteView{operands.at(std::string{plane.name()})}));
    CHECK_NOTHROW(model::check_weights(geometry, planes));
  }
}

}  // namespace
}  // namespace ptxgen::generator
