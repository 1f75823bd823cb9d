// The drop-in simulated driver, with its inside hidden from ThreadSanitizer and from the count of allocations.
#pragma once

#include <cstddef>

namespace ptxgen::test {

/// How often this thread has called operator new outside the driver.
std::size_t allocation_count();

}  // namespace ptxgen::test
