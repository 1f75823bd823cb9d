#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

namespace ptxgen::runtime {

struct RouteCounter {
  explicit RouteCounter(std::string_view name) : route(name) {}

  void count(bool captured) {
    ++launches;
    if (captured) ++captures;
  }

  const std::string route;
  std::atomic<std::uint64_t> launches{0};
  std::atomic<std::uint64_t> captures{0};
};

/// A counter for each route that has been loaded. None ever moves or goes.
class LaunchCounters {
 public:
  static LaunchCounters& global();

  RouteCounter& route(std::string_view name);

  /// In the order in which they were first asked for.
  std::vector<const RouteCounter*> routes() const;

  void reset();

 private:
  mutable std::mutex mutex_;
  std::deque<RouteCounter> routes_;
};

}  // namespace ptxgen::runtime
