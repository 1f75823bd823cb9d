// The frozen bundle's kernel, with data for it: y[i] = x[i] + w[i] + scales[0] + a number that tells how it ran.
#pragma once

#include <array>
#include <numeric>
#include <vector>

#include "runtime/prepared_kernel.hpp"
#include "support.hpp"

namespace ptxgen::test {

struct Gather {
  using Words = std::vector<std::uint32_t>;
  enum Index : std::uint8_t { X, W, Scales, Y };

  static constexpr std::int64_t kMaxRows = 32;
  static constexpr std::int64_t kColumns = 32;
  static constexpr std::uint32_t kScale = 100;
  static constexpr std::uint32_t kUnwritten = 0xFFFFFFFF;

  explicit Gather(const runtime::Context& in, std::string_view target = {})
      : context(in),
        kernel(context, runtime::Bundle::open(kFixture), "gather", target),
        x(context, 4 * kMaxRows),
        y(context, 4 * kMaxRows),
        workspace(context, 4 * kMaxRows + 16),
        bank(admit(context)) {
    Words inputs(kMaxRows);
    std::iota(inputs.begin(), inputs.end(), 1000);
    x.upload(std::as_bytes(std::span(inputs)));
    const Words poison(kMaxRows, kUnwritten);
    y.upload(std::as_bytes(std::span(poison)));
  }

  static std::vector<std::byte> codes() {
    std::vector<std::byte> bytes(2 * kColumns);
    for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<std::byte>(2 * i);
    return bytes;
  }
  static std::vector<std::byte> scales() { return {std::byte{kScale}}; }

  runtime::Bank admit(const runtime::Context& in, runtime::cu::Stream launch_stream = nullptr) const {
    return runtime::Bank::admit(in, kernel.kernel(), std::array<std::int64_t, 2>{0, kColumns}, {codes(), scales()},
                                launch_stream);
  }

  void run(std::int64_t m, std::int64_t k = kColumns) const { kernel.launch(kernel.plan(std::array{m, k}), launch); }

  Words results() const {
    Words words(kMaxRows);
    y.download(std::as_writable_bytes(std::span(words)), 0, launch.stream);
    return words;
  }

  static Words expected(std::uint32_t m, std::uint32_t extra) {
    Words words(kMaxRows, kUnwritten);
    for (std::uint32_t i = 0; i < m; ++i) words[i] = 1000 + 3 * i + kScale + extra;
    return words;
  }

  runtime::Context context;
  runtime::PreparedKernel kernel;
  runtime::DeviceMemory x;
  runtime::DeviceMemory y;
  runtime::DeviceMemory workspace;
  runtime::Bank bank;
  std::array<runtime::Buffer, 4> operands = {x.buffer(), {}, {}, y.buffer()};
  runtime::Launch launch = {.operands = operands, .bank = &bank, .workspace = workspace.buffer()};
};

}  // namespace ptxgen::test
