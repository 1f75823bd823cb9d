// What can be known of the instructions without a GPU: results that follow from their definitions.
#include <algorithm>
#include <cmath>

#include <doctest/doctest.h>

#include "form_inputs.hpp"
#include "form_kernel.hpp"
#include "ir/sim/floats.hpp"
#include "kernels.hpp"

namespace ptxgen::test {
namespace {

using ptx::Op;
using ptx::Type;

/// The first result of a form whose first operand is its only result, with the same sources in every thread.
std::uint64_t evaluate(const ptx::Opcode& opcode, const std::vector<std::uint64_t>& sources) {
  const ptx::Form& form = *ptx::find_form(opcode);
  Words input;
  for (int thread = 0; thread < kFormKernelThreads; ++thread) {
    input.insert(input.end(), {0, 0});
    for (const std::uint64_t source : sources) {
      input.insert(input.end(), {static_cast<std::uint32_t>(source), static_cast<std::uint32_t>(source >> 32)});
    }
  }
  const Words output = simulator().run(form_kernel(form, 0, 1), input, input.size());
  return std::uint64_t{output[1]} << 32 | output[0];
}

/// Runs an MMA on matrices given as functions that return an element's bits, and gives the bits of D by rows.
using Elements = std::function<std::uint32_t(int, int)>;
Words multiply(int capability, const ptx::Opcode& opcode, const Elements& a, const Elements& b, const Elements& c) {
  const int width = bits(opcode.source), per_word = 32 / width, record = 2 * 14;
  Words input(record * kFormKernelThreads);
  for (int lane = 0; lane < 32; ++lane) {
    std::uint32_t* const operands = &input[record * lane];
    const int row = lane >> 2, quad = lane & 3;
    for (int e = 0; e < per_word; ++e) {
      const int near = per_word * quad + e, far = near + 4 * per_word;
      const std::array factors{a(row, near), a(row + 8, near), a(row, far), a(row + 8, far), b(near, row), b(far, row)};
      for (int i = 0; i < 6; ++i) operands[2 * (4 + i)] |= (factors[i] & mask(opcode.source)) << width * e;
    }
    for (int i = 0; i < 4; ++i) operands[2 * (10 + i)] = c(row + 8 * (i >> 1), 2 * quad + (i & 1));
  }
  const Words output = simulator(capability).run(form_kernel(*ptx::find_form(opcode), 0, 1), input, input.size());
  Words d;
  for (int row = 0; row < 16; ++row) {
    for (int n = 0; n < 8; ++n) d.push_back(output[record * (row % 8 * 4 + n / 2) + 2 * (row / 8 * 2 + n % 2)]);
  }
  return d;
}

std::uint32_t f32(double value) { return std::bit_cast<std::uint32_t>(static_cast<float>(value)); }

TEST_CASE("the sample kernels compute what the host does") {
  for (const Sample& sample : samples()) {
    CAPTURE(sample.name);
    CHECK(simulator().run(sample.kernel, sample.input, sample.expected.size()) == sample.expected);
  }
}

TEST_CASE("every form runs, in a kernel that the GPU test also runs") {
  const std::vector<Sample> all = samples();
  for (const ptx::Form& form : ptx::forms()) {
    CAPTURE(form.spelling);
    if (has_comparable_results(form)) {
      const Words input = form_inputs(form, kFormKernelThreads);
      CHECK_NOTHROW(simulator(std::max(form.sm, 90)).run(form_kernel(form, 0, 1), input, input.size()));
    } else if (stands_for_its_row(form)) {
      CHECK(std::ranges::any_of(
          all, [&](const Sample& sample) { return sample.kernel.text.find(form.spelling) != std::string::npos; }));
    }
  }
}

TEST_CASE("integer edges") {
  CHECK(evaluate({Op::ShiftLeft, Type::B32}, {1, 32}) == 0);
  CHECK(evaluate({Op::ShiftRight, Type::S32}, {0x80000000, 40}) == 0xFFFFFFFF);
  CHECK(evaluate({Op::ShiftRight, Type::U64}, {~0ULL, 64}) == 0);
  CHECK(evaluate({Op::MulHigh, Type::U64}, {~0ULL, ~0ULL}) == ~0ULL - 1);
  CHECK(evaluate({Op::Min, Type::S32}, {0xFFFFFFFF, 1}) == 0xFFFFFFFF);
  CHECK(evaluate({Op::Less, Type::U32}, {0xFFFFFFFF, 1}) == 0);
  CHECK(evaluate({Op::Permute, Type::B32}, {0x33221180, 0x77665544, 0xFFFF9871}) == 0x00FF7711);
  CHECK(evaluate({Op::Lop3, Type::B32}, {0x1234, 0x5678, 0x9ABC, 0}) == 0x1234);
}

TEST_CASE("float edges") {
  CHECK(evaluate({Op::Reciprocal, Type::F32}, {f32(-4)}) == f32(-0.25));
  CHECK(evaluate({Op::InverseRoot, Type::F32}, {f32(0.25)}) == f32(2));
  CHECK(evaluate({Op::Exp2, Type::F32}, {f32(-3)}) == f32(0.125));
  CHECK(evaluate({Op::Exp2, Type::F32}, {f32(-127)}) == 0);
  CHECK(evaluate({Op::Log2, Type::F32}, {f32(0.125)}) == f32(-3));
  CHECK(evaluate({Op::Tanh, Type::F32}, {f32(-20)}) == f32(-1));
  CHECK(evaluate({Op::Reciprocal, Type::F32}, {1}) == 0x7F800000);
  CHECK(evaluate({Op::Reciprocal, Type::F32}, {f32(0x1p127)}) == 0);
  CHECK(evaluate({Op::ConvertPair, Type::F16x2, Type::F32}, {f32(1e5), f32(-2)}) == 0x7C00C000);
  CHECK(evaluate({Op::Sub, Type::F32}, {0x7F800000, 0x7F800000}) == 0x7FFFFFFF);
  CHECK(evaluate({Op::Max, Type::F32}, {0x7FC00000, f32(-2)}) == f32(-2));
  CHECK(evaluate({Op::Min, Type::F32}, {0, 0x80000000}) == 0x80000000);
  CHECK(evaluate({Op::NotEqual, Type::F32}, {0x7FC00000, 0x7FC00000}) == 1);
  CHECK(evaluate({Op::Fma, Type::F32}, {f32(1 + 0x1p-23), f32(1 - 0x1p-23), f32(-1)}) == f32(-0x1p-46));
  CHECK(evaluate({Op::Convert, Type::S32, Type::F32}, {f32(2.5)}) == 2);
  CHECK(evaluate({Op::Convert, Type::S32, Type::F32}, {f32(3e9)}) == 0x7FFFFFFF);
  CHECK(evaluate({Op::ConvertPair, Type::BF16x2, Type::F32}, {f32(1), f32(2)}) == 0x3F804000);
  // 1.5 * (1 + 2^-7) is a tie, which an addend far below a double's last place must still break.
  CHECK(evaluate({Op::Fma, Type::BF16x2}, {0x3FC03FC0, 0x3F813F81, 0x80010001}) == 0x3FC13FC2);
}

TEST_CASE("rounding to 16 bits keeps every value and sends every tie to the even side") {
  const auto count_errors = [](auto widen, auto narrow, std::uint32_t infinity) {
    int errors = 0;
    for (std::uint32_t code = 0; code < infinity; ++code) {
      const double value = widen(code);
      const double step = code + 1 < infinity ? widen(code + 1) - value : value - widen(code - 1);
      const double tie = value + step / 2;
      errors += narrow(value) != code || narrow(-value) != (code | 0x8000) || narrow(tie) != code + code % 2 ||
                narrow(std::nextafter(tie, 0)) != code || narrow(std::nextafter(tie, HUGE_VAL)) != code + 1;
    }
    return errors;
  };
  CHECK(count_errors(sim::from_f16, sim::to_f16, 0x7C00) == 0);
  CHECK(count_errors(sim::from_bf16, sim::to_bf16, 0x7F80) == 0);
  CHECK(sim::from_f16(1) == 0x1p-24F);
  CHECK(sim::from_f16(0x7BFF) == 65504);
}

TEST_CASE("an MMA of small integers is exact") {
  const auto a = [](int row, int k) { return (row * 37 + k * 11 + row * k) % 251; };
  const auto b = [](int k, int n) { return (k * 29 + n * 53 + k * n) % 256 - 128; };
  const auto c = [](int row, int n) { return row * 8 - n; };
  for (const Type source : {Type::U8, Type::F16, Type::BF16}) {
    const bool integer = source == Type::U8;
    const auto factor = [&](int x) { return integer ? x : source == Type::F16 ? sim::to_f16(x) : sim::to_bf16(x); };
    const auto sum = [&](int x) { return integer ? x : f32(x); };
    Words expected;
    for (int i = 0; i < 128; ++i) {
      int dot = c(i / 8, i % 8);
      for (int k = 0; k < (integer ? 32 : 16); ++k) dot += a(i / 8, k) * b(k, i % 8);
      expected.push_back(sum(dot));
    }
    const ptx::Opcode opcode{integer ? Op::MmaM16N8K32 : Op::MmaM16N8K16, integer ? Type::S32 : Type::F32, source};
    for (const int capability : {80, 90}) {
      CHECK(multiply(
                capability, opcode, [&](int row, int k) { return factor(a(row, k)); },
                [&](int k, int n) { return factor(b(k, n)); },
                [&](int row, int n) { return sum(c(row, n)); }) == expected);
    }
  }
}

TEST_CASE("an E4M3 MMA keeps 13 bits of the fraction on Ada, and all on later cards") {
  const auto all = [](std::uint32_t bits) { return [bits](int, int) { return bits; }; };
  constexpr std::uint32_t kOne = 0x38;
  const auto sum = [&](int capability, double c) {
    return multiply(capability, {Op::MmaM16N8K32, Type::F32, Type::E4M3}, all(kOne), all(kOne), all(f32(c)))[0];
  };
  CHECK(sum(89, 0x1p13) == f32(0x1p13 + 32));
  CHECK(sum(89, 0x1p14) == f32(0x1p14));
  for (const int capability : {90, 120}) CHECK(sum(capability, 0x1p14) == f32(0x1p14 + 32));
}

TEST_CASE("a float MMA truncates, by the card's own width, and honours subnormals") {
  const auto uniform = [](int capability, Type source, std::uint32_t a, std::uint32_t b, double c) {
    const auto all = [](std::uint32_t bits) { return [bits](int, int) { return bits; }; };
    return multiply(capability, {Op::MmaM16N8K16, Type::F32, source}, all(a), all(b), all(f32(c)))[0];
  };
  CHECK(uniform(90, Type::BF16, sim::to_bf16(0x1p-25), sim::to_bf16(1), 1) == f32(1 + 0x1p-21));
  CHECK(uniform(80, Type::BF16, sim::to_bf16(0x1p-25), sim::to_bf16(1), 1) == f32(1));
  CHECK(uniform(90, Type::BF16, sim::to_bf16(0x1.Fp-26), sim::to_bf16(1), 1) == f32(1));
  CHECK(uniform(90, Type::F16, 3, sim::to_f16(1), 0) == f32(48 * 0x1p-24));
  CHECK(uniform(80, Type::BF16, 3, sim::to_bf16(0x1p100), 0) == f32(48 * 0x1p-33));
  CHECK(uniform(90, Type::F16, 0x7C00, 0, 0) == 0x7FFFFFFF);
  CHECK(uniform(90, Type::F16, 0xFC00, 1, 5) == 0xFF800000);
}

}  // namespace
}  // namespace ptxgen::test
