#include "generator/check/reference.hpp"

#include <fmt/format.h>

#include "generator/check/codec.hpp"

namespace ptxgen::generator {
namespace {

/// A GPU's own NaN has a clear sign bit, so no result is all ones.
std::string check_coverage(std::string_view name, const Matrix& y, ByteView output) {
  const model::ElementInfo& element = info(y.element);
  const bool is_q8 = element.block_values > 1;
  for (std::int64_t row = 0; row < y.rows; ++row) {
    const std::int64_t start = y.row_offset(row);
    const ByteView blocks = output.subspan(start, y.row_bytes());
    // Few bytes of a result are poison, so skipping to them is far quicker than looking at each value.
    for (std::size_t at = 0; (at = view_text(blocks).find(static_cast<char>(kPoison), at)) != std::string::npos;) {
      const std::size_t block = at / element.block_bytes;
      const ByteView bytes = blocks.subspan(block * element.block_bytes, element.block_bytes);
      if (is_poison(is_q8 ? bytes.subspan(q8_fields(y.element).sum, 2) : bytes)) {
        return fmt::format("{}[{}, {}] was not written", name, row, block * element.block_values);
      }
      at = (block + 1) * element.block_bytes;
    }
    if (row + 1 < y.rows && !is_poison(output.subspan(start + y.row_bytes(), y.row_offset(1) - y.row_bytes()))) {
      return fmt::format("the gap after row {} of {} was written", row, name);
    }
  }
  return {};
}

}  // namespace

Verdict Reference::judge(ByteView output) const {
  if (const std::int64_t bytes = y_.bytes() + y_scales_.bytes(); std::ssize(output) != bytes) {
    return {fmt::format("y has {} bytes, not {}", output.size(), bytes)};
  }
  const ByteView scales = output.subspan(y_.bytes());

  Tally tally;
  for (const Expected& expected : expected_) {
    const Matrix& matrix = expected.is_scale ? y_scales_ : y_;
    const std::uint8_t* row = (expected.is_scale ? scales : output).data() + matrix.row_offset(expected.row);
    const double value = decode(matrix.element, row, expected.column);
    tally.add(share_of_bound(expected.exact, expected.bound, value, matrix.element), [&] {
      return fmt::format("{}[{}, {}] is {:.9g}, not {:.9g} +- {:.2g}", expected.is_scale ? "y_scales" : "y",
                         expected.row, expected.column, value, expected.exact, expected.bound);
    });
  }
  const std::string coverage = check_coverage("y", y_, output);
  return tally.verdict(coverage.empty() ? check_coverage("y_scales", y_scales_, scales) : coverage);
}

}  // namespace ptxgen::generator
