#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "emitters/problem.hpp"
#include "generator/spec/fields.hpp"

namespace ptxgen::generator {

/// A value of a kernel's `op`: its keys, and the rules that join them.
struct Operation {
  using Request = decltype(emitters::Problem::operation);

  std::string_view name;
  std::vector<Key> keys;
  Request (*read)(const Fields& fields);
};

std::span<const Operation> operations();

}  // namespace ptxgen::generator
