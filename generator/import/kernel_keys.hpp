// The words in which a spec asks for a format, and for the kernels that quantise x.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "generator/import/model_spec.hpp"

namespace ptxgen::generator {

/// The JSON members for every choice that the format leaves, each after a comma.
std::string format_keys(const model::WeightFormat& format, std::int64_t k);

/// One `quantize` for each kind of x that some linear takes.
class Quantizers {
 public:
  /// For a linear with such weights, whose x has up to `rows` rows. A float input needs none.
  void add(const model::WeightFormat& format, model::Element input, std::int64_t rows, std::int64_t k);

  std::vector<ImportedKernel> kernels() const;

 private:
  /// x's type, its k, and the columns that share a value of `x_scales`.
  std::map<std::tuple<model::Element, std::int64_t, std::int64_t>, std::int64_t> most_rows_;
};

}  // namespace ptxgen::generator
