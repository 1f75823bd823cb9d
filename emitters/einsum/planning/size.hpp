#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ptxgen/model/expression.hpp"

namespace ptxgen::emitters {

/// An extent, stride or offset, and what is known of it before the launch. It is kept as a product, so that a dense
/// stride such as `64 * seq` is seen to continue the axis below it.
class Size {
 public:
  /// `max` and `typical` are magnitudes. They are floats since a product of bounds need not fit an integer.
  struct Known {
    double max = 0;
    double typical = 0;
    std::int64_t multiple_of = 1;
    bool may_be_negative = false;
  };

  Size(std::int64_t value = 0) : coefficient_(value) {}
  Size(const model::Expr& value, const Known& known);

  model::Expr expr() const;
  std::optional<std::int64_t> constant() const;
  double max() const;
  double typical() const;
  bool may_be_negative() const;

  /// The largest power of two, up to `limit`, that is known to divide it.
  int alignment(int limit) const;

  Size magnitude() const;

  /// The next multiple of a power of two.
  Size rounded_up(int multiple) const;

  /// By a power of two that is known to divide it.
  Size divided_by(int divisor) const;

  bool operator==(const Size&) const = default;
  friend Size operator*(const Size& a, const Size& b);
  friend Size operator+(const Size& a, const Size& b);

 private:
  struct Factor {
    model::Expr value;
    std::string text;
    Known known;

    bool operator==(const Factor& other) const { return text == other.text; }
  };

  std::int64_t coefficient_;
  std::vector<Factor> factors_;  ///< In the order of their texts.
};

/// The launch variable that counts the slices of an axis.
std::string slice_index(int axis);

/// With every such index at 0. The first slice is as large as any, and guards, which can name no slice, are made of it.
model::Expr in_first_slice(const model::Expr& expr);
Size in_first_slice(const Size& size);

/// Combines the distinct `terms` as a balanced tree, since manifests limit an expression's depth. `none` is for no
/// terms.
model::Expr combine_all(model::Operator op, std::vector<model::Expr> terms, const model::Expr& none);

}  // namespace ptxgen::emitters
