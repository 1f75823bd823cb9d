#include "emitters/einsum/planning/index_schedule.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "emitters/einsum/planning/memory_units.hpp"
#include "emitters/einsum/planning/penalties.hpp"
#include "emitters/kit/overlap.hpp"
#include "ptxgen/dsl/warp.hpp"

namespace ptxgen::emitters {
namespace {

/// Threads enough to fill a large GPU.
int busy_threads(const Card& card) { return card.sms * 2048; }
/// What a thread should have to load, in vectors, before its sum is shared with another thread, or with another block.
constexpr int kLeastLoadsPerLane = 4, kLeastLoadsPerSplit = 32;
/// Loaded registers that a thread may hold at once.
constexpr int kWordsInFlight = 32;

/// The least power of two that reaches `value`, or `limit`.
int power_of_two_for(double value, int limit) {
  int power = 1;
  while (power < value && power < limit) power *= 2;
  return power;
}

/// The longest vector, up to `bytes`, that the axis allows and that a tensor has contiguous at stride `unit`.
int vector_length(const IndexProgram& program, const std::vector<IndexAxis>& axes, int unit, int bytes) {
  int longest = 1;
  for (int tensor = 0; tensor <= program.output() && !axes.empty(); ++tensor) {
    if (axes[0].strides[tensor].magnitude() != unit) continue;
    longest = std::max(longest, axes[0].extent.alignment(bytes / program.element_bytes(tensor)));
  }
  // A vector of a narrow tensor would fill a thread's registers with wide sums.
  return std::min(longest, 2 * kVectorBytes / info(program.sum_element()).block_bytes);
}

int words_per_vector(const IndexProgram& program, const IndexSchedule& schedule) {
  int words = 0;
  for (int input = 0; input < program.inputs; ++input) {
    const int size = program.element_bytes(input);
    int elements = 1;
    bool contiguous = false;
    for (const auto& [axes, length] :
         {std::pair{&program.kept, schedule.kept_vector}, {&program.summed, schedule.sum_vector}}) {
      if (length == 1 || axes->front().strides[input] == 0) continue;
      elements *= length;
      contiguous |= axes->front().strides[input].magnitude() == 1;
    }
    // Inputs that are widened to 64 bits take the room of that.
    const int held = info(program.arithmetic.sum).block_bytes == 8 ? std::max(size, 8) : size;
    words += program.tensors[input].parts * std::max(1, elements * (contiguous ? held : std::max(held, 4)) / 4);
  }
  return words;
}

void choose_vectors(const IndexProgram& program, IndexSchedule& schedule) {
  const int bytes = program.inputs <= 8 ? kVectorBytes : 8;
  if (!schedule.along_sum) {
    schedule.kept_vector = vector_length(program, program.kept, 1, bytes);
    return;
  }
  schedule.sum_vector = vector_length(program, program.summed, 1, bytes);
  // A sum shorter than a vector leaves room for the next outputs' sums, if they follow it in memory.
  if (points(program.summed) == schedule.sum_vector) {
    schedule.kept_vector =
        vector_length(program, program.kept, schedule.sum_vector, std::max(bytes / schedule.sum_vector, 8));
  }
}

void choose_lanes(const Card& card, double kept_vectors, double sum_vectors, int vector_bytes,
                  IndexSchedule& schedule) {
  constexpr int kThreads = IndexSchedule::kThreads;
  // A small program waits for one load after another, so more threads help it more than longer runs of memory do.
  const bool small = kept_vectors * sum_vectors <= busy_threads(card);
  int most = kThreads / power_of_two_for(kept_vectors, small ? 4 : dsl::kWarpSize);
  if (schedule.along_sum) {
    most = kThreads;
    schedule.sum_lanes = std::max(power_of_two_for(sum_vectors, std::min(kLineBytes / vector_bytes, dsl::kWarpSize)),
                                  power_of_two_for(sum_vectors / kLeastLoadsPerLane, dsl::kWarpSize));
  }
  while (schedule.sum_lanes < most && kept_vectors * schedule.sum_lanes < busy_threads(card) &&
         sum_vectors > kLeastLoadsPerLane * schedule.sum_lanes) {
    schedule.sum_lanes *= 2;
  }
  schedule.kept_lanes = kThreads / schedule.sum_lanes;
}

/// What blocks fetch from L2 of an input, since each finds in L1 only what it has read itself.
double fetched_bytes(const IndexProgram& program, const IndexSchedule& schedule, int input) {
  if (stays_in_l1(program, input)) return 0;
  double bytes = typical_bytes(program, input),
         in_block = schedule.kept_lanes * schedule.kept_vector * schedule.kept_unroll;
  for (const IndexAxis& axis : program.kept) {
    const double spanned = std::clamp(in_block, 1.0, std::max(axis.extent.typical(), 1.0));
    if (axis.strides[input] == 0) bytes *= axis.extent.typical() / spanned;
    in_block /= spanned;
  }
  return bytes;
}

}  // namespace

std::string to_string(const IndexSchedule& s) {
  return fmt::format("along={} vector={}x{} lanes={}x{} unroll={}x{} splits={} index_bits={}",
                     s.along_sum ? "sum" : "output", s.kept_vector, s.sum_vector, s.kept_lanes, s.sum_lanes,
                     s.kept_unroll, s.sum_unroll, s.splits.expr().text(), s.wide ? 64 : 32);
}

IndexSchedule choose_schedule(const Card& card, const IndexProgram& program) {
  IndexSchedule schedule;
  schedule.along_sum = !program.summed.empty() && (program.kept.empty() || scatter(program, program.summed[0]) <
                                                                               scatter(program, program.kept[0]));
  choose_vectors(program, schedule);
  const double kept_vectors = points(program.kept).typical() / schedule.kept_vector;
  const double sum_vectors = points(program.summed).typical() / schedule.sum_vector;
  choose_lanes(card, kept_vectors, sum_vectors, schedule.sum_vector * program.element_bytes(0), schedule);

  int unroll = 1;
  while (unroll < 16 && 2 * unroll * words_per_vector(program, schedule) <= kWordsInFlight) unroll *= 2;
  schedule.sum_unroll = power_of_two_for(sum_vectors / schedule.sum_lanes, unroll);
  // Short sums leave a thread room for several outputs, if there are enough to go round.
  const int room = std::min(unroll / schedule.sum_unroll, std::max(1, 32 / schedule.kept_vector));
  while (2 * schedule.kept_unroll <= room &&
         kept_vectors * schedule.sum_lanes >= 2.0 * schedule.kept_unroll * busy_threads(card))
    schedule.kept_unroll *= 2;
  return schedule;
}

Size choose_splits(const Card& card, const IndexProgram& program, const IndexSchedule& schedule,
                   std::int64_t most_parts) {
  // Few enough to be resident together, since a second wave of such long blocks would leave most of the GPU idle.
  const int busy_blocks = busy_threads(card) / IndexSchedule::kThreads / 2;
  const Size outputs = points(program.kept), terms = points(program.summed);
  const int least_terms = schedule.sum_vector * schedule.sum_lanes * kLeastLoadsPerSplit;
  const double most = std::min<double>(busy_blocks, std::floor(terms.max() / least_terms));
  if (most < 2 || most_parts < 2) return 1;

  const model::Expr some_outputs = max(outputs.expr(), 1);
  const model::Expr to_fill = busy_blocks / ceil_div(some_outputs, schedule.kept_vector * schedule.kept_lanes);
  const model::Expr to_fit = most_parts / some_outputs;
  const model::Expr room = min(to_fill, to_fit);
  if (room.constant().value_or(2) < 2) return 1;
  const double typical =
      std::min(busy_blocks / std::ceil(outputs.typical() / schedule.kept_vector / schedule.kept_lanes),
               terms.typical() / least_terms);
  return {max(min(room, terms.expr() / least_terms), 1), {most, std::max(typical, 1.0)}};
}

double microseconds(const Card& card, const IndexProgram& program, const IndexSchedule& schedule) {
  const double outputs = points(program.kept).typical(), terms = points(program.summed).typical();
  const std::vector<IndexAxis>& lane_axes = schedule.along_sum ? program.summed : program.kept;
  const double per_instruction = dsl::kWarpSize * schedule.kept_vector * schedule.sum_vector;
  const int real_products = is_complex(program.sum_element()) ? 4 : 1;
  double cycles = outputs * terms * program.inputs * real_products / card.einsum.nest_products, bytes = 0;
  for (int tensor = 0; tensor <= program.output() && !lane_axes.empty(); ++tensor) {
    // Neighbouring lanes take neighbouring points, and L1 serves one line in a cycle.
    const int size = program.element_bytes(tensor);
    double run = 1;
    for (auto axis = lane_axes.begin(); axis != lane_axes.end() && axis->strides[tensor].typical() == run; ++axis)
      run *= axis->extent.typical();
    // Where a vector holds whole sums, the next lane has those that follow.
    if (schedule.along_sum && schedule.kept_vector > 1 && program.kept.front().strides[tensor].typical() == run)
      run *= program.kept.front().extent.typical();
    const double step = lane_axes.front().strides[tensor].typical() * size;
    const bool is_output = tensor == program.output();
    cycles += outputs * (is_output ? 1 : terms) * std::clamp(step / kLineBytes, 1 / per_instruction, 1.0);
    const double penalty = is_output ? write_penalty(card, run * size) : read_penalty(card, run * size);
    bytes += typical_bytes(program, tensor) * (step == 0 ? 1 : penalty);
  }
  double fetched = 0;
  for (int input = 0; input < program.inputs; ++input) fetched += fetched_bytes(program, schedule, input);
  const double rounds =
      terms / (schedule.sum_vector * schedule.sum_lanes * schedule.sum_unroll * schedule.splits.typical());
  return card.rates.launch_microseconds + overlapped(cycles / card.sms / card.rates.cycles,
                                                     bytes / card.rates.memory_bytes,
                                                     card.einsum.nest_cache * fetched / card.rates.cache_bytes,
                                                     std::ceil(rounds) * card.einsum.nest_load);
}

}  // namespace ptxgen::emitters
