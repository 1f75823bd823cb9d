// Stacks of experts through the C API.
#include <algorithm>
#include <future>

#include "routed.hpp"
#include "simulated.hpp"

namespace ptxgen::test {
namespace {

using Words = std::vector<std::uint32_t>;

/// A frozen kernel of experts, with a bank that is begun. Expert e makes y 0x0A01 + 0x0101 * e.
struct Pick : OnSimulator, Handles {
  static constexpr std::size_t kExpertBytes = 34;
  static constexpr std::int64_t kRows = 3;

  Pick() : Handles("tests/runtime/fixtures/pick", "pick") {
    for (std::uint8_t expert = 0; expert < 3; ++expert) {
      w[expert * kExpertBytes + 2] = 0x01 + expert;
      w_gate[expert * kExpertBytes + 2] = 0x0A + expert;
    }
    upload(operands[0], Words{2, 0, 1}, stream);
    ok(ptxgen_bank_begin(kernel, &kRows, 1, nullptr, stream, &bank));
  }

  std::array<ptxgen_host_buffer, 4> planes(std::size_t first, std::size_t count) const {
    return {
        {{}, {&w[first * kExpertBytes], count * kExpertBytes}, {&w_gate[first * kExpertBytes], count * kExpertBytes}}};
  }

  ptxgen_status admit(std::size_t expert) const {
    return ptxgen_bank_admit_expert(bank, expert, planes(expert % 3, 1).data(), 4, stream);
  }

  ptxgen_status launch() const {
    const ptxgen_launch request = {sizeof request, operands.data(), 4, &kRows, 1, bank};
    return ptxgen_kernel_launch(kernel, &request, stream);
  }

  void check_results() const {
    ok(launch());
    CHECK(download<std::uint32_t>(operands[3], stream) == Words{0x0C03, 0x0A01, 0x0B02});
  }

  ptxgen_bank_info describe() const {
    ptxgen_bank_info info = {sizeof info};
    ok(ptxgen_bank_describe(bank, &info));
    return info;
  }

  std::array<std::uint8_t, 3 * kExpertBytes> w{}, w_gate{};
  std::array<ptxgen_device_buffer, 4> operands = {allocate(4 * kRows), {}, {}, allocate(4 * kRows)};
};

TEST_CASE_FIXTURE(Pick, "experts come in any order and from any threads, and make the bank that all at once would") {
  auto other = std::async(std::launch::async, [&] { return admit(1); });
  ok(admit(2));
  ok(admit(0));
  ok(other.get());
  CHECK(describe().fingerprint == 0);
  ok(ptxgen_bank_seal(bank));
  check_results();
  const ptxgen_bank_info in_parts = describe();
  CHECK(std::string(in_parts.geometry) == "gated q8_0 [3, 1, 32]");
  CHECK(in_parts.bytes == 6 * kExpertBytes);

  ptxgen_bank_close(bank);
  const auto all = planes(0, 3);
  const ptxgen_weights weights = {sizeof weights, all.data(), 4, &kRows, 1};
  ok(ptxgen_weights_admit(kernel, &weights, stream, &bank));
  check_results();
  CHECK(describe().fingerprint == in_parts.fingerprint);
  check_error(PTXGEN_INVALID_ARGUMENT, "the bank is sealed", admit(0));
}

TEST_CASE_FIXTURE(Pick, "a call that is refused leaves the bank as it was") {
  ok(admit(0));
  check_error(PTXGEN_INVALID_ARGUMENT, "lacks 2 of its 3 experts or groups, the first being 1", ptxgen_bank_seal(bank));
  check_error(PTXGEN_INVALID_ARGUMENT, "already has expert or group 0", admit(0));
  check_error(PTXGEN_INVALID_ARGUMENT, "no expert or group 3", admit(3));
  check_error(PTXGEN_BAD_WEIGHTS, "needs exactly 34",
              ptxgen_bank_admit_expert(bank, 1, planes(1, 2).data(), 4, stream));
  w_gate[kExpertBytes + 1] = 0x7C;
  check_error(PTXGEN_BAD_WEIGHTS, "in expert or group 1, d of block 0 in row 0 of w_gate", admit(1));
  w_gate[kExpertBytes + 1] = 0;
  Graph(stream, [&] { check_error(PTXGEN_CAPTURING, "admit them first", admit(1)); }).destroy();
  {
    const Gpu other;
    check_error(PTXGEN_WRONG_CONTEXT, "another context",
                ptxgen_bank_admit_expert(bank, 1, planes(1, 1).data(), 4, other.stream));
  }

  ok(admit(1));
  ok(admit(2));
  check_error(PTXGEN_INVALID_ARGUMENT, "the bank is not sealed", launch());
  ok(ptxgen_bank_seal(bank));
  check_results();
}

TEST_CASE_FIXTURE(Pick, "a bank takes experts after the bundle that began it is closed") {
  ptxgen_bundle_close(std::exchange(bundle, nullptr));
  for (std::size_t expert = 0; expert < 3; ++expert) ok(admit(expert));
  ok(ptxgen_bank_seal(bank));
  const Handles reopened("tests/runtime/fixtures/pick", "pick");
  kernel = reopened.kernel;
  check_results();
}

TEST_CASE_FIXTURE(OnSimulator, "one graph serves any routing") { check_one_graph_serves_any_routing(stream); }

TEST_CASE_FIXTURE(OnSimulator, "one bank holds all the parts of a set, and admission names the part at fault") {
  Handles set(PTXGEN_TEST_BUNDLE, "set");
  std::vector<std::uint8_t> first(8 * 34), codes(4 * 16), scales(4, 255);
  const std::array<ptxgen_host_buffer, 6> host{
      {{}, {first.data(), first.size()}, {codes.data(), codes.size()}, {scales.data(), scales.size()}}};
  const ptxgen_weights weights{sizeof weights, host.data(), host.size()};
  check_error(PTXGEN_BAD_WEIGHTS, "in part 1, scales[0, 0]",
              ptxgen_weights_admit(set.kernel, &weights, stream, &set.bank));

  // Every weight of the second part is 2 times 0.5.
  std::ranges::fill(scales, 128);
  std::ranges::fill(codes, 0x11);
  ok(ptxgen_weights_admit(set.kernel, &weights, stream, &set.bank));
  const std::array<ptxgen_device_buffer, 6> operands{allocate(4 * 32), {}, {}, {}, allocate(4 * 8), allocate(4 * 4)};
  upload(operands[0], std::vector(32, 1.0F), stream);
  const ptxgen_launch launch{sizeof launch, operands.data(), operands.size(), nullptr, 0, set.bank};
  ok(ptxgen_kernel_launch(set.kernel, &launch, stream));
  CHECK(download<float>(operands[4], stream) == std::vector(8, 0.0F));
  CHECK(download<float>(operands[5], stream) == std::vector(4, 32.0F));
}

}  // namespace
}  // namespace ptxgen::test
