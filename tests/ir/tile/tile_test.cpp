#include <numeric>

#include <doctest/doctest.h>

#include "ir/tile/copy.hpp"
#include "ir/tile/prefetcher.hpp"
#include "ptxgen/dsl/convert.hpp"
#include "ptxgen/tile/mma.hpp"
#include "ptxgen/tile/reduce.hpp"
#include "tests/ir/dsl/harness.hpp"

using namespace ptxgen;
using namespace dsl;
using namespace tile;
using namespace test;

namespace {

HostWords counting(std::size_t count) {
  HostWords words(count);
  std::iota(words.begin(), words.end(), 0);
  return words;
}

}  // namespace

TEST_CASE("layouts obey their laws") {
  CHECK(map(counting(6), Layout{{2, 100}, {3, 1}}) == HostWords{0, 100, 1, 101, 2, 102});
  CHECK(Layout{{2, 1}, {1, 9}, {8, 2}} == Layout{{16, 1}});
  for (const Layout& layout : {Layout{{2, 1}, {8, 8}, {4, 2}}, Layout{{3, 5}, {5, 1}}, Layout{{1, 1}}}) {
    CHECK(layout.inverse().inverse() == layout);
    for (int i = 0; i < layout.size(); ++i) CHECK(layout.inverse()(layout(i)).is(i));
  }
  CHECK_THROWS(Layout({{2, 1}, {2, 4}}).inverse());
}

TEST_CASE("a reduction over lanes that do not divide a warp is refused") {
  Kernel k{"test", *ptx::find_target("sm_80"), 96};
  for (const int lanes : {0, 12, 64}) CHECK_THROWS_AS(reduce_lanes(k.thread(), lanes, sum), std::logic_error);
  CHECK_THROWS_AS(reduce_threads(k, {k.thread()}, {.size = 24}, k.shared_memory(), sum), std::logic_error);
}

TEST_CASE("shared memory is handed out aligned and apart") {
  Allocator allocator;
  CHECK(allocator.allocate(20).offset == 0);
  CHECK(allocator.allocate(8, 8).offset == 24);
  CHECK(allocator.allocate(1).offset == 32);
  CHECK(allocator.bytes() == 48);
  CHECK(conflict_free_pitch(2304, 32) == 2336);
  CHECK(conflict_free_pitch(144, 16) == 144);
}

TEST_CASE("reductions reach every value and lane") {
  CHECK(reduce({1, 2, 3, 4, 5, 6, 7}, sum).is(28));
  const HostWords output = map(counting(32), [](const U32& word) { return reduce_lanes(word, 4, largest); });
  for (std::uint32_t i = 0; i < 32; ++i) CHECK(output[i] == (i | 3));
}

TEST_CASE("an MMA's results lie where mma.hpp says") {
  // Every row of A holds its number and every column of B its number plus one, over 16 of k.
  const HostWords output = run(
      [](Kernel& k, const Ptr&, const Ptr& out) {
        const MmaLane lane{k.lane()};
        const auto twice = [](const U32& number) { return to_bf16_pair(to_float(number), to_float(number)); };
        const U32 upper = twice(lane.quad), lower = twice(lane.quad + 8), b = twice(lane.quad + 1);
        const MmaAtom mma = MmaAtom::of(Type::BF16);
        const FragmentC d = mma({upper, lower, upper, lower}, {b, b}, mma.zero());
        for (int i = 0; i < 4; ++i) {
          store(out.at((lane.quad + i / 2 * 8) * kMmaColumns + lane.column(i % 2), 4),
                round_to_integer(d[i]).reinterpret(Type::U32), 4);
        }
      },
      {}, 128);
  for (std::uint32_t i = 0; i < 128; ++i) CHECK(output[i] == 16 * (i / 8) * (i % 8 + 1));
}

TEST_CASE("a ring carries a ragged matrix through several laps") {
  constexpr int kRows = 30, kTileRows = 4, kWords = 8;
  for (const char* target : {"sm_80", "sm_90a", "sm_120"}) {
    for (const int pitch_words : {kWords, 12}) {
      CAPTURE(target);
      const bool bulk = ptx::find_target(target)->sm >= 90;
      const StagedRows staged{2, 2, 4 * kWords, 80};
      const RingShape shape{
          .stages = 3, .stage_bytes = staged.bytes(), .bulk_copies = bulk, .lane_copies = !bulk, .in_flight = 2};
      const auto build = [&](Kernel& k, const Ptr& in, const Ptr& out) {
        const Ring ring{k, shape, k.shared_memory()};
        k.block_barrier();
        k.loop("tiles", {0, kRows, kTileRows}, [&](const U32& first) {
          const RowWindow window{in.at(first, 4 * pitch_words), 4 * pitch_words, min(kRows - first, kTileRows),
                                 4 * kWords};
          const auto copy = [&](const Stage& stage) { copy_rows(stage, stage.memory(), staged, window); };
          const auto read = [&](const Ptr& stage) {
            const U32 row = k.lane() / kWords, word = load(stage + staged.layout()(row) + k.lane() % kWords * 4, 4);
            store(out.at(first * kWords + k.lane(), 4), word, 4, first + row < kRows);
          };
          k.either(k.warp() == 0, [&] { ring.fill(copy); }, [&] { ring.drain(read); });
        });
        ring.finish_filling();
      };
      const HostWords output = run(build, counting(kRows * pitch_words), kRows * kWords,
                                   {target, 64, static_cast<std::uint32_t>(shape.bytes())});
      for (std::uint32_t i = 0; i < output.size(); ++i) REQUIRE(output[i] == i / kWords * pitch_words + i % kWords);
    }
  }
}

TEST_CASE("a prefetcher gives the same items, round after round, enabled or not") {
  for (const bool enabled : {false, true}) {
    const auto build = [&](Kernel& k, const Ptr& in, const Ptr& out) {
      const Prefetcher items{k, enabled, 3, [&](const U32& item) { return load_words(in.at(item, 4), 4); }};
      k.loop("rounds", {0, 2}, [&](const U32& round) {
        k.loop("items", {0, 3}, [&](const U32& item) {
          const Words words = items.take(item);
          items.look_ahead(item, round == 0);
          store_words(out.at(round * 3 + item, 4), words, k.thread() == 0);
        });
      });
    };
    CHECK(run(build, {7, 8, 9}, 6) == HostWords{7, 8, 9, 7, 8, 9});
  }
}

TEST_CASE("a group's reduction spans lanes and warps") {
  for (const ThreadGroup group : {ThreadGroup{128, 1}, ThreadGroup{8, 1}, ThreadGroup{16, 8}, ThreadGroup{2, 64}}) {
    const auto build = [&](Kernel& k, const Ptr&, const Ptr& out) {
      const auto sums = reduce_threads(k, {widen(k.thread()) << 32}, group, k.shared_memory(), sum);
      store(out.at(k.thread(), 4), narrow(sums[0] >> 32), 4, group.rank(k.thread()) == 0);
    };
    const HostWords output = run(build, {}, 128, {"sm_80", 128, 1024});
    for (int first = 0; first < 128; ++first) {
      if (group.rank(first).is(0))
        CHECK(output[first] == group.size * first + group.stride * group.size * (group.size - 1) / 2);
    }
  }
}

TEST_CASE("a prefix sum spans a block") {
  const auto build = [](Kernel& k, const Ptr& in, const Ptr& out) {
    const PrefixSum sums = prefix_sum(k, load(in.at(k.thread(), 4), 4), k.shared_memory());
    store_words(out.at(k.thread(), 8), {sums.before, sums.total});
  };
  const HostWords output = run(build, counting(128), 256, {"sm_80", 128, 16});
  for (std::size_t i = 0; i < 128; ++i) {
    CHECK(output[2 * i] == i * (i - 1) / 2);
    CHECK(output[2 * i + 1] == 128 * 127 / 2);
  }
}

TEST_CASE("a quad transposes its words") {
  const auto build = [](Kernel& k, const Ptr& in, const Ptr& out) {
    store_words(out.at(k.lane(), 16), transpose_in_quad(load_words(in.at(k.lane(), 16), 16), k.lane() % kQuadSize));
  };
  const HostWords output = run(build, counting(128), 128);
  for (std::uint32_t i = 0; i < 128; ++i) CHECK(output[i] == i / 16 * 16 + i % 4 * 4 + i / 4 % 4);
}
