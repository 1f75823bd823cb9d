#include "generator/einsum/axes.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include <fmt/format.h>

#include "generator/einsum/error.hpp"
#include "generator/text.hpp"

namespace ptxgen::generator {
namespace {

using emitters::EinsumOperand;
using emitters::EinsumProblem;
using emitters::EinsumSize;

/// A letter, or the ellipsis with a place in it.
using Label = std::string;
using Labels = std::vector<Label>;

constexpr std::string_view kLenientRemedy = "remove \"opset\" to allow it";

bool same(EinsumSize a, EinsumSize b) {
  return a.variable == b.variable && (a.variable != EinsumSize::kFixed || a.value == b.value);
}

bool is_one(EinsumSize extent) { return same(extent, {1}); }
bool is_letter(const Label& label) { return !label.starts_with(Term::kEllipsis); }

/// How many dimensions the term's ellipsis stands for.
std::size_t ellipsis_rank(const Term& term, const EinsumShape& shape, std::size_t input) {
  const bool open = term.has(Term::kEllipsis);
  if (shape.size() < term.letters() || (!open && shape.size() > term.letters())) {
    throw EinsumError(fmt::format("in{} has {} dimension(s), but its term {} needs {}{}", input, shape.size(),
                                  quote(term.text()), open ? "at least " : "", term.letters()),
                      input);
  }
  return shape.size() - term.letters();
}

/// One label for each dimension. Ellipses line up at the right, so one of `rank` takes the last of `widest` axes.
Labels spell_out(const Term& term, std::size_t rank, std::size_t widest) {
  Labels labels;
  labels.reserve(term.labels.size() + rank);
  for (const Label& label : term.labels) {
    if (label != Term::kEllipsis) {
      labels.push_back(label);
      continue;
    }
    for (std::size_t i = widest - rank; i < widest; ++i) labels.push_back(label + std::to_string(i));
  }
  return labels;
}

void check_onnx_ellipses(const Equation& equation, std::span<const std::size_t> ranks) {
  std::optional<std::size_t> first;
  for (std::size_t i = 0; i < ranks.size(); ++i) {
    if (!equation.inputs[i].has(Term::kEllipsis)) continue;
    if (!first) first = i;
    if (ranks[i] == ranks[*first]) continue;
    throw EinsumError(
        fmt::format("the ellipsis is {} dimension(s) of in{} but {} of in{}, which ONNX's specification forbids; {}",
                    ranks[i], i, ranks[*first], *first, kLenientRemedy),
        i);
  }
  const bool in_output = equation.output.has(Term::kEllipsis);
  if (in_output && !first) {
    throw EinsumError(
        fmt::format("only the output has an ellipsis, which ONNX's specification does not define; {}", kLenientRemedy));
  }
  if (!in_output && first && ranks[*first] > 0) {
    throw EinsumError(
        fmt::format("the ellipsis is summed, which ONNX's specification does not define; {}", kLenientRemedy));
  }
}

/// Gathers the axes, each with the extent that all its dimensions agree on.
class AxisTable {
 public:
  AxisTable(EinsumProblem& problem, Reading reading) : problem_(problem), reading_(reading) {}

  void add_input(std::size_t input, const Labels& labels, const EinsumShape& shape) {
    for (std::size_t i = 0; i < labels.size(); ++i) {
      const EinsumSize first = shape[is_letter(labels[i]) ? std::ranges::find(labels, labels[i]) - labels.begin() : i];
      if (!same(first, shape[i])) {
        throw EinsumError(fmt::format("in{} repeats the label '{}' with extents {} and {}; a diagonal needs equal ones",
                                      input, labels[i], text(first), text(shape[i])),
                          input);
      }
      meet(input, labels[i], shape[i]);
    }
  }

  int index_of(const Label& label) const { return axes_.at(label); }

 private:
  void meet(std::size_t input, const Label& label, EinsumSize extent) {
    if (!axes_.contains(label)) add_axis(input, label, extent);
    const int index = index_of(label);
    EinsumSize& known = problem_.axes[index].extent;
    if (same(known, extent)) return;

    const auto clash = [&] {
      const std::string axis = is_letter(label)
                                   ? fmt::format("the label '{}'", label)
                                   : fmt::format("broadcast axis {}", label.substr(Term::kEllipsis.size()));
      return fmt::format("{} has extent {} in in{} but {} in in{}", axis, text(extent), input, text(known),
                         sources_[index]);
    };
    if (!is_one(known) && !is_one(extent)) throw EinsumError(clash() + "; make them the same, or one of them 1", input);
    if (reading_ == Reading::Onnx && is_letter(label)) {
      throw EinsumError(
          fmt::format("{}, a broadcast that ONNX's specification does not define; {}", clash(), kLenientRemedy), input);
    }
    if (is_one(known)) {
      known = extent;
      sources_[index] = input;
    }
  }

  void add_axis(std::size_t input, const Label& label, EinsumSize extent) {
    if (sources_.size() == emitters::kMostEinsumAxes) {
      throw EinsumError(fmt::format("in{} brings the labels above the limit of {}; merge some", input, sources_.size()),
                        input);
    }
    problem_.axes.push_back({label, extent});
    axes_[label] = static_cast<int>(sources_.size());
    sources_.push_back(input);
  }

  std::string text(EinsumSize extent) const {
    return extent.variable == EinsumSize::kFixed ? fmt::to_string(extent.value)
                                                 : quote(problem_.variables[extent.variable].range.name);
  }

  EinsumProblem& problem_;
  Reading reading_;
  std::map<Label, int> axes_;
  std::vector<std::size_t> sources_;  ///< For each axis, the input that gave its extent.
};

}  // namespace

EinsumProblem resolve_axes(const Equation& equation, std::span<const EinsumShape> shapes,
                           std::vector<emitters::EinsumVariable> extents, Reading reading) {
  if (shapes.size() != equation.inputs.size()) {
    throw EinsumError(fmt::format("the equation has {} input term(s), but \"shapes\" has {}; give one list for each",
                                  equation.inputs.size(), shapes.size()));
  }
  std::vector<std::size_t> ranks(shapes.size());
  for (std::size_t i = 0; i < shapes.size(); ++i) ranks[i] = ellipsis_rank(equation.inputs[i], shapes[i], i);
  if (reading == Reading::Onnx) check_onnx_ellipses(equation, ranks);
  const std::size_t widest = std::ranges::max(ranks);

  EinsumProblem problem{.equation = equation.text(), .variables = std::move(extents)};
  AxisTable table{problem, reading};
  std::vector<Labels> labels(shapes.size());
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    labels[i] = spell_out(equation.inputs[i], ranks[i], widest);
    table.add_input(i, labels[i], shapes[i]);
  }
  problem.inputs.reserve(shapes.size());
  // Only now is it known which dimensions of extent 1 meet a longer one.
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    EinsumOperand& input = problem.inputs.emplace_back();
    input.axes.reserve(labels[i].size());
    for (std::size_t j = 0; j < labels[i].size(); ++j) {
      const int axis = table.index_of(labels[i][j]);
      input.axes.push_back(same(shapes[i][j], problem.axes[axis].extent) ? axis : EinsumOperand::kBroadcast);
    }
  }
  for (const Label& label : spell_out(equation.output, widest, widest)) {
    problem.output.axes.push_back(table.index_of(label));
  }
  if (problem.output.axes.size() > emitters::kMostEinsumRank) {
    throw EinsumError(fmt::format("the output would have {} axes; the limit is {}", problem.output.axes.size(),
                                  emitters::kMostEinsumRank));
  }
  return problem;
}

bool is_pair_contraction(const Equation& equation, std::span<const EinsumShape> shapes) {
  if (equation.inputs.size() != 2) return false;
  const auto has = [&](std::size_t input, const Label& label) {
    const Term& term = equation.inputs[input];
    return label == Term::kEllipsis ? shapes[input].size() > term.letters() : term.has(label);
  };
  return std::ranges::any_of(equation.inputs[0].labels, [&](const Label& label) {
    return has(0, label) && has(1, label) && !equation.output.has(label);
  });
}

EinsumShape shape_of(const EinsumProblem& problem, const EinsumOperand& operand) {
  EinsumShape shape;
  shape.reserve(operand.axes.size());
  for (const int axis : operand.axes) {
    shape.push_back(axis == EinsumOperand::kBroadcast ? EinsumSize{1} : problem.axes[axis].extent);
  }
  return shape;
}

}  // namespace ptxgen::generator
