// What several references do to a row, in f64.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <vector>

namespace ptxgen::generator {

/// The relative error of a few f32 operations, a sum among them.
inline constexpr double kRowError = 1e-5;

inline std::vector<double> rms_norm(std::vector<double> row, const std::vector<double>& weights, double epsilon) {
  const double squares = std::inner_product(row.begin(), row.end(), row.begin(), 0.0);
  const double size = std::sqrt(squares / static_cast<double>(row.size()) + epsilon);
  for (std::size_t i = 0; i < row.size(); ++i) row[i] *= weights[i] / size;
  return row;
}

inline std::vector<double> softmax(std::vector<double> row) {
  const double largest = std::ranges::max(row);
  double sum = 0;
  for (double& value : row) {
    value = std::exp(value - largest);
    sum += value;
  }
  for (double& value : row) value /= sum;
  return row;
}

inline double largest_magnitude(std::span<const double> values) {
  double largest = 0;
  for (const double value : values) largest = std::max(largest, std::abs(value));
  return largest;
}

}  // namespace ptxgen::generator
