// Floats to Q8_1. Rows are dense, so x is one run of blocks, and each block goes to a quad of lanes.
#include <fmt/format.h>

#include "emitters/formats/activations.hpp"
#include "emitters/kit/module_builder.hpp"
#include "emitters/quantize/quantize.hpp"
#include "ptxgen/dsl/convert.hpp"
#include "ptxgen/tile/mma.hpp"
#include "ptxgen/tile/reduce.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;
using model::Expr;
using tile::kQuadSize;

constexpr int kQ8Threads = 128;
constexpr int kQuadsPerBlock = kQ8Threads / kQuadSize;
constexpr int kMostQ8Blocks = 1 << 16;

void quantize_block(const RunValues& values, const Q8Block& fields, const Ptr& block, const U32& run,
                    const Pred& exists) {
  const F32 largest = float_of(tile::reduce_lanes(largest_bits(values), kQuadSize, tile::largest));
  const F32 sum = tile::reduce_lanes(tile::reduce(std::vector<Value>(values.begin(), values.end()), tile::sum),
                                     kQuadSize, tile::sum);
  const F32 d = largest / 127.0F;

  // In a block of zeros 0 / 0 is NaN, which rounds to 0.
  const auto code = [&](int i) { return round_to_integer(values[i] / d).reinterpret(Type::U32); };
  store_words(block + fields.codes + run * kRunColumns, {pack_bytes(code, 0), pack_bytes(code, 4)}, exists);
  store(block + fields.d, floats_to_pair(d, sum, Type::F16), 4, exists & (run == 0));
}

}  // namespace

Emitted emit_q8_1(const QuantizeProblem& quantize, const Job& job) {
  const Expr segment_count = expression("m", quantize.m) * (expression("k", quantize.k) / kSegmentColumns);

  EntryBuilder k{job.interface, job.entry_prefix(), job.target(), kQ8Threads};
  const Ptr x = k.operand("x");
  const Ptr y = k.operand("y");
  const U64 segments = widen(k.size("segments", segment_count, quantize.m.max * (quantize.k.max / kSegmentColumns)));
  const U32 run = k.thread() % kQuadSize;

  k.wait_for_previous_kernel();
  k.let_next_kernel_start();
  k.loop("segments", {widen(k.block()) * kQuadsPerBlock, segments, kMostQ8Blocks * kQuadsPerBlock},
         [&](const U64& first) {
           const U64 segment = first + widen(k.thread() / kQuadSize);
           const Pred exists = segment < segments;
           const Ptr from = x + segment * model::bytes_of(quantize.input, kSegmentColumns);
           const RunValues values = load_values(quantize.input, from, {0, run, select(exists, kRunColumns, 0)});
           quantize_block(values, Q8Block{quantize.output}, y + segment * Q8Block::kBytes, run, exists);
         });

  ModuleBuilder module{job.interface.name + ": " + to_string(quantize), job.target()};
  module.add({.route = "plain", .schedule = fmt::format("warps={}", kQ8Threads / kWarpSize)},
             k.finish({min(ceil_div(segment_count, kQuadsPerBlock), kMostQ8Blocks), 1, 1}));
  return module.finish();
}

}  // namespace ptxgen::emitters
