#include "generator/spec/operations.hpp"

namespace ptxgen::generator {

std::span<const OperationReader> operations() {
  static const std::vector<OperationReader> table = []<class... Each>(const std::variant<Each...>& /*any*/) {
    return std::vector{reader_of(std::type_identity<Each>{})...};
  }(emitters::Operation{});
  return table;
}

}  // namespace ptxgen::generator
