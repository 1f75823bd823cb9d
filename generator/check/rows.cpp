// The checkers of the operations on rows.
#include "generator/check/array_checker.hpp"
#include "generator/check/random_values.hpp"
#include "generator/check/row_formulas.hpp"
#include "generator/check/weights.hpp"

namespace ptxgen::generator {
namespace {

using model::Element;
using model::OperandRole;
using Row = std::vector<double>;
using Variables = std::vector<model::Variable>;

Array x_of(const emitters::FloatRows& x, const ArraySizes& shape) {
  return {"x", OperandRole::Input, x.input, {shape.m, 1, shape.k}, x.x_stride.value_or(shape.k)};
}

Array output(std::string name, Element element, std::int64_t rows, std::int64_t columns) {
  return {std::move(name), OperandRole::Output, element, {rows, 1, columns}};
}

/// They are far from 0, so that their powers overflow unless the largest is taken off. Many are equal, and some hidden.
double draw_logit(const Array::Index& at, Random& random) {
  if (at[2] != 0 && random.below(16) == 0) return -HUGE_VAL;
  return static_cast<double>((at[0] % 3 - 1) * 100) + static_cast<double>(random.below(64) - 32) / 4;
}

/// The error of an exponential grows with its argument.
double softmax_bound(double share) { return share == 0 ? 0 : share * (kRowError - 3e-7 * std::log(share)); }

class RmsNormChecker final : public ArrayChecker {
 public:
  RmsNormChecker(const emitters::RmsNormProblem& problem, Variables variables)
      : ArrayChecker(std::move(variables), problem.x.m, {1}, problem.x.k), problem_(problem) {}

 private:
  std::vector<Array> arrays(const ArraySizes& shape, std::uint64_t /*seed*/) const override {
    const std::array sizes{1.0, 1e-3, problem_.x.input == Element::F16 ? 6e4 : 1e30};
    return {x_of(problem_.x, shape).drawn([=](const Array::Index& at, Random& random) {
              return sizes[at[0] % 3] * random.uniform(-1, 1);
            }),
            {"norm_weight", OperandRole::Input, problem_.x.input, {1, 1, shape.k}},
            output("y", problem_.output, shape.m, shape.k)};
  }

  void expect(const ArraySizes& shape, std::int64_t budget, Expectations& launch) const override {
    for (const std::int64_t row : sample_rows(shape.m, shape.k * kProductsPerOutput, budget)) {
      const Row y = rms_norm(launch.row("x", row), launch.row("norm_weight", 0), problem_.epsilon);
      for (std::int64_t i = 0; i < shape.k; ++i) launch.expect("y", {row, 0, i}, y[i], kRowError * std::abs(y[i]));
    }
  }

  emitters::RmsNormProblem problem_;
};

class SoftmaxChecker final : public ArrayChecker {
 public:
  SoftmaxChecker(const emitters::SoftmaxProblem& problem, Variables variables)
      : ArrayChecker(std::move(variables), problem.x.m, {1}, problem.x.k), problem_(problem) {}

 private:
  std::vector<Array> arrays(const ArraySizes& shape, std::uint64_t /*seed*/) const override {
    return {x_of(problem_.x, shape).drawn(draw_logit), output("y", problem_.output, shape.m, shape.k)};
  }

  void expect(const ArraySizes& shape, std::int64_t budget, Expectations& launch) const override {
    for (const std::int64_t row : sample_rows(shape.m, shape.k * kProductsPerOutput, budget)) {
      const Row y = softmax(launch.row("x", row));
      for (std::int64_t i = 0; i < shape.k; ++i) launch.expect("y", {row, 0, i}, y[i], softmax_bound(y[i]));
    }
  }

  emitters::SoftmaxProblem problem_;
};

class TopKChecker final : public ArrayChecker {
 public:
  TopKChecker(const emitters::TopKProblem& problem, Variables variables)
      : ArrayChecker(std::move(variables), problem.x.m, {1}, problem.x.k), problem_(problem) {}

 private:
  std::vector<Array> arrays(const ArraySizes& shape, std::uint64_t /*seed*/) const override {
    return {x_of(problem_.x, shape).drawn(draw_logit), output("ids", Element::I32, shape.m, problem_.top_k),
            output("values", Element::F32, shape.m, problem_.top_k)};
  }

  void expect(const ArraySizes& shape, std::int64_t budget, Expectations& launch) const override {
    using Softmax = emitters::TopKProblem::Softmax;
    for (const std::int64_t row : sample_rows(shape.m, shape.k * kProductsPerOutput, budget)) {
      const Row x = launch.row("x", row);
      std::vector<std::int64_t> order(shape.k);
      std::iota(order.begin(), order.end(), 0);
      std::ranges::sort(order, {},
                        [&](std::int64_t i) { return std::tuple{!std::isnan(x[i]), std::isnan(x[i]) ? 0 : -x[i], i}; });
      Row values(problem_.softmax == Softmax::All ? shape.k : problem_.top_k);
      for (std::size_t i = 0; i < values.size(); ++i) values[i] = x[order[i]];
      if (problem_.softmax != Softmax::None) values = softmax(values);
      for (std::int64_t i = 0; i < problem_.top_k; ++i) {
        launch.expect("ids", {row, 0, i}, static_cast<double>(order[i]), 0);
        launch.expect("values", {row, 0, i}, values[i],
                      problem_.softmax == Softmax::None ? 0 : softmax_bound(values[i]));
      }
    }
  }

  emitters::TopKProblem problem_;
};

class GatherChecker final : public ArrayChecker {
 public:
  GatherChecker(const emitters::GatherProblem& problem, Variables variables)
      : ArrayChecker(std::move(variables), problem.m, problem.n, problem.k), problem_(problem) {}

  Operands seeded_operands(const Sizes& sizes, std::uint64_t seed, Operands given) const override {
    Random random{seed};
    const Layouts layouts = planes(shape_at(sizes));
    for (const model::Plane& plane : problem_.weight.planes()) {
      const std::string name{plane.name()};
      if (!given.contains(name)) given[name] = random_plane(plane.role, layouts.at(name), random);
    }
    if (const std::string_view scalar = info(problem_.weight.kind).scalar; !scalar.empty())
      given[std::string{scalar}] = random_scales(dense(Element::F32, 1, 1), random);
    return ArrayChecker::seeded_operands(sizes, seed, std::move(given));
  }

 private:
  Layouts planes(const ArraySizes& shape) const {
    Layouts all;
    for (const model::Plane& plane : problem_.weight.planes()) {
      const auto [lines, values] = plane.shape(shape.n, shape.k);
      all[std::string{plane.name()}] = dense(plane.element, lines, values);
    }
    return all;
  }

  std::vector<Array> arrays(const ArraySizes& shape, std::uint64_t /*seed*/) const override {
    const Array::Draw ids = distinct_ids(shape.n, problem_.index);
    std::vector<Array> all{list_of("ids", problem_.index, shape.m).drawn([=](const Array::Index& at, Random& random) {
      return ids({at[0] % shape.n}, random);
    })};
    for (const auto& [name, plane] : planes(shape))
      all.push_back({name, OperandRole::Weight, plane.element, {plane.rows, 1, plane.columns}});
    all.push_back(output("y", problem_.output, shape.m, shape.k));
    return all;
  }

  // A weight may be the difference of two larger terms, which are rounded.
  void expect(const ArraySizes& shape, std::int64_t budget, Expectations& launch) const override {
    const Layouts layouts = planes(shape);
    for (const std::int64_t row : sample_rows(shape.m, shape.k * kProductsPerOutput, budget)) {
      const auto id = static_cast<std::int64_t>(launch.entry("ids", row));
      const Row y = id < 0 || id >= shape.n ? Row(shape.k)
                                            : weight_row({problem_.weight, shape.k}, layouts, launch.operands(), 0, id);
      const double bound = 1e-6 * largest_magnitude(y);
      for (std::int64_t i = 0; i < shape.k; ++i) launch.expect("y", {row, 0, i}, y[i], bound);
    }
  }

  emitters::GatherProblem problem_;
};

class ScatterChecker final : public ArrayChecker {
 public:
  ScatterChecker(const emitters::ScatterProblem& problem, Variables variables)
      : ArrayChecker(std::move(variables), problem.x.m, problem.n, problem.x.k), problem_(problem) {}

 private:
  std::vector<Array> arrays(const ArraySizes& shape, std::uint64_t /*seed*/) const override {
    return {x_of(problem_.x, shape),
            list_of("ids", problem_.index, shape.m).drawn(distinct_ids(shape.n, problem_.index)),
            {"y", OperandRole::InOut, problem_.output, {shape.n, 1, shape.k}}};
  }

  void expect(const ArraySizes& shape, std::int64_t /*budget*/, Expectations& launch) const override {
    for (std::int64_t row = 0; row < shape.m; ++row) {
      const auto id = static_cast<std::int64_t>(launch.entry("ids", row));
      const Row x = launch.row("x", row);
      for (std::int64_t i = 0; i < shape.k && id >= 0 && id < shape.n; ++i) launch.expect("y", {id, 0, i}, x[i], 0);
    }
  }

  emitters::ScatterProblem problem_;
};

}  // namespace

std::unique_ptr<Checker> make_checker(const emitters::RmsNormProblem& problem, std::vector<model::Variable> variables) {
  return std::make_unique<RmsNormChecker>(problem, std::move(variables));
}

std::unique_ptr<Checker> make_checker(const emitters::SoftmaxProblem& problem, std::vector<model::Variable> variables) {
  return std::make_unique<SoftmaxChecker>(problem, std::move(variables));
}

std::unique_ptr<Checker> make_checker(const emitters::TopKProblem& problem, std::vector<model::Variable> variables) {
  return std::make_unique<TopKChecker>(problem, std::move(variables));
}

std::unique_ptr<Checker> make_checker(const emitters::GatherProblem& problem, std::vector<model::Variable> variables) {
  return std::make_unique<GatherChecker>(problem, std::move(variables));
}

std::unique_ptr<Checker> make_checker(const emitters::ScatterProblem& problem, std::vector<model::Variable> variables) {
  return std::make_unique<ScatterChecker>(problem, std::move(variables));
}

}  // namespace ptxgen::generator
