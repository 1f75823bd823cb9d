// Offsets beyond 32 bits. Operands are filled on the device, and only a few marked values cross the bus.
#include <array>
#include <map>

#include <doctest/doctest.h>
#include <fmt/format.h>

#include "generator/check/device.hpp"
#include "generator/check/reference.hpp"
#include "support.hpp"
#include "tests/skip.hpp"

namespace ptxgen::generator {
namespace {

using runtime::DeviceMemory;
using Numbers = std::vector<std::int64_t>;
using Marks = std::map<std::int64_t, std::uint8_t>;

constexpr std::int64_t k2To31 = std::int64_t{1} << 31;
constexpr std::int64_t k2To32 = std::int64_t{1} << 32;
constexpr std::uint8_t kUnwritten = 0xFF;

struct Gpu {
  Gpu() {
    if (device.is_simulated()) test::skip_program("no GPU");
  }

  DeviceMemory filled(std::int64_t bytes, std::uint8_t value, const Marks& marks = {}) const {
    DeviceMemory memory = allocate(bytes);
    const runtime::Driver& driver = device.context().driver();
    const runtime::ContextScope current{device.context()};
    const auto fill = driver.entry_point<runtime::cu::Address, std::uint8_t, std::size_t>("cuMemsetD8_v2");
    driver.check(fill(memory.buffer().address, value, bytes), "fill memory");
    for (const auto& [at, mark] : marks) memory.upload(std::as_bytes(std::span{&mark, 1}), at);
    return memory;
  }

  DeviceMemory allocate(std::int64_t bytes) const {
    try {
      return {device.context(), static_cast<std::uint64_t>(bytes)};
    } catch (const model::Error& error) {
      if (error.status() == model::Status::OutOfMemory) test::skip_program("the GPU has less than 9 GiB free");
      throw;
    }
  }

  static int byte_at(const DeviceMemory& memory, std::int64_t at) {
    std::uint8_t value = 0;
    memory.download(std::as_writable_bytes(std::span{&value, 1}), at);
    return value;
  }

  /// Launches an einsum of u8, with `in` as each of its inputs. The output has one spare byte.
  DeviceMemory run(const std::string& keys, const DeviceMemory& in, const Numbers& values = {}) const {
    const emitters::Problem problem = test::problem_with(R"("op": "einsum", "dtype": "u8", )" + keys);
    const ptx::Target& newest = *ptx::find_target("sm_90a");
    const ptx::Target& target = device.can_run(newest) ? newest : *ptx::find_target("sm_75");
    const LoadedKernel kernel = device.load(emitters::describe(problem), emitters::emit(problem, target));
    const model::Plan plan = kernel.plan(values);
    DeviceMemory out = filled(plan.operands.back().bytes + 1, kUnwritten);
    const DeviceMemory workspace = allocate(plan.workspace_bytes);
    std::vector<runtime::Buffer> buffers(plan.operands.size() - 1,
                                         {in.buffer().address + plan.operands[0].origin, in.buffer().bytes});
    buffers.push_back(out.buffer());
    kernel.launch(plan, {.operands = buffers, .workspace = workspace.buffer()});
    device.context().synchronize();
    CHECK(byte_at(out, plan.operands.back().bytes) == kUnwritten);
    return out;
  }

  Device device{DeviceKind::Auto};
};

TEST_CASE_FIXTURE(Gpu, "an operand of more than 2^32 elements is summed and multiplied to its far end") {
  for (const std::int64_t count : {k2To32 + 4096, k2To32 + 77}) {
    // With ones between them, each mark adds a bit of its own to the sum.
    const Marks marks{{0, 2}, {k2To31 - 1, 3}, {k2To31, 5}, {k2To32 - 1, 9}, {k2To32, 17}, {count - 1, 33}};
    const DeviceMemory in = filled(count, 1, marks);
    for (const bool named : {false, true}) {
      CAPTURE(count);
      CAPTURE(named);
      const std::string extent = named ? "\"n\"" : fmt::to_string(count);
      const std::string range =
          named ? fmt::format(R"(, "extents": {{"n": {{"max": {}, "typical": {}}}}})", 2 * k2To32, k2To32) : "";
      const Numbers values = named ? Numbers{count} : Numbers{};

      const DeviceMemory sum = run(fmt::format(R"("equation": "i->", "shapes": [[{}]]{})", extent, range), in, values);
      CHECK(byte_at(sum, 0) == (count + 63) % 256);

      const DeviceMemory squares =
          run(fmt::format(R"("equation": "i,i->i", "shapes": [[{0}], [{0}]]{1})", extent, range), in, values);
      for (const auto& [at, mark] : marks) CHECK(byte_at(squares, at) == mark * mark % 256);
      for (const std::int64_t at : {std::int64_t{1}, k2To31 + 1, k2To32 + 1, count - 2})
        CHECK(byte_at(squares, at) == 1);
    }
  }
}

TEST_CASE_FIXTURE(Gpu, "named extents that each fit 32 bits may multiply to more") {
  constexpr std::int64_t kRows = 65'539;
  constexpr std::int64_t kColumns = 65'552;
  const DeviceMemory in =
      filled(kRows * kColumns, 0, {{3, 5}, {(kRows - 1) * kColumns, 7}, {kRows * kColumns - 1, 11}});
  const DeviceMemory rows = run(R"("equation": "ij->i", "shapes": [["r", "c"]])", in, {kRows, kColumns});
  CHECK(std::array{byte_at(rows, 0), byte_at(rows, kRows - 2), byte_at(rows, kRows - 1)} == std::array{5, 0, 18});
  const DeviceMemory columns = run(R"("equation": "ij->j", "shapes": [["r", "c"]])", in, {kRows, kColumns});
  CHECK(std::array{byte_at(columns, 0), byte_at(columns, 3), byte_at(columns, kColumns - 1)} == std::array{7, 5, 11});
}

TEST_CASE_FIXTURE(Gpu, "a stride over 2^31, fixed or dynamic, forwards or backwards") {
  constexpr std::int64_t kStride = k2To31 + 16;
  Marks marks;
  for (int i = 0; i < 6; ++i) marks[i / 2 * kStride + i % 2] = 1 << i;
  const DeviceMemory in = filled(2 * kStride + 2, 64, marks);
  for (const std::int64_t stride : {kStride, -kStride}) {
    for (const bool dynamic : {false, true}) {
      CAPTURE(stride);
      CAPTURE(dynamic);
      const std::string layout = fmt::format(R"("shapes": [[3, 2]], "strides": [{}])",
                                             dynamic ? "\"dynamic\"" : fmt::format("[{}, 1]", stride));
      const Numbers values = dynamic ? Numbers{stride, 1} : Numbers{};

      const DeviceMemory copy = run(R"("equation": "ij->ij", )" + layout, in, values);
      for (int i = 0; i < 6; ++i) CHECK(byte_at(copy, i) == 1 << (stride > 0 ? i : 4 - i / 2 * 2 + i % 2));
      const DeviceMemory sums = run(R"("equation": "ij->j", )" + layout, in, values);
      CHECK(std::array{byte_at(sums, 0), byte_at(sums, 1)} == std::array{21, 42});
    }
  }
}

TEST_CASE_FIXTURE(Gpu, "an output stride over 2^31") {
  const DeviceMemory in = filled(3, 0, {{0, 1}, {1, 2}, {2, 3}});
  const DeviceMemory out =
      run(fmt::format(R"("equation": "i->i", "shapes": [[3]], "output_strides": [{}])", k2To31 + 1), in);
  for (int i = 0; i < 3; ++i) CHECK(byte_at(out, i * (k2To31 + 1)) == i + 1);
  CHECK(byte_at(out, 2) == kUnwritten);
}

TEST_CASE_FIXTURE(Gpu, "a linear with over 2^31 outputs is right at both ends, and where its offsets pass 2^31 bytes") {
  constexpr std::int64_t kRows = 32769;
  constexpr std::int64_t kJudgedRows = 3;
  const auto with_rows = [](std::int64_t m) {
    return test::problem_with(
        fmt::format(R"("op": "linear", "weight": "q4_k", "m": {}, "n": 65536, "k": 256, "input": "bf16")", m));
  };
  const emitters::Problem problem = with_rows(kRows);
  const Operands operands = seeded_operands(problem, {});
  const std::map<std::string, Matrix> layouts = layouts_at(problem, {});
  const Matrix& x = layouts.at("x");
  const Matrix& y = layouts.at("y");
  const auto uploaded = [&](const Bytes& bytes) {
    DeviceMemory memory = allocate(std::ssize(bytes));
    memory.upload(std::as_bytes(std::span{bytes}));
    return memory;
  };
  const DeviceMemory x_memory = uploaded(operands.at("x"));
  const DeviceMemory w_memory = uploaded(operands.at("w"));

  for (const std::string name : {"sm_80", "sm_90a"}) {
    const ptx::Target& target = *ptx::find_target(name);
    if (!device.can_run(target)) continue;
    const LoadedKernel kernel = device.load(emitters::describe(problem), emitters::emit(problem, target));
    const model::Plan plan = kernel.plan({});
    const DeviceMemory out = filled(y.bytes() + 1, kUnwritten);
    const DeviceMemory workspace = allocate(plan.workspace_bytes);
    const std::array buffers{x_memory.buffer(), w_memory.buffer(), out.buffer()};
    kernel.launch(plan, {.operands = buffers, .workspace = workspace.buffer()});
    device.context().synchronize();
    CHECK(byte_at(out, y.bytes()) == kUnwritten);

    for (const std::int64_t first : {std::int64_t{0}, k2To31 / y.row_bytes() - 1, kRows - kJudgedRows}) {
      INFO(name, ", counting rows from ", first);
      const std::uint8_t* x_rows = operands.at("x").data() + x.row_offset(first);
      const Operands part{{"x", Bytes(x_rows, x_rows + x.row_offset(kJudgedRows))}, {"w", operands.at("w")}};
      Bytes y_rows(y.row_offset(kJudgedRows));
      out.download(std::as_writable_bytes(std::span{y_rows}), y.row_offset(first));
      CHECK(Reference{with_rows(kJudgedRows), {}, part}.judge(y_rows).failure == "");
    }
  }
}

}  // namespace
}  // namespace ptxgen::generator
