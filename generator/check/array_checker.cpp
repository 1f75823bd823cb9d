#include "generator/check/array_checker.hpp"

#include <cmath>
#include <numeric>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "generator/check/codec.hpp"
#include "generator/check/coverage.hpp"

namespace ptxgen::generator {
namespace {

using model::Element;
using model::OperandRole;

void for_each_index(const Array& array, const auto& visit) {
  for (std::int64_t row = 0; row < array.shape[0]; ++row) {
    for (std::int64_t head = 0; head < array.shape[1]; ++head) {
      for (std::int64_t column = 0; column < array.shape[2]; ++column) visit(Array::Index{row, head, column});
    }
  }
}

double read(Element element, const std::uint8_t* first, std::int64_t index) {
  if (element == Element::I32) return load<std::int32_t>(first + 4 * index);
  return element == Element::I64 ? static_cast<double>(load<std::int64_t>(first + 8 * index))
                                 : decode(element, first, index);
}

void write(Element element, std::uint8_t* first, std::int64_t index, double value) {
  if (element == Element::I32) return store(first + 4 * index, static_cast<std::int32_t>(value));
  if (element == Element::I64) return store(first + 8 * index, static_cast<std::int64_t>(value));
  encode(element, first, index, value);
}

/// `rest` is an output, and is left with poison where its elements were.
std::string check_written(const Array& array, Bytes& rest) {
  const int size = info(array.element).block_bytes;
  std::string failure;
  for_each_index(array, [&](const Array::Index& at) {
    const auto element = std::span{rest}.subspan(array.offset(at) * size, size);
    if (failure.empty() && is_poison(element))
      failure = fmt::format("{}[{}] was not written", array.name, fmt::join(at, ", "));
    std::ranges::fill(element, kPoison);
  });
  return failure;
}

}  // namespace

std::int64_t Array::bytes() const {
  return values() == 0 ? 0 : bytes_of(element, offset({shape[0] - 1, shape[1] - 1, shape[2]}));
}

Array Array::drawn(Draw how) const {
  Array copy = *this;
  copy.draw = std::move(how);
  return copy;
}

Array list_of(std::string name, Element element, std::int64_t count) {
  return {std::move(name), OperandRole::Input, element, {count, 1, 1}};
}

Array::Draw distinct_ids(std::int64_t rows, Element element) {
  std::int64_t step = rows * 5 / 8 + 1;
  while (std::gcd(step, rows) != 1) ++step;
  const std::array<std::int64_t, 3> outside{-1, rows, element == Element::I64 ? std::int64_t{1} << 32 : -rows};
  return [=](const Array::Index& at, Random& /*random*/) {
    const std::int64_t index = at[0];
    return static_cast<double>(index >= rows || index % 7 == 2 ? outside[index / 7 % 3] : (index + 1) * step % rows);
  };
}

const Array& Expectations::find(std::string_view name) const { return *std::ranges::find(arrays_, name, &Array::name); }

std::vector<double> Expectations::row(std::string_view name, std::int64_t index, std::int64_t head) const {
  const Array& array = find(name);
  const std::uint8_t* const first = operands_->at(array.name).data();
  std::vector<double> values(array.shape[2]);
  for (std::int64_t i = 0; i < array.shape[2]; ++i)
    values[i] = read(array.element, first, array.offset({index, head, i}));
  return values;
}

void Expectations::expect(std::string_view name, const Array::Index& at, double exact, double bound) {
  const Array& array = find(name);
  if (is_float(array.element)) {
    const FloatFormat format = float_format(array.element);
    bound += format.unit_roundoff() * (std::abs(exact) + bound) + std::max(format.smallest_step(), 0x1p-100);
  }
  expected_[array.name].push_back({at, exact, bound});
}

Judge Expectations::judge() && {
  for (const Array& array : arrays_) {
    expected_.try_emplace(array.name);
    if (array.role == OperandRole::InOut) before_[array.name] = operands_->at(array.name);
  }
  operands_ = nullptr;
  return [all = std::move(*this)](ByteView output) { return all.verdict(output); };
}

Verdict Expectations::verdict(ByteView output) const {
  Tally tally;
  std::string stray;
  for (const Array& array : arrays_) {
    if (!is_written(array.role)) continue;
    if (std::ssize(output) < array.bytes())
      return {fmt::format("{} has {} bytes, not {}", array.name, output.size(), array.bytes())};
    Bytes rest(output.begin(), output.begin() + array.bytes());
    output = output.subspan(array.bytes());
    const bool is_output = array.role == OperandRole::Output;
    const int size = info(array.element).block_bytes;
    for (const Expected& expected : expected_.at(array.name)) {
      const std::int64_t offset = array.offset(expected.at);
      const double value = read(array.element, rest.data(), offset),
                   of_integer = value == expected.exact ? 0 : HUGE_VAL;
      tally.add(
          is_float(array.element) ? share_of_bound(expected.exact, expected.bound, value, array.element) : of_integer,
          [&] {
            return fmt::format("{}[{}] is {:.9g}, not {:.9g} +- {:.2g}", array.name, fmt::join(expected.at, ", "),
                               value, expected.exact, expected.bound);
          });
      if (!is_output) std::copy_n(&before_.at(array.name)[offset * size], size, &rest[offset * size]);
    }
    if (stray.empty() && is_output) stray = check_written(array, rest);
    if (stray.empty() && (is_output ? !is_poison(rest) : rest != before_.at(array.name)))
      stray = fmt::format("{} was written where it should stay as it was", array.name);
  }
  return tally.verdict(stray);
}

Sizes ArrayChecker::with_defaults(Sizes sizes) const {
  for (const model::Variable& variable : variables_) sizes.emplace(variable.name, variable.max);
  return sizes;
}

ArraySizes ArrayChecker::shape_at(const Sizes& sizes) const {
  const auto size = [&](const char* name, emitters::Extent extent) {
    return extent.ranged ? sizes.at(name) : extent.max;
  };
  return {{size("m", m_), size("n", n_), size("k", k_)}, size("sequences", sequences_)};
}

std::vector<Sizes> ArrayChecker::covering_sizes(std::span<const model::Variable> variables,
                                                std::span<const model::Variant> variants, double products) const {
  return sizes_at_edges(variables, variants, products, [&](const Sizes& sizes) {
    const Work all = work(sizes, std::nullopt);
    Effort effort{.products = std::max(all.flops / 2, static_cast<double>(all.bytes))};
    for (const Array& array : arrays(shape_at(sizes), 0)) effort.bytes += array.bytes();
    return effort;
  });
}

Operands ArrayChecker::seeded_operands(const Sizes& sizes, std::uint64_t seed, Operands given) const {
  Random random{seed};
  for (const Array& array : arrays(shape_at(sizes), seed)) {
    if (array.role == OperandRole::Output || array.role == OperandRole::Weight) continue;
    Bytes& bytes = given[array.name] = Bytes(array.bytes(), kPoison);
    for_each_index(array, [&](const Array::Index& at) {
      if (const double value = array.draw(at, random); !std::isnan(value))
        write(array.element, bytes.data(), array.offset(at), value);
    });
  }
  return given;
}

Judge ArrayChecker::judge(const Sizes& sizes, const Operands& operands, std::int64_t budget) const {
  Expectations launch{arrays(shape_at(sizes), 0), operands};
  expect(shape_at(sizes), budget, launch);
  return std::move(launch).judge();
}

// Only as many rows of a cache or a table are touched as there are tokens.
Work ArrayChecker::work(const Sizes& sizes, std::optional<std::int64_t> /*named*/) const {
  const ArraySizes shape = shape_at(sizes);
  Work all;
  for (Array& array : arrays(shape, 0)) {
    if (array.role == OperandRole::InOut || array.role == OperandRole::Weight)
      array.shape[0] = std::min(array.shape[0], shape.m);
    all.bytes += bytes_of(array.element, array.values());
  }
  return all;
}

std::vector<std::int64_t> sample_rows(std::int64_t rows, std::int64_t work, std::int64_t budget) {
  constexpr std::int64_t kFewest = 8;
  return rows == 0 ? std::vector<std::int64_t>{} : sample_indices(rows, std::max(budget / work, kFewest));
}

}  // namespace ptxgen::generator
