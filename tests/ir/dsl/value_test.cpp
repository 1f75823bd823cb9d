#include <algorithm>
#include <bit>
#include <cmath>
#include <random>

#include <doctest/doctest.h>

#include "ptxgen/dsl/convert.hpp"
#include "tests/ir/dsl/harness.hpp"

using namespace ptxgen;
using namespace dsl;
using namespace test;

namespace {

/// A value in a kernel, beside what it must be in each thread.
struct Tracked {
  U32 value;
  HostWords expected;
};

constexpr int kThreads = 32;

Tracked combine(const Tracked& a, const Tracked& b, unsigned operation) {
  Tracked result{0, HostWords(kThreads)};
  const auto apply = [&](const Value& value, const auto& on_host) {
    result.value = value;
    for (int i = 0; i < kThreads; ++i) result.expected[i] = on_host(a.expected[i], b.expected[i]);
    return result;
  };
  using W = std::uint32_t;
  const U32 &x = a.value, &y = b.value;
  const bool can_divide = std::ranges::count(b.expected, 0) == 0;
  switch (operation) {
    case 0:
      return apply(x - y, std::minus<W>{});
    case 1:
      return apply(x * y, std::multiplies<W>{});
    case 2:
      return can_divide ? apply(x / y, std::divides<W>{}) : a;
    case 3:
      return can_divide ? apply(x % y, std::modulus<W>{}) : a;
    case 4:
      return apply(x & y, std::bit_and<W>{});
    case 5:
      return apply(x | y, std::bit_or<W>{});
    case 6:
      return apply(x ^ y, std::bit_xor<W>{});
    case 7:
      return apply(min(x, y), [](W p, W q) { return std::min(p, q); });
    case 8:
      return apply(max(x, y), [](W p, W q) { return std::max(p, q); });
    case 9:
      return apply(x << y % 32, [](W p, W q) { return p << q % 32; });
    case 10:
      return apply(x >> y % 32, [](W p, W q) { return p >> q % 32; });
    case 11:
      return apply(select(x < y, x, 64), [](W p, W q) { return p < q ? p : 64; });
    case 12:
      return apply(select((x == y) | !(x <= y), 1, 0), [](W p, W q) { return p >= q ? 1 : 0; });
    case 13:
      return apply(saturating_sub(x, y), [](W p, W q) { return p > q ? p - q : 0; });
    case 14:
      return apply(narrow(mul_wide(x, y) >> 20), [](W p, W q) { return W(std::uint64_t{p} * q >> 20); });
    case 15:
      return apply(narrow((widen(x) + widen(y)) / 2), [](W p, W q) { return W((std::uint64_t{p} + q) / 2); });
    default:
      return apply(x + y, std::plus<W>{});
  }
}

}  // namespace

TEST_CASE("folding by constants and facts never changes a result") {
  const HostWords constants{0, 1, 2, 3, 4, 7, 8, 16, 31, 32, 144, 256, 1000, 1U << 31, ~0U, ~0U - 15};
  constexpr std::size_t kSteps = 40;
  for (unsigned seed = 0; seed < 1500; ++seed) {
    CAPTURE(seed);
    std::mt19937 random{seed};
    HostWords input(kThreads), expected;
    for (auto& word : input)
      word = random() % 4 == 0 ? constants[random() % constants.size()] : random() >> random() % 32;
    const auto build = [&](Kernel& k, const Ptr& in, const Ptr& out) {
      std::vector<Tracked> pool{{k.thread(), {}}, {load(in.at(k.thread(), 4), 4), input}};
      for (std::uint32_t i = 0; i < kThreads; ++i) pool[0].expected.push_back(i);
      for (std::size_t step = 0; step < kSteps; ++step) {
        const std::uint32_t constant = constants[random() % constants.size()];
        Tracked a = pool[random() % pool.size()];
        Tracked b = random() % 2 == 0 ? pool[random() % pool.size()] : Tracked{constant, HostWords(kThreads, constant)};
        if (random() % 4 == 0) std::swap(a, b);
        const Tracked& result = pool.emplace_back(combine(a, b, random() % 20));
        store(out.at(step * kThreads + k.thread(), 4), result.value, 4);
        expected.insert(expected.end(), result.expected.begin(), result.expected.end());
      }
    };
    const HostWords output = run(build, input, kSteps * kThreads);
    REQUIRE(output == expected);
  }
}

TEST_CASE("a size divides by multiplying, and exactly up to its bound") {
  for (const std::uint32_t divisor : {3U, 7U, 144U, 641U, 65537U, 0x7FFF'FFFFU}) {
    const std::uint32_t top = 0x7FFF'FFFF, last_multiple = top / divisor * divisor;
    const HostWords input{0, divisor - 1, divisor, last_multiple - 1, last_multiple, top};
    const auto divide = [&](const U32& word) { return word.at_most(top) / divisor; };
    const HostWords output = map(input, divide);
    for (std::size_t i = 0; i < input.size(); ++i) CHECK(output[i] == input[i] / divisor);
    const std::string text =
        text_of([&](Kernel&, const Ptr& in, const Ptr& out) { store(out, divide(load(in, 4)), 4); });
    CHECK(occurrences(text, "div.") == 0);
  }
}

TEST_CASE("guards that facts decide vanish") {
  Kernel k{"test", *ptx::find_target("sm_80"), 64};
  CHECK((k.thread() < 64).is(1));
  CHECK_FALSE((k.thread() < 63).constant());
  CHECK((k.thread() * 16 % 8).is(0));
  CHECK(((k.thread() * 256 + 96) / 128).same_as(k.thread() * 256 / 128));
}

TEST_CASE("mistakes are refused while the kernel is built") {
  Kernel k{"test", *ptx::find_target("sm_75"), 32};
  CHECK_THROWS_AS(k.thread() + 1.0F, std::logic_error);
  CHECK_THROWS_AS(k.thread() + widen(k.thread()), std::logic_error);
  CHECK_THROWS_AS(k.thread() + (std::int64_t{1} << 32), std::logic_error);
  CHECK_THROWS_WITH(to_bf16_pair(to_float(k.thread()), 1.0F), "sm_75 has no cvt.rn.bf16x2.f32");
  CHECK_THROWS_AS(store(k.table("constants", {1, 2}), k.thread(), 4), std::logic_error);
  CHECK_THROWS_AS(shuffle_from(k.thread(), 0, 12), std::logic_error);
  CHECK_THROWS_AS(shuffle_xor(k.thread(), 32), std::logic_error);
}

TEST_CASE("a refusal names the operation, its types and what would do") {
  Kernel k{"test", *ptx::find_target("sm_80"), 64};
  const U32 word = k.thread();
  const F32 number = to_float(word);
  CHECK_THROWS_WITH(abs(word), "the instruction table has no abs for u32; it has abs.f32, abs.bf16x2");
  CHECK_THROWS_WITH(to_float(widen(word)), doctest::Contains("no cvt for f32 from u64; it has cvt.u64.u32, "));
  CHECK_THROWS_WITH(select(word == 0, number, 1), "an integer literal where f32 is needed");
  CHECK_THROWS_WITH(compute({ptx::Op::Add, Type::U32}, {word}), "add.u32 takes 2 inputs, not 1");
  CHECK_THROWS_WITH(compute({ptx::Op::Add, Type::U32}, {word, word, word}), "add.u32 takes 2 inputs, not 3");
  CHECK_THROWS_WITH(float_to_half(number, Type::F32), "a 16-bit float is F16 or BF16");
  CHECK_THROWS_WITH(floats_to_pair(number, number, Type::F16x2), "a 16-bit float is F16 or BF16");
  CHECK_THROWS_WITH(half_to_float(word, 2, Type::BF16), "a pair has the halves 0 and 1");
}

TEST_CASE("either half of a pair may be a constant, on any target") {
  const HostWords two{std::bit_cast<std::uint32_t>(2.0F)};
  for (const char* target : {"sm_75", "sm_80"}) {
    for (const Type type : {Type::F16, Type::BF16}) {
      const std::uint32_t one = type == Type::F16 ? 0x3C00 : 0x3F80;
      const auto constant_low = [&](const U32& word) { return floats_to_pair(1.0F, float_of(word), type); };
      const auto constant_high = [&](const U32& word) { return floats_to_pair(float_of(word), 1.0F, type); };
      CHECK(map(two, constant_low, target)[0] == (0x4000'0000 | one));
      CHECK(map(two, constant_high, target)[0] == (one << 16 | 0x4000));
    }
  }
}

TEST_CASE("bf16 rounds alike with and without the instruction") {
  const HostWords input{0x3F80'8000, 0x3F81'8000, 0x3F80'8001, 0x7F7F'FFFF,
                        0xFF80'0000, 0x7FFF'FFFF, 0x7F80'0001, 0x8000'8001};
  const HostWords expected{0x3F80, 0x3F82, 0x3F81, 0x7F80, 0xFF80, 0x7FFF, 0x7FFF, 0x8001};
  for (const char* target : {"sm_75", "sm_80"}) {
    CHECK(map(
              input, [](const U32& word) { return float_to_half(word.reinterpret(Type::F32), Type::BF16); }, target) ==
          expected);
  }
}

TEST_CASE("an exponential has six digits, and ends in zero and infinity") {
  HostWords input;
  for (int i = -800; i <= 800; ++i) input.push_back(std::bit_cast<std::uint32_t>(static_cast<float>(i) / 10));
  for (const float far : {-1e30F, 1e30F}) input.push_back(std::bit_cast<std::uint32_t>(far));
  const HostWords output = map(input, [](const U32& word) { return exponential(word.reinterpret(Type::F32)); });
  for (std::size_t i = 0; i + 2 < input.size(); ++i) {
    const double exact = std::exp(double{std::bit_cast<float>(input[i])});
    REQUIRE(std::abs(std::bit_cast<float>(output[i]) / exact - 1) < 1e-5);
  }
  CHECK(std::bit_cast<float>(output[input.size() - 2]) == 0);
  CHECK(std::isinf(std::bit_cast<float>(output.back())));
}

TEST_CASE("a reciprocal divides exactly, in 32 and in 64 bits") {
  std::mt19937_64 random{1};
  for (const int width : {31, 62}) {
    std::vector<std::uint64_t> cases, expected;
    for (int i = 0; i < 2048; ++i) {
      const std::uint64_t top = (std::uint64_t{1} << width) - 1,
                          divisor = std::max<std::uint64_t>((random() & top) >> random() % width, 1);
      const std::uint64_t dividend = i % 3 == 0 ? top : top / divisor * divisor - i % 2;
      cases.insert(cases.end(), {dividend, divisor, (kReciprocalScale + (width == 31 ? divisor - 1 : 0)) / divisor});
      expected.push_back(dividend / divisor);
    }
    const auto words = [](const std::vector<std::uint64_t>& values) {
      HostWords all;
      for (const std::uint64_t value : values)
        all.insert(all.end(), {static_cast<std::uint32_t>(value), static_cast<std::uint32_t>(value >> 32)});
      return all;
    };
    const auto build = [&](Kernel& k, const Ptr& in, const Ptr& out) {
      k.loop("cases", {k.thread(), expected.size(), k.threads()}, [&](const U32& i) {
        const Words w = load_words(in.at(i, 24), 24);
        const U64 reciprocal = join_words(w[4], w[5]);
        const U64 quotient = width == 31 ? widen(divide(w[0], w[2], reciprocal))
                                         : U64{divide(join_words(w[0], w[1]), join_words(w[2], w[3]), reciprocal)};
        store_words(out.at(i, 8), {split_words(quotient)[0], split_words(quotient)[1]});
      });
    };
    CHECK(run(build, words(cases), 2 * expected.size()) == words(expected));
  }
}
