// Independent tasks on several threads, with the outcome that one thread would have.
#pragma once

#include <cstddef>
#include <functional>

namespace ptxgen::runtime {

/// The cores that this process may run on.
int usable_cores();

/// Calls `task` with each index below `count`, on at most `jobs` threads, of which the caller's is one. If tasks throw,
/// this throws what the one with the lowest index did, and some later ones may not have run.
void for_each_index(std::size_t count, int jobs, const std::function<void(std::size_t)>& task);

}  // namespace ptxgen::runtime
