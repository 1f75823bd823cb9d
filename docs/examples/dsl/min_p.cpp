// Min-p sampling's filter: drops the tokens under a tenth of a row's likeliest, and scales the rest to a sum of 1.
#include <algorithm>
#include <cstdio>

#include "emitters/formats/activations.hpp"
#include "emitters/kit/module_builder.hpp"
#include "generator/check/device.hpp"
#include "ir/tile/reduce.hpp"

using namespace ptxgen;
using namespace emitters;
constexpr int kRows = 4, kTokens = 1000;
constexpr auto kF32 = model::Element::F32;

Emitted emit_min_p(const model::Kernel& interface, const ptx::Target& target) {
  EntryBuilder k{interface, "min_p", target, dsl::kWarpSize};
  const dsl::Ptr p = k.operand("p").at(k.block(), 4 * kTokens);
  const dsl::Ptr q = k.operand("q").at(k.block(), 4 * kTokens);
  const dsl::Range mine{k.lane(), kTokens, dsl::kWarpSize};
  const dsl::Var best{k, 0.0F}, total{k, 0.0F};
  k.loop("best", mine, [&](auto i) { best.set(max(best.get(), load_float(kF32, p, i))); });
  const dsl::F32 least = 0.1F * tile::reduce_lanes(best.get(), dsl::kWarpSize, tile::largest);
  const auto kept = [&](auto i) { return select(load_float(kF32, p, i) >= least, load_float(kF32, p, i), 0.0F); };
  k.loop("total", mine, [&](auto i) { total.set(total.get() + kept(i)); });
  const dsl::F32 sum = tile::reduce_lanes(total.get(), dsl::kWarpSize, tile::sum);
  k.loop("scale", mine, [&](auto i) { store_float(kF32, q, i, kept(i) / sum); });
  ModuleBuilder module{"min-p filter", target};
  module.add({.route = "plain", .schedule = "a warp for each row"}, k.finish({kRows, 1, 1}));
  return module.finish();
}

int main() {
  const model::Kernel interface{.name = "min_p",
                                .operands = {matrix("p", model::OperandRole::Input, kF32, kRows, kTokens),
                                             matrix("q", model::OperandRole::Output, kF32, kRows, kTokens)}};
  std::array<float, kRows * kTokens> p{}, q{};  // Each row of p has 0 to 999, so 100 to 999 stay, whose sum is 494550.
  for (int i = 0; i < kRows * kTokens; ++i) p[i] = static_cast<float>((i + i / kTokens) % kTokens);
  for (const auto kind : {generator::DeviceKind::Sim, generator::DeviceKind::Auto}) {
    const generator::Device device{kind};
    const auto kernel = device.load(interface, emit_min_p(interface, *ptx::find_target("sm_75")));
    runtime::DeviceMemory in{device.context(), sizeof p}, out{device.context(), sizeof q};
    in.upload(std::as_bytes(std::span{p}));
    kernel.launch_at({}, {.operands = std::array{in.buffer(), out.buffer()}});
    out.download(std::as_writable_bytes(std::span{q}));
    const bool right = std::ranges::equal(p, q, [](float a, float b) { return b == (a < 100 ? 0 : a / 494550); });
    std::printf("%s on %s\n", right ? "right" : "WRONG", device.name().c_str());
    if (!right) return 1;
  }
}
