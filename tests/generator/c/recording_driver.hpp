// A driver that runs nothing, and keeps what a C pair asks of it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "runtime/context.hpp"

namespace ptxgen::test {

/// A launch as numbers: grid, block, shared bytes, whether it is dependent, and then its parameters.
struct Enqueued {
  std::string entry;
  std::vector<std::uint64_t> numbers;

  bool operator==(const Enqueued&) const = default;
};

struct RecordingDriver {
  runtime::DeviceInfo device{.capability = 90, .sm_count = 132, .max_shared_bytes = 227 << 10, .driver_version = 13000};
  unsigned sm_count_of_partition = 0;  ///< With 0, the context cannot say.
  bool capturing = false;
  int calls_until_failure = -1;
  bool has_jit = true;
  /// The size of each of an entry's parameters.
  std::function<std::vector<std::size_t>(const std::string& entry)> parameter_bytes;

  std::string ptx;
  int modules = 0;
  std::map<std::string, int> shared_bytes;
  std::vector<Enqueued> launches;
  std::string report;
};

extern RecordingDriver driver;

/// What this driver makes of a tensor map: its fields in the order of cuTensorMapEncodeTiled's, mixed into one number.
std::uint64_t digest(const std::vector<std::uint64_t>& fields);

}  // namespace ptxgen::test
