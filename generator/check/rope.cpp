#include <complex>
#include <numbers>

#include "generator/check/head_arrays.hpp"
#include "generator/check/row_formulas.hpp"

namespace ptxgen::generator {
namespace {

using emitters::RopeProblem;
using model::Element;
using model::OperandRole;
using Row = std::vector<double>;

class RopeChecker final : public ArrayChecker {
 public:
  RopeChecker(const RopeProblem& problem, std::vector<model::Variable> variables)
      : ArrayChecker(std::move(variables), problem.q.m, problem.store ? problem.store->cache.n : emitters::Extent{1},
                     {problem.q.head_dim}),
        problem_(problem) {}

 private:
  std::vector<Array> arrays(const ArraySizes& shape, std::uint64_t /*seed*/) const override {
    const emitters::Queries& q = problem_.q;
    const auto& store = problem_.store;
    std::vector<Array> all{
        queries_of(q, shape.m),
        list_of("positions", Element::I32, shape.m).drawn([](const Array::Index& /*at*/, Random& random) {
          const auto size = static_cast<double>(random.below(std::int64_t{4} << random.below(30)));
          return random.below(8) == 0 ? -size : size;
        })};
    if (problem_.frequency_factors) {
      all.push_back(list_of("frequency_factors", Element::F32, problem_.rotary_dim / 2)
                        .drawn([](const Array::Index& /*at*/, Random& random) { return random.uniform(1, 8); }));
    }
    if (problem_.epsilon) all.push_back({"q_norm_weight", OperandRole::Input, q.input, {1, 1, q.head_dim}});
    if (problem_.epsilon && store) all.push_back({"k_norm_weight", OperandRole::Input, q.input, {1, 1, q.head_dim}});
    if (store) {
      for (const char* name : {"k", "v"})
        all.push_back({name, OperandRole::Input, q.input, {shape.m, store->cache.heads, q.head_dim}, store->stride});
      const Array::Draw slot = distinct_ids(shape.n, store->index);
      all.push_back(list_of("slots", store->index, shape.m).drawn(slot));
      if (store->v_slots) {
        all.push_back(list_of("v_slots", store->index, shape.m).drawn([=](const Array::Index& at, Random& random) {
          return slot({shape.m - 1 - at[0]}, random);
        }));
      }
      for (const char* name : {"k_cache", "v_cache"})
        all.push_back(cache_of(name, OperandRole::InOut, store->cache, shape.n, q.head_dim));
    }
    all.push_back(results_of(q, shape.m));
    return all;
  }

  /// Each pair's angle from one position to the next.
  Row frequencies(const Expectations& launch) const {
    const int pairs = problem_.rotary_dim / 2;
    Row all(pairs);
    for (int pair = 0; pair < pairs; ++pair) {
      const double plain = std::exp(-std::log(double{problem_.theta}) * pair / pairs);
      double kept = 0;
      if (const auto& yarn = problem_.yarn) {
        const auto pair_with = [&](double turns) {
          return pairs * std::log2(static_cast<double>(yarn->length) / (2 * std::numbers::pi * turns)) /
                 std::log2(double{problem_.theta});
        };
        const double first = std::max(0.0, std::floor(pair_with(yarn->beta_fast))),
                     last = std::min(2.0 * pairs - 1, std::ceil(pair_with(yarn->beta_slow)));
        kept = 1 - std::clamp((pair - first) / std::max(last - first, 0.001), 0.0, 1.0);
      }
      all[pair] = std::lerp(plain / problem_.factor, plain, kept) /
                  (problem_.frequency_factors ? launch.entry("frequency_factors", pair) : 1);
    }
    return all;
  }

  /// Of the operand `from`, whose head goes to that row of `to`. An angle has an f32's precision.
  void expect_turned(Expectations& launch, const Row& frequencies, const std::string& from, std::int64_t token,
                     std::int64_t head, std::string_view to, std::int64_t row) const {
    Row y = launch.row(from, token, head), bounds(y.size());
    if (problem_.epsilon) y = rms_norm(y, launch.row(from + "_norm_weight", 0), *problem_.epsilon);
    for (std::size_t i = 0; i < y.size(); ++i) bounds[i] = kRowError * std::abs(y[i]);
    const bool adjacent = problem_.pairing == RopeProblem::Pairing::Adjacent;
    for (std::size_t pair = 0; pair < frequencies.size(); ++pair) {
      const std::size_t a = adjacent ? 2 * pair : pair, b = a + (adjacent ? 1 : frequencies.size());
      const double angle = launch.entry("positions", token) * frequencies[pair];
      const std::complex<double> turned = std::complex{y[a], y[b]} * std::polar(double{problem_.magnitude}, angle);
      y[a] = turned.real();
      y[b] = turned.imag();
      bounds[a] = bounds[b] = std::abs(turned) * (kRowError + 0x1p-22 * std::abs(angle));
    }
    for (std::int64_t i = 0; i < std::ssize(y); ++i) launch.expect(to, {row, head, i}, y[i], bounds[i]);
  }

  void expect(const ArraySizes& shape, std::int64_t budget, Expectations& launch) const override {
    const Row each = frequencies(launch);
    const std::int64_t heads = problem_.q.heads;
    for (const std::int64_t row : sample_rows(shape.m * heads, shape.k * kProductsPerOutput, budget))
      expect_turned(launch, each, "q", row / heads, row % heads, "y", row / heads);
    if (!problem_.store) return;
    for (std::int64_t token = 0; token < shape.m; ++token) {
      const auto slot = static_cast<std::int64_t>(launch.entry("slots", token));
      const auto v_slot = problem_.store->v_slots ? static_cast<std::int64_t>(launch.entry("v_slots", token)) : slot;
      for (std::int64_t head = 0; head < problem_.store->cache.heads; ++head) {
        if (slot >= 0 && slot < shape.n) expect_turned(launch, each, "k", token, head, "k_cache", slot);
        if (v_slot < 0 || v_slot >= shape.n) continue;
        const Row value = launch.row("v", token, head);
        for (std::int64_t i = 0; i < shape.k; ++i) launch.expect("v_cache", {v_slot, head, i}, value[i], 0);
      }
    }
  }

  RopeProblem problem_;
};

}  // namespace

std::unique_ptr<Checker> make_checker(const emitters::RopeProblem& problem, std::vector<model::Variable> variables) {
  return std::make_unique<RopeChecker>(problem, std::move(variables));
}

}  // namespace ptxgen::generator
