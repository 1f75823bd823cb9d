// A check that is run both in the simulator and on a GPU.
#pragma once

#include <cmath>

#include <doctest/doctest.h>

#include "caller.hpp"

namespace ptxgen::test {

/// Every weight of expert e is 2^e, and every value in row i of x is i + 1, so all sums are exact.
inline void check_one_graph_serves_any_routing(ptxgen_stream stream) {
  constexpr std::int64_t kExperts = 4, kTopK = 2, kN = 64, kK = 256, kMostRows = 40;
  Handles linear(PTXGEN_TEST_BUNDLE, "experts");
  ok(ptxgen_bank_begin(linear.kernel, &kMostRows, 1, nullptr, stream, &linear.bank));
  for (std::size_t expert = 0; expert < kExperts; ++expert) {
    const std::vector<std::uint8_t> ones(kN * kK, 0x38), scales(kK / 128, 127 + expert);
    const std::array<ptxgen_host_buffer, 5> planes = {
        {{}, {}, {ones.data(), ones.size()}, {scales.data(), scales.size()}}};
    ok(ptxgen_bank_admit_expert(linear.bank, expert, planes.data(), planes.size(), stream));
  }
  ok(ptxgen_bank_seal(linear.bank));
  ok(ptxgen_kernel_prepare(linear.kernel, stream));

  for (const std::int64_t m : {std::int64_t{1}, kMostRows}) {
    const std::array<ptxgen_device_buffer, 5> operands = {
        allocate(4 * m * kK), allocate(4 * m * kTopK), {}, {}, allocate(4 * m * kTopK * kN)};
    std::vector<float> x;
    for (std::int64_t row = 0; row < m; ++row) x.insert(x.end(), kK, static_cast<float>(row + 1));
    upload(operands[0], x, stream);
    std::uint64_t workspace_bytes = 0;
    ok(ptxgen_kernel_workspace_bytes(linear.kernel, &m, 1, &workspace_bytes));
    const ptxgen_launch launch = {sizeof launch, operands.data(), 5, &m, 1, linear.bank, allocate(workspace_bytes)};
    Graph graph(stream, [&] { ok(ptxgen_kernel_launch(linear.kernel, &launch, stream)); });

    for (const std::vector<std::int32_t>& cycle : {std::vector{0, 1, 2, 3}, {3}, {-1, 2, 4, 0, 0}}) {
      CAPTURE(m);
      std::vector<std::int32_t> ids;
      std::vector<float> expected;
      for (std::int64_t slot = 0; slot < m * kTopK; ++slot) {
        const std::int32_t id = ids.emplace_back(cycle[slot % cycle.size()]);
        expected.insert(expected.end(), kN, id >= 0 && id < kExperts ? std::ldexp(kK * x[slot / kTopK * kK], id) : 0);
      }
      upload(operands[1], ids, stream);
      graph.replay();
      CHECK(download<float>(operands[4], stream) == expected);
    }
    graph.destroy();
  }
}

}  // namespace ptxgen::test
