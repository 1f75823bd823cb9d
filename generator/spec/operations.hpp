#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "emitters/problem.hpp"
#include "generator/spec/fields.hpp"

namespace ptxgen::generator {

/// A value of a kernel's `op`: its keys, and the rules that join them.
struct OperationReader {
  std::string_view name;
  std::vector<Key> keys;
  emitters::Operation (*read)(const Fields& fields);
  /// Null, or the slow part of reading, which waits until the whole spec is known to be within its limits.
  void (*finish)(const JsonNode& node, emitters::Operation& operation) = nullptr;
};

/// In the order of `emitters::Operation`.
std::span<const OperationReader> operations();

// Each in its operation's own file.
OperationReader reader_of(std::type_identity<emitters::LinearProblem> operation);
OperationReader reader_of(std::type_identity<emitters::LinearSetProblem> operation);
OperationReader reader_of(std::type_identity<emitters::QuantizeProblem> operation);
OperationReader reader_of(std::type_identity<emitters::EinsumProblem> operation);
OperationReader reader_of(std::type_identity<emitters::ElementwiseProblem> operation);
OperationReader reader_of(std::type_identity<emitters::AttentionProblem> operation);
OperationReader reader_of(std::type_identity<emitters::RopeProblem> operation);
OperationReader reader_of(std::type_identity<emitters::RmsNormProblem> operation);
OperationReader reader_of(std::type_identity<emitters::SoftmaxProblem> operation);
OperationReader reader_of(std::type_identity<emitters::TopKProblem> operation);
OperationReader reader_of(std::type_identity<emitters::GatherProblem> operation);
OperationReader reader_of(std::type_identity<emitters::ScatterProblem> operation);

}  // namespace ptxgen::generator
