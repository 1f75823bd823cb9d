// The tables of a spec's own keys and of its kernels', from which come both the reader's checks and the schema.
#pragma once

#include <vector>

#include "generator/spec/operations.hpp"

namespace ptxgen::generator {

inline constexpr std::int64_t kMaxKernels = 100'000;

const std::vector<Key>& spec_keys();
const Key& version_key();
const Key& targets_key();

/// Selects the table for a kernel's other keys.
const Key& op_key();

/// The operation's own keys, between those that every kernel has.
std::vector<Key> kernel_keys(const OperationReader& operation);

}  // namespace ptxgen::generator
