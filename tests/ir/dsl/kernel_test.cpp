#include <doctest/doctest.h>

#include "tests/ir/dsl/harness.hpp"

using namespace ptxgen;
using namespace dsl;
using namespace test;

TEST_CASE("the text does not depend on the order in which operands are evaluated") {
  const auto text = [](bool left_first) {
    return text_of([&](Kernel& k, const Ptr& in, const Ptr& out) {
      const auto left = [&] { return load(in, 4) * 3 + k.block(); };
      const auto right = [&] { return load(in + 4, 4) / 5 + k.thread(); };
      const Value first = left_first ? left() : right();
      const Value second = left_first ? right() : left();
      store(out, left_first ? first ^ second : second ^ first, 4);
    });
  };
  CHECK(text(true) == text(false));
}

TEST_CASE("a value stays between the statements where it was built, and an unused one is dropped") {
  const std::string text = text_of([](Kernel& k, const Ptr& in, const Ptr& out) {
    k.warp_barrier();
    const U32 early = load(in, 4) ^ 77;
    [[maybe_unused]] const U32 unused = load(in + 8, 4);
    k.block_barrier();
    store(out, early, 4);
  });
  CHECK(text.find("bar.warp.sync") < text.find("ld.global"));
  CHECK(text.find("xor.b32") < text.find("bar.sync"));
  CHECK(occurrences(text, "ld.global") == 1);
}

TEST_CASE("keeping the order moves a value ahead of its place, and loads are shared across it") {
  const auto text = [](bool kept) {
    return text_of([&](Kernel& k, const Ptr& in, const Ptr& out) {
      const U32 first = load(in, 4) ^ 77;
      if (kept) k.keep_order();
      store_words(out, {load(in, 4) | 5, first});
    });
  };
  CHECK(text(false).find("xor.b32") > text(false).find(" or.b32"));
  CHECK(text(true).find("xor.b32") < text(true).find(" or.b32"));
  CHECK(occurrences(text(true), "ld.global") == 1);
}

TEST_CASE("loads are shared within a span, but not across a store") {
  const auto build = [](Kernel& k, const Ptr& in, const Ptr& out) {
    const Ptr mine = in.at(k.thread(), 4);
    store(mine, load(mine, 4) + load(mine, 4), 4);
    store(out.at(k.thread(), 4), load(mine, 4), 4);
  };
  CHECK(occurrences(text_of(build), "ld.global") == 2);
  CHECK(run(build, HostWords(32, 21), 32) == HostWords(32, 42));
}

TEST_CASE("what a branch computed is computed again after it") {
  const HostWords output = run(
      [](Kernel& k, const Ptr&, const Ptr& out) {
        const Var sum{k, 0};
        k.either(k.thread() % 2 == 0, [&] { sum.set(k.thread() * 3); }, [&] { sum.set(k.thread() * 3 + 100); });
        store(out.at(k.thread(), 4), sum.get() + k.thread() * 3, 4);
      },
      {}, 32);
  for (std::uint32_t i = 0; i < 32; ++i) CHECK(output[i] == 6 * i + i % 2 * 100);
}

TEST_CASE("loops run none, one or many times, and values read from variables keep") {
  const HostWords output = run(
      [](Kernel& k, const Ptr&, const Ptr& out) {
        const Var previous{k, 0};
        const Var current{k, 1};
        k.loop("fibonacci", {0, k.thread()}, [&](const U32&) {
          const U32 a = previous.get(), b = current.get();
          previous.set(b);
          current.set(a + b);
        });
        store(out.at(k.thread(), 4), previous.get(), 4);
      },
      {}, 32);
  CHECK(output[0] == 0);
  CHECK(output[1] == 1);
  CHECK(output[31] == 1346269);
}

TEST_CASE("what follows a loop's last round runs once, and not without one") {
  const auto build = [](Kernel& k, const Ptr& in, const Ptr& out) {
    const Ptr mine = out.at(k.thread(), 4);
    store(mine, U32{1}, 4);
    k.loop(
        "rounds", {0, load(in, 4)}, [&](const U32&) { store(mine, load(mine, 4) + 1, 4); },
        [&] { store(mine, load(mine, 4) * 10, 4); });
  };
  CHECK(run(build, {0}, 32)[0] == 1);
  CHECK(run(build, {3}, 32)[0] == 40);
}

TEST_CASE("a loop whose index folds to zero leaves other zeros usable") {
  const auto build = [](Kernel& k, const Ptr& in, const Ptr& out) {
    const U32 zero = load(in, 4, false);
    k.loop("once", {0, 32, k.blocks() * 32}, [&](const U32& i) { store(out + i, 7, 4); });
    store(out + 4, zero, 4);
  };
  CHECK(run(build, {}, 2) == HostWords{7, 0});
}

TEST_CASE("a loop that cannot end and a warp with no role are refused") {
  Kernel k{"test", *ptx::find_target("sm_80"), 96};
  const auto nothing = [](const U32&) {};
  CHECK_THROWS_WITH(k.loop("stuck", {0, 10, 0}, nothing), "the loop stuck has a step of 0");
  CHECK_THROWS_WITH(k.warp_roles({{1, nothing}, {1, nothing}}), "the roles leave warp 2 without a job");
}

TEST_CASE("known offsets land in the address, and alignment picks the width") {
  const auto text = [](int offset) {
    return text_of([&](Kernel& k, const Ptr& in, const Ptr& out) {
      store_words(out, load_words(in.at(k.thread() + 2, 16) + offset, 16));
    });
  };
  CHECK(occurrences(text(0), "ld.global.v4.b32") == 1);
  CHECK(occurrences(text(0), "+32]") == 1);
  CHECK(occurrences(text(8), "ld.global.v2.b32") == 2);
  CHECK(occurrences(text(1), "ld.global.u8") == 16);
}

TEST_CASE("a partly valid load touches nothing past its end") {
  const HostWords output = run(
      [](Kernel& k, const Ptr& in, const Ptr& out) {
        store_words(out.at(k.thread(), 8), load_words(in + k.thread(), 8, min(saturating_sub(8, k.thread()), 8)));
      },
      {0x0403'0201, 0x0807'0605}, 64);
  CHECK(output[2] == 0x0504'0302);
  CHECK(output[3] == 0x0008'0706);
  CHECK(output[14] == 8);
  CHECK(output[16] == 0);
}
