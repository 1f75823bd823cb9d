// Sizes that the simulator would take too long for, most with offsets beyond 32 bits. Huge operands are filled on the
// device, and only a few marked values cross the bus.
#include <array>
#include <map>
#include <set>

#include <doctest/doctest.h>
#include <fmt/format.h>

#include "generator/check/trial.hpp"
#include "support.hpp"
#include "tests/fenced_memory.hpp"
#include "tests/skip.hpp"

namespace ptxgen::generator {
namespace {

using runtime::DeviceMemory;
using test::layouts_at;
using test::reference_of;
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

  DeviceMemory uploaded(const Bytes& bytes) const {
    DeviceMemory memory = allocate(std::ssize(bytes));
    memory.upload(std::as_bytes(std::span{bytes}));
    return memory;
  }

  std::vector<const ptx::Target*> runnable(std::initializer_list<const char*> names) const {
    std::vector<const ptx::Target*> targets;
    for (const char* name : names) {
      if (device.can_run(*ptx::find_target(name))) {
        targets.push_back(ptx::find_target(name));
      } else {
        MESSAGE(std::string{name}, " is NOT checked: this GPU cannot run it");
      }
    }
    if (targets.empty()) test::skip_program("the GPU runs none of a test's targets");
    return targets;
  }

  LoadedKernel load(const emitters::Problem& problem, const ptx::Target& target) const {
    return device.load(emitters::describe(problem), emitters::emit(problem, target));
  }

  void check_seeded(const std::string& keys) const {
    const emitters::Problem problem = test::problem_with(keys);
    const Trial trial{problem, {}};
    for (const ptx::Target* target : runnable({"sm_80", "sm_90a"})) {
      INFO(keys, " for ", target->name);
      CHECK(trial.check(device, load(problem, *target)).failure == "");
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
    const LoadedKernel kernel = load(problem, *runnable({"sm_75", "sm_90a"}).back());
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

TEST_CASE_FIXTURE(Gpu, "the byte after fenced memory cannot be read") {
  test::FencedMemory fenced{device.context()};
  const DeviceMemory memory{device.context(), 256, 1, fenced.allocator()};
  const runtime::ContextScope current{device.context()};
  const auto copy = device.context().driver().entry_point<char*, runtime::cu::Address, std::size_t>("cuMemcpyDtoH_v2");
  char byte = 0;
  CHECK(copy(&byte, memory.buffer().address + 255, 1) == runtime::cu::kSuccess);
  CHECK(copy(&byte, memory.buffer().address + 256, 1) != runtime::cu::kSuccess);
}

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
  const DeviceMemory x_memory = uploaded(operands.at("x"));
  const DeviceMemory w_memory = uploaded(operands.at("w"));

  for (const ptx::Target* target : runnable({"sm_80", "sm_90a"})) {
    const LoadedKernel kernel = load(problem, *target);
    const model::Plan plan = kernel.plan({});
    const DeviceMemory out = filled(y.bytes() + 1, kUnwritten);
    const DeviceMemory workspace = allocate(plan.workspace_bytes);
    const std::array buffers{x_memory.buffer(), w_memory.buffer(), out.buffer()};
    kernel.launch(plan, {.operands = buffers, .workspace = workspace.buffer()});
    device.context().synchronize();
    CHECK(byte_at(out, y.bytes()) == kUnwritten);

    for (const std::int64_t first : {std::int64_t{0}, k2To31 / y.row_bytes() - 1, kRows - kJudgedRows}) {
      INFO(target->name, ", counting rows from ", first);
      const std::uint8_t* x_rows = operands.at("x").data() + x.row_offset(first);
      const Operands part{{"x", Bytes(x_rows, x_rows + x.row_offset(kJudgedRows))}, {"w", operands.at("w")}};
      Bytes y_rows(y.row_offset(kJudgedRows));
      out.download(std::as_writable_bytes(std::span{y_rows}), y.row_offset(first));
      CHECK(reference_of(with_rows(kJudgedRows), part).judge(y_rows).failure == "");
    }
  }
}

TEST_CASE_FIXTURE(Gpu, "the last expert of a bank begins past 2^32 bytes, in every skeleton") {
  constexpr int kExperts = 1025;
  constexpr std::string_view kKeys = R"("op": "linear", "weight": "fp4_planar", "n": 2048, "k": 4096, "input": "bf16")";
  const auto dense = [&](int m) { return test::problem_with(fmt::format(R"({}, "m": {})", kKeys, m)); };
  const auto routed = [&](int m) {
    return test::problem_with(fmt::format(R"({}, "m": {}, "experts": {}, "top_k": 1)", kKeys, m, kExperts));
  };
  const Operands others = seeded_operands(dense(1), {}, 1);
  const Operands last = seeded_operands(dense(1), {}, 2);
  REQUIRE((kExperts - 1) * std::ssize(last.at("w")) >= k2To32);
  runtime::Bank bank = runtime::Bank::begin(device.context(), emitters::describe(routed(1)), {});
  for (int expert = 0; expert < kExperts; ++expert) {
    const Operands& weights = expert == kExperts - 1 ? last : others;
    bank.admit_matrix(expert,
                      {std::as_bytes(std::span{weights.at("w")}), std::as_bytes(std::span{weights.at("scales")})});
  }
  bank.seal();

  std::set<std::string> routes;
  for (const int m : {1, 4096}) {
    const Operands operands = seeded_operands(dense(m), {}, 0, last);
    const Reference reference = reference_of(dense(m), operands);
    Bytes ids(sizeof(std::int32_t) * m);
    for (int row = 0; row < m; ++row) store(&ids[sizeof(std::int32_t) * row], kExperts - 1);
    const DeviceMemory x_memory = uploaded(operands.at("x"));
    const DeviceMemory ids_memory = uploaded(ids);
    for (const ptx::Target* target : runnable({"sm_75", "sm_80", "sm_90a"})) {
      INFO(target->name, " at m = ", m);
      const LoadedKernel kernel = load(routed(m), *target);
      const model::Plan plan = kernel.plan({});
      Bytes y(plan.operands.back().bytes, kUnwritten);
      const DeviceMemory out = uploaded(y);
      const DeviceMemory workspace = allocate(plan.workspace_bytes);
      const std::array<runtime::Buffer, 5> buffers{x_memory.buffer(), ids_memory.buffer(), {}, {}, out.buffer()};
      kernel.launch(plan, {.operands = buffers, .bank = &bank, .workspace = workspace.buffer()});
      out.download(std::as_writable_bytes(std::span{y}));
      CHECK(reference.judge(y).failure == "");
      routes.insert(kernel.code().variants[plan.variant].route);
    }
  }
  CHECK(routes.size() == (runnable({"sm_80"}).empty() ? 1 : 3));
}

TEST_CASE_FIXTURE(Gpu, "every output of a vocabulary that no tile divides is written") {
  check_seeded(R"("op": "linear", "weight": "q4_k", "m": 16, "n": 73448, "k": 2560, "input": "bf16")");
}

TEST_CASE_FIXTURE(Gpu, "tiles serve more batches than a grid's second axis has") {
  check_seeded(R"("op": "einsum", "equation": "bij,bjk->bik", "dtype": "f16", "route": "gemm",)"
               R"("shapes": [[65537, 16, 16], [65537, 16, 16]])");
}

TEST_CASE_FIXTURE(Gpu, "a linear serves more groups than a grid's second axis has, aligned or not") {
  for (const int align : {4, 16}) {
    check_seeded(fmt::format(
        R"("op": "linear", "weight": "q8_0", "m": 1, "n": 8, "k": 32, "input": "f32", "groups": 65537, "align": {})",
        align));
  }
}

TEST_CASE_FIXTURE(Gpu, "an operand of thirty axes is reversed") {
  const std::string axes = "abcdefghijklmnopqrstuvwxyzABCD";
  const std::int64_t count = std::int64_t{1} << axes.size();
  Marks marks;
  for (std::size_t axis = 0; axis < axes.size(); ++axis) marks[std::int64_t{1} << axis] = 1 + axis;
  const DeviceMemory in = filled(count, 0, marks);
  const DeviceMemory out =
      run(fmt::format(R"("equation": "{}->{}", "shapes": [[{}]])", axes, std::string(axes.rbegin(), axes.rend()),
                      fmt::join(Numbers(axes.size(), 2), ", ")),
          in);
  for (const auto& [at, mark] : marks) CHECK(byte_at(out, count / 2 / at) == mark);
  CHECK(byte_at(out, count - 1) == 0);
}

}  // namespace
}  // namespace ptxgen::generator
