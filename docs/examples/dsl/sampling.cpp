// Min-p sampling's filter: drops the tokens under a share of a row's likeliest, and scales the rest to a sum of 1.
#include "ptxgen/dsl.hpp"
#include "ptxgen/tile/reduce.hpp"

using namespace ptxgen::dsl;
namespace tile = ptxgen::tile;

constexpr int kTokens = 1000;

// A block is one warp, and takes one row.
Launch min_p(Kernel& k, const Arguments& arguments) {
  const Ptr p = arguments.operand("p").at(k.block(), 4 * kTokens);
  const Ptr q = arguments.operand("q").at(k.block(), 4 * kTokens);
  const Range mine{k.lane(), kTokens, kWarpSize};
  const auto probability = [&](const U32& i) { return load_f32(p.at(i, 4)); };

  const Var best{k, 0.0F};
  k.loop("best", mine, [&](const U32& i) { best.set(max(best.get(), probability(i))); });
  const F32 least = arguments.scalar("share") * tile::reduce_lanes(best.get(), kWarpSize, tile::largest);
  const auto kept = [&](const U32& i) { return select(probability(i) >= least, probability(i), 0.0F); };

  const Var total{k, 0.0F};
  k.loop("total", mine, [&](const U32& i) { total.set(total.get() + kept(i)); });
  const F32 sum = tile::reduce_lanes(total.get(), kWarpSize, tile::sum);

  k.loop("scale", mine, [&](const U32& i) { store_f32(q.at(i, 4), kept(i) / sum); });
  return {.grid = {Expr::variable("rows"), 1, 1}};
}

int main(int argc, char** argv) {
  const std::vector<Expr> shape{Expr::variable("rows"), kTokens};
  const Definition filter{.name = "min_p",
                          .variables = {{.name = "rows", .max = 4096}},
                          .operands = {{"p", Access::Read, "f32", shape}, {"q", Access::Write, "f32", shape}},
                          .scalars = {"share"},
                          .threads = kWarpSize,
                          .code = min_p};
  return generate(argc, argv, {filter});
}
