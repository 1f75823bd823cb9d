// A warp has one head of one token: a query's, a key's or a value's. A lane has some of its pairs.
#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <numbers>

#include "emitters/attention/attention.hpp"
#include "emitters/attention/heads.hpp"
#include "emitters/kit/module_builder.hpp"
#include "emitters/kit/row_runs.hpp"
#include "emitters/kit/scalars.hpp"
#include "ptxgen/dsl/convert.hpp"
#include "ptxgen/tile/reduce.hpp"

namespace ptxgen::emitters {
namespace {

using namespace dsl;
using model::Element;
using model::OperandRole;

constexpr int kWarps = 4;

/// For each pair, the whole turns from one position to the next. YaRN leaves the fast pairs as they are, slows the slow
/// ones by the factor, and blends those between. Hosts' pow and log may differ in a double's last bit, which rounding
/// to a float hides in all but about one value of 2^29.
std::vector<std::uint32_t> turns_of(const RopeProblem& problem) {
  constexpr double kTurn = 2 * std::numbers::pi;
  const double dimensions = problem.rotary_dim, theta = problem.theta;
  const auto pair_that_turns = [&](double times) {
    return dimensions * std::log(static_cast<double>(problem.yarn.value().length) / (times * kTurn)) /
           (2 * std::log(theta));
  };
  std::vector<std::uint32_t> table;
  for (int pair = 0; pair < problem.rotary_dim / 2; ++pair) {
    double slowed = 1;
    if (const auto& yarn = problem.yarn) {
      const double low = std::max(std::floor(pair_that_turns(yarn->beta_fast)), 0.0);
      const double high = std::min(std::ceil(pair_that_turns(yarn->beta_slow)), dimensions - 1);
      slowed = std::clamp((pair - low) / std::max(high - low, 1e-3), 0.0, 1.0);
    }
    const double turns = std::pow(theta, -2 * pair / dimensions) / kTurn * (1 - slowed + slowed / problem.factor);
    table.push_back(std::bit_cast<std::uint32_t>(static_cast<float>(turns)));
  }
  return table;
}

/// The sine and cosine of `count` times `turns` whole turns. Taylor's series are short for half the angle.
std::array<F32, 2> sine_and_cosine(const F32& count, const F32& turns) {
  constexpr float kRounding = 0x1.8p23F;
  // Past 2^22 turns, the first rounding leaves several.
  const F32 rest = fma(count, turns, kRounding - fma(count, turns, kRounding));
  const F32 half = (rest + (kRounding - (rest + kRounding))) * std::numbers::pi_v<float>;
  const F32 square = half * half;
  F32 sine = 1.0F, cosine = 1.0F;
  for (int power = 12; power > 0; power -= 2) {
    sine = fma(sine * (-1.0F / static_cast<float>(power * (power + 1))), square, 1.0F);
    cosine = fma(cosine * (-1.0F / static_cast<float>(power * (power - 1))), square, 1.0F);
  }
  sine = sine * half;
  return {sine * cosine * 2.0F, fma(sine * -2.0F, sine, 1.0F)};
}

HeadLayout new_heads(const RopeProblem& problem, const RopeProblem::Store& store) {
  return {problem.q.input, store.cache.heads, problem.q.head_dim, store.stride, problem.q.head_dim};
}

int heads_in_all(const RopeProblem& problem) {
  return problem.q.heads + (problem.store ? 2 * problem.store->cache.heads : 0);
}

class RopeKernel {
 public:
  RopeKernel(const Job& job, const RopeProblem& problem)
      : problem_(problem), k_(job.interface, job.entry_prefix(), job.target(), kWarps * kWarpSize) {
    for (const model::Operand& operand : job.interface.operands) operands_[operand.name] = k_.operand(operand.name);
    if (problem.store) n_ = k_.extent("n", problem.store->cache.n);
    turns_ = k_.table("$turns", turns_of(problem));
  }

  Launchable emit() {
    const U32 token = k_.block(), head = k_.block(1) * kWarps + k_.warp();
    k_.let_next_kernel_start();
    k_.wait_for_previous_kernel();
    k_.when(head < problem_.q.heads, [&] {
      k_.phase("Queries");
      const Pairs pairs = load_pairs(HeadLayout::of_input(problem_.q).at(operands_.at("q"), token, head));
      store_pairs(problem_.q.output, HeadLayout::of_output(problem_.q).at(operands_.at("y"), token, head),
                  turned(normed(pairs, "q_norm_weight"), token), true);
    });
    if (problem_.store) store_in_cache(*problem_.store, token, head - problem_.q.heads);
    return k_.finish({expression("m", problem_.q.m), (heads_in_all(problem_) - 1) / kWarps + 1, 1});
  }

 private:
  using Pairs = std::vector<std::vector<Value>>;

  /// `index` counts the heads of keys, and then those of values.
  void store_in_cache(const RopeProblem::Store& store, const U32& token, const U32& index) {
    for (const bool is_key : {true, false}) {
      const U32 head = is_key ? index : U32{index - store.cache.heads};
      k_.when(head < store.cache.heads, [&] {
        k_.phase(is_key ? "Keys" : "Values");
        const RowIndex slot{store.index, operands_.at(is_key || !store.v_slots ? "slots" : "v_slots"), token, n_};
        const Pairs pairs = load_pairs(new_heads(problem_, store).at(operands_.at(is_key ? "k" : "v"), token, head));
        store_pairs(store.cache.element,
                    HeadLayout::of(store.cache, problem_.q.head_dim)
                        .at(operands_.at(is_key ? "k_cache" : "v_cache"), slot.row, head),
                    is_key ? turned(normed(pairs, "k_norm_weight"), token) : pairs, slot.exists);
      });
    }
  }

  int own_pairs() const { return (problem_.q.head_dim / 2 - 1) / kWarpSize + 1; }
  U32 pair_of(int own) { return own * kWarpSize + k_.lane(); }
  Pred has_pair(int own) { return pair_of(own) < problem_.q.head_dim / 2; }

  /// Past `rotary_dim`, neighbours are pairs.
  std::vector<Ptr> places(Element element, const Ptr& head, int own) {
    const U32 pair = pair_of(own);
    const int half = problem_.rotary_dim / 2, size = info(element).block_bytes;
    const Pred apart = Pred{problem_.pairing == RopeProblem::Pairing::Halves} & (pair < half);
    const Ptr first = head.at(select(apart, pair, 2 * pair), size);
    return {first, first + U32{select(apart, half * size, size)}};
  }

  Pairs load_pairs(const Ptr& head) {
    Pairs pairs(own_pairs());
    for (int own = 0; own < own_pairs(); ++own)
      pairs[own] = load_scalars(problem_.q.input, places(problem_.q.input, head, own), has_pair(own));
    return pairs;
  }

  void store_pairs(Element element, const Ptr& head, const Pairs& pairs, const Pred& guard) {
    for (int own = 0; own < own_pairs(); ++own)
      store_scalars(element, places(element, head, own), pairs[own], guard & has_pair(own));
  }

  // Large values are shrunk first, so that their squares stay finite.
  Pairs normed(Pairs pairs, const std::string& weight) {
    if (!problem_.epsilon) return pairs;
    std::vector<Value> sizes;
    for (const auto& pair : pairs) sizes.push_back(max(abs(pair[0]), abs(pair[1])));
    const F32 shrink = select(any_lane(tile::reduce(sizes, tile::largest) > 0x1p50F), 0x1p-80F, 1.0F);
    Value squares = 0.0F;
    for (auto& pair : pairs) {
      for (Value& value : pair) {
        value = value * shrink;
        squares = fma(value, value, squares);
      }
    }
    const F32 inverse = inverse_root(fma(tile::reduce_lanes(squares, kWarpSize, tile::sum),
                                         1.0F / static_cast<float>(problem_.q.head_dim),
                                         shrink * std::max(*problem_.epsilon, 0x1p-126F) * shrink));
    const Pairs weights = load_pairs(operands_.at(weight));
    for (int own = 0; own < own_pairs(); ++own) {
      for (const int i : {0, 1}) pairs[own][i] = pairs[own][i] * inverse * weights[own][i];
    }
    return pairs;
  }

  Pairs turned(Pairs pairs, const U32& token) {
    const F32 position = to_float(load(operands_.at("positions").at(token, 4), 4).reinterpret(Type::S32));
    const int rotary_pairs = problem_.rotary_dim / 2;
    for (int own = 0; own * kWarpSize < rotary_pairs; ++own) {
      const U32 pair = min(pair_of(own), rotary_pairs - 1);
      F32 turns = load_f32(turns_.at(pair, 4));
      if (problem_.frequency_factors) turns = turns / load_f32(operands_.at("frequency_factors").at(pair, 4));
      const auto [sine, cosine] = sine_and_cosine(position, turns);
      const F32 a = pairs[own][0] * problem_.magnitude, b = pairs[own][1] * problem_.magnitude;
      const Pred rotates = pair_of(own) < rotary_pairs;
      pairs[own] = {select(rotates, fma(a, cosine, -b * sine), pairs[own][0]),
                    select(rotates, fma(b, cosine, a * sine), pairs[own][1])};
    }
    return pairs;
  }

  const RopeProblem& problem_;
  EntryBuilder k_;
  std::map<std::string, Ptr> operands_;
  U32 n_;
  Ptr turns_;
};

}  // namespace

void describe(const RopeProblem& problem, model::Kernel& kernel) {
  const Queries& q = problem.q;
  const auto& store = problem.store;
  const model::Expr m = declare(kernel, "m", q.m, 0);
  const auto add = [&](model::Operand operand) { kernel.operands.push_back(std::move(operand)); };
  add(HeadLayout::of_input(q).operand("q", OperandRole::Input, m));
  if (store) {
    for (const char* name : {"k", "v"}) add(new_heads(problem, *store).operand(name, OperandRole::Input, m));
    add(list("slots", store->index, m));
    if (store->v_slots) add(list("v_slots", store->index, m));
  }
  add(list("positions", Element::I32, m));
  if (problem.frequency_factors) add(list("frequency_factors", Element::F32, problem.rotary_dim / 2));
  if (problem.epsilon) add(list("q_norm_weight", q.input, q.head_dim));
  if (problem.epsilon && store) add(list("k_norm_weight", q.input, q.head_dim));
  if (store) {
    const model::Expr n = declare(kernel, "n", store->cache.n, 1);
    for (const char* name : {"k_cache", "v_cache"})
      add(HeadLayout::of(store->cache, q.head_dim).operand(name, OperandRole::InOut, n));
  }
  add(HeadLayout::of_output(q).operand("y", OperandRole::Output, m));
}

Emitted emit(const RopeProblem& problem, const Job& job) {
  return single_launch(job, to_string(problem.q), RopeKernel{job, problem}.emit());
}

}  // namespace ptxgen::emitters
