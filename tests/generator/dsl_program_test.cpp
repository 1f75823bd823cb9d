// Kernels that users define with ptxgen/dsl.hpp. The tutorial's tests cover the command and the C pair.
#include <numeric>

#include <doctest/doctest.h>

#include "generator/c/c_pair.hpp"
#include "generator/check/device.hpp"
#include "generator/dsl/program.hpp"
#include "generator/error.hpp"
#include "ptxgen/tile/pipeline.hpp"
#include "ptxgen/tile/reduce.hpp"
#include "runtime/device_memory.hpp"
#include "support.hpp"

namespace ptxgen::generator {
namespace {

using namespace dsl;

constexpr int kStepFloats = 4 * kWarpSize, kStageBytes = 4 * kStepFloats, kStages = 3;

/// Adds `factor` times the sum of `stream` to `total`. Each lane adds what its neighbour copied.
Launch add_sum(Kernel& k, const Arguments& arguments) {
  const auto copies = [&](const Ptr& stage, const U32& step, int /*turn*/) -> tile::LaneCopies {
    const Ptr from = arguments.operand("stream").at(step, kStageBytes);
    return {[=, &k] { return tile::LaneCopy{stage.at(k.lane(), 16), from.at(k.lane(), 16)}; }};
  };
  tile::Pipeline pipeline{k, {{k.shared_memory(), kStages, kStageBytes, true, copies}}};
  const Var sum{k, 0.0F};
  pipeline.run({0, arguments.variable("count") / kStepFloats}, [&](const U32& /*step*/) {
    const Ptr stage = pipeline.next_turn(1)[0];
    for (const U32& word : load_words(stage.at(k.lane() ^ 1, 16), 16)) sum.set(sum.get() + float_of(word));
    pipeline.copy_some();
  });
  const F32 whole = tile::reduce_lanes(sum.get(), kWarpSize, tile::sum);
  const Ptr total = arguments.operand("total");
  k.in_one_lane([&] { store_f32(total, fma(arguments.scalar("factor"), whole, load_f32(total))); });
  return {.shared_bytes = kStages * kStageBytes};
}

Definition sum_definition() {
  return {
      .name = "sum",
      .variables = {{"count", 0, 1 << 20, kStepFloats}},
      .operands = {{"stream", Access::Read, "f32", {Expr::variable("count")}}, {"total", Access::ReadWrite, "f32", {}}},
      .scalars = {"factor"},
      .code = add_sum};
}

BuiltBundle build(const std::vector<Definition>& kernels) {
  return build_bundle(source_of_program("program", kernels, {}), 1, [] {});
}

std::string refusal(const std::vector<Definition>& kernels) {
  try {
    build(kernels);
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

TEST_CASE("a user's kernel with a pipeline is right on every target") {
  const std::vector kernels{sum_definition()};
  const Device device{DeviceKind::Sim};
  const BundleSource source = source_of_program("program", kernels, {});
  for (const ptx::Target& target : ptx::targets()) {
    const LoadedKernel kernel = device.load(source.describe(0), source.emit(0, target));
    std::array<float, 5 * kStepFloats> values{};
    std::iota(values.begin(), values.end(), 1.0F);
    std::array total{7.0F};
    runtime::DeviceMemory in{device.context(), sizeof values}, out{device.context(), sizeof total};
    in.upload(std::as_bytes(std::span{values}));
    out.upload(std::as_bytes(std::span{total}));
    const std::array factor{2.0F};
    kernel.launch_at(std::array{std::ssize(values)},
                     {.operands = std::array{in.buffer(), out.buffer()}, .scalars = std::span<const float>{factor}});
    out.download(std::as_writable_bytes(std::span{total}));
    CHECK(total[0] == 7 + 640 * 641);
  }
}

TEST_CASE("a user's names cannot meet those of the C pair's own parameters") {
  const BuiltBundle bundle = build({sum_definition()});
  CHECK_MENTIONS(print_c_pair("program", bundle.manifest, bundle.files)[0].contents, "CUdeviceptr stream_argument");
}

TEST_CASE("a mistake in a definition is refused, and the message names the kernel and the cause") {
  const auto refusal_after = [](const std::function<void(Definition&)>& change) {
    Definition definition = sum_definition();
    change(definition);
    return refusal({definition});
  };
  CHECK_MENTIONS(refusal({}), "no kernel");
  CHECK_MENTIONS(refusal({sum_definition(), sum_definition()}), "another kernel has that name");
  CHECK_MENTIONS(refusal_after([](auto& d) { d.name = "../sum"; }), "must be a C identifier");
  CHECK_MENTIONS(refusal_after([](auto& d) { d.code = nullptr; }), R"(kernel "sum": it has no code)");
  CHECK_MENTIONS(refusal_after([](auto& d) { d.threads = 0; }), "from 1 to 1024");
  CHECK_MENTIONS(refusal_after([](auto& d) { d.variables[0].min = -1; }), "could be negative");
  CHECK_MENTIONS(refusal_after([](auto& d) { d.variables[0].name = "length"; }), "no variable 'count'");
  CHECK_MENTIONS(refusal_after([](auto& d) { d.operands[0].type = "float"; }), R"(unknown type "float")");
  CHECK_MENTIONS(refusal_after([](auto& d) { d.operands[0].alignment = 12; }), "a power of two");
  CHECK_MENTIONS(refusal_after([](auto& d) { d.scalars = {}; }), R"(for sm_80: the definition has no scalar "factor")");
  CHECK_MENTIONS(refusal_after([](auto& d) { d.variables[0].max = 0; }), "needs a positive max");
  CHECK_MENTIONS(refusal_after([](auto& d) { d.scalars.emplace_back("total"); }), "names both an operand");
  const auto too_large = [](Kernel& /*k*/, const Arguments& /*arguments*/) { return Launch{.shared_bytes = 1 << 20}; };
  CHECK_MENTIONS(refusal_after([&](auto& d) { d.code = too_large; }), "1048576 bytes of shared memory");
}

TEST_CASE("code that would be silently wrong is refused") {
  const auto refusal_of = [](const std::function<Value(Kernel&, const Ptr&)>& result) {
    Definition definition = sum_definition();
    definition.code = [&](Kernel& k, const Arguments& arguments) {
      store(arguments.operand("total"), result(k, arguments.operand("stream")).reinterpret(Type::U32), 4);
      return Launch{};
    };
    return refusal({definition});
  };
  const auto from_a_branch = [](Kernel& k, const Ptr& in) {
    U32 loaded;
    k.when(k.lane() == 0, [&] { loaded = load(in, 4); });
    return loaded;
  };
  const auto last_index = [](Kernel& k, const Ptr& /*in*/) {
    U32 last;
    k.loop("all", {U32{0}, 10}, [&](const U32& i) { last = i; });
    return last;
  };
  CHECK_MENTIONS(refusal_of(from_a_branch), "outside the loop or branch");
  CHECK_MENTIONS(refusal_of(last_index), "outside the loop or branch");
  CHECK_MENTIONS(refusal_of([](Kernel& k, auto&) { return k.parameter("more", Type::U32); }), "adds a parameter");
  CHECK_MENTIONS(refusal_of([](Kernel& k, auto&) { return k.block(3); }), "axes 0, 1 and 2");
  CHECK_MENTIONS(refusal_of([](auto&, const Ptr& in) { return load(in, 8); }), "1, 2 or 4 bytes");
  CHECK_MENTIONS(refusal_of([](auto&, const Ptr& in) { return load_f32(in) % 3.0F; }), "unsigned integers");
  CHECK_MENTIONS(refusal_of([](auto&, const Ptr& in) { return half_to_float(load(in, 4), 0, Type::F32); }),
                 "F16 or BF16");
}

TEST_CASE("a loop may begin below zero") {
  Definition definition{.name = "count", .operands = {{"count", Access::Write, "i32", {}}}, .threads = 1};
  definition.code = [](Kernel& k, const Arguments& arguments) {
    const Var count{k, U32{0}};
    const S32 begin = k.block().reinterpret(Type::S32) - 5;
    k.loop("all", {begin, S32{1}}, [&](const S32& /*i*/) { count.set(count.get() + 1); });
    store(arguments.operand("count"), count.get(), 4);
    return Launch{};
  };
  const std::vector kernels{definition};
  const BundleSource source = source_of_program("program", kernels, {});
  const Device device{DeviceKind::Sim};
  const LoadedKernel kernel = device.load(source.describe(0), source.emit(0, *source.targets.front()));
  std::array count{0};
  const runtime::DeviceMemory out{device.context(), sizeof count};
  kernel.launch_at({}, {.operands = std::array{out.buffer()}});
  out.download(std::as_writable_bytes(std::span{count}));
  CHECK(count[0] == 6);
}

}  // namespace
}  // namespace ptxgen::generator
