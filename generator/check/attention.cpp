#include "generator/check/codec.hpp"
#include "generator/check/head_arrays.hpp"
#include "generator/check/row_formulas.hpp"

namespace ptxgen::generator {
namespace {

using emitters::AttentionProblem;
using model::Element;
using model::OperandRole;
using Mask = AttentionProblem::Mask;
using Row = std::vector<double>;

/// With seed 0, which `bench` uses, the tokens are the last of a full cache, and a mask is the causal one. Otherwise
/// the cache is partly empty, and tokens are anywhere in it or padding.
class AttentionChecker final : public ArrayChecker {
 public:
  AttentionChecker(const AttentionProblem& problem, std::vector<model::Variable> variables)
      : ArrayChecker(std::move(variables), problem.q.m, problem.cache.n, {problem.q.head_dim}, problem.sequences),
        problem_(problem) {}

  // A query sees the keys up to its own, unless there is no mask.
  Work work(const Sizes& sizes, std::optional<std::int64_t> named) const override {
    const ArraySizes shape = shape_at(sizes);
    const std::int64_t m = shape.m, n = shape.n, head_dim = shape.k, sequences = shape.sequences;
    const std::int64_t window = std::min(problem_.window.value_or(n), n), tokens = std::min(m, n);
    const auto up_to = [&](std::int64_t keys) {
      const auto short_rows = static_cast<double>(std::min(keys, window));
      return short_rows * (short_rows + 1) / 2 + (static_cast<double>(keys) - short_rows) * short_rows;
    };
    const double pairs = problem_.mask == Mask::None ? static_cast<double>(m * n) : up_to(n) - up_to(n - tokens);
    Work all = ArrayChecker::work(sizes, named);
    all.weight_bytes = 2 * bytes_of(problem_.cache.element, sequences * n * problem_.cache.heads * head_dim);
    all.flops = 4 * pairs * static_cast<double>(sequences * problem_.q.heads * head_dim);
    return all;
  }

  Yardstick yardstick(const Sizes& /*sizes*/) const override { return {.rate_inputs = DenseProduct::Inputs::Bf16}; }

 private:
  std::vector<Array> arrays(const ArraySizes& shape, std::uint64_t seed) const override {
    const std::int64_t m = shape.m * shape.sequences, n = shape.n,
                       pitch = shape.sequences > 1 ? problem_.sequence_rows : n;
    const std::int64_t filled = seed != 0 && problem_.mask == Mask::Causal ? n - n / 4 : n;
    const auto position = [=](std::int64_t token) {
      if (seed == 0) return n - shape.m + token % shape.m;
      Random own{seed + static_cast<std::uint64_t>(token)};
      return own.below(8) == 0 ? -1 : own.below(filled);
    };
    const auto in_cache = [=](const Array::Index& at, Random& random) {
      return at[0] % pitch < filled ? random.uniform(-1, 1) : NAN;
    };
    // Scores then spread over several units, so that each key's weight counts.
    const double size =
        std::min(6 / (problem_.scale * std::sqrt(problem_.q.head_dim)), problem_.q.input == Element::F16 ? 6e4 : 1e30);

    std::vector<Array> all{queries_of(problem_.q, m).drawn([=](const Array::Index& /*at*/, Random& random) {
      return random.uniform(-size, size);
    })};
    for (const char* name : {"k_cache", "v_cache"})
      all.push_back(
          cache_of(name, OperandRole::Input, problem_.cache, (shape.sequences - 1) * pitch + n, problem_.q.head_dim)
              .drawn(in_cache));
    if (problem_.mask == Mask::Causal)
      all.push_back(list_of("positions", Element::I32, m).drawn([=](const Array::Index& at, Random& /*random*/) {
        return static_cast<double>(position(at[0]));
      }));
    if (problem_.mask == Mask::Additive) {
      all.push_back(
          Array{"mask", OperandRole::Input, Element::F16, {m, 1, n}}.drawn([=](const Array::Index& at, Random& random) {
            const bool in_hole = seed != 0 && at[2] / 70 % 3 == 1;
            return at[2] > position(at[0]) || in_hole ? -HUGE_VAL : random.uniform(-1, 1);
          }));
    }
    if (problem_.sinks)
      all.push_back(
          list_of("sinks", Element::F32, problem_.q.heads).drawn([](const Array::Index& /*at*/, Random& random) {
            return random.uniform(0, 6);
          }));
    all.push_back(results_of(problem_.q, m));
    return all;
  }

  /// What is added to each key's score.
  Row mask_of(const Expectations& launch, std::int64_t token, std::int64_t n) const {
    if (problem_.mask == Mask::Additive) return launch.row("mask", token);
    Row mask(n);
    if (problem_.mask == Mask::None) return mask;
    const auto position = static_cast<std::int64_t>(launch.entry("positions", token));
    for (std::int64_t key = 0; key < n; ++key) {
      if (key > position || (problem_.window && position - key >= *problem_.window)) mask[key] = -HUGE_VAL;
    }
    return mask;
  }

  // The query and the weights may be rounded to the cache's type. The query's errors are independent, and each key's
  // moves the mean by its weight times its value's distance from the mean.
  void expect_query(std::int64_t token, std::int64_t head, const ArraySizes& shape, Expectations& launch) const {
    const std::int64_t n = shape.n, first_row = token / shape.m * problem_.sequence_rows;
    const double roundoff = float_format(problem_.cache.element).unit_roundoff();
    const Row query = launch.row("q", token, head), mask = mask_of(launch, token, n);
    Row scores, errors;
    std::vector<Row> values;
    for (std::int64_t key = 0; key < n; ++key) {
      if (mask[key] == -HUGE_VAL) continue;
      Row terms = launch.row("k_cache", first_row + key, head / problem_.group());
      for (std::size_t i = 0; i < terms.size(); ++i) terms[i] *= query[i] * problem_.scale;
      const double product = std::accumulate(terms.begin(), terms.end(), 0.0), cap = problem_.soft_cap.value_or(0);
      scores.push_back((cap == 0 ? product : cap * std::tanh(product / cap)) + mask[key]);
      const double spread = std::sqrt(std::inner_product(terms.begin(), terms.end(), terms.begin(), 0.0));
      errors.push_back((problem_.q.input == problem_.cache.element ? 0 : 4 * roundoff * spread) +
                       kRowError * (spread + std::abs(scores.back())));
      values.push_back(launch.row("v_cache", first_row + key, head / problem_.group()));
    }
    if (problem_.sinks) scores.push_back(launch.entry("sinks", head));
    const Row weights = scores.empty() ? scores : softmax(scores);

    for (std::int64_t i = 0; i < problem_.q.head_dim; ++i) {
      double mean = 0, bound = 0;
      for (std::size_t key = 0; key < values.size(); ++key) mean += weights[key] * values[key][i];
      for (std::size_t key = 0; key < values.size(); ++key) {
        const double value = values[key][i];
        bound += weights[key] * (errors[key] * std::abs(value - mean) + (roundoff + 1e-4) * std::abs(value)) +
                 0x1p-25 * std::abs(value);
      }
      launch.expect("y", {token, head, i}, mean, bound);
    }
  }

  void expect(const ArraySizes& shape, std::int64_t budget, Expectations& launch) const override {
    const std::int64_t heads = problem_.q.heads;
    for (const std::int64_t row :
         sample_rows(shape.sequences * shape.m * heads, 8 * std::max<std::int64_t>(shape.n, 8) * shape.k, budget))
      expect_query(row / heads, row % heads, shape, launch);
  }

  AttentionProblem problem_;
};

}  // namespace

std::unique_ptr<Checker> make_checker(const emitters::AttentionProblem& problem,
                                      std::vector<model::Variable> variables) {
  return std::make_unique<AttentionChecker>(problem, std::move(variables));
}

}  // namespace ptxgen::generator
