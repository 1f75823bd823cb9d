#include "runtime/launch_counters.hpp"

#include <algorithm>

namespace ptxgen::runtime {

LaunchCounters& LaunchCounters::global() {
  // Never destroyed, so that it outlives the callers' own static objects.
  static auto* const counters = new LaunchCounters;
  return *counters;
}

RouteCounter& LaunchCounters::route(std::string_view name) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(routes_, name, &RouteCounter::route);
  return found != routes_.end() ? *found : routes_.emplace_back(name);
}

std::vector<const RouteCounter*> LaunchCounters::routes() const {
  const std::lock_guard lock(mutex_);
  std::vector<const RouteCounter*> routes;
  routes.reserve(routes_.size());
  for (const RouteCounter& counter : routes_) routes.push_back(&counter);
  return routes;
}

void LaunchCounters::reset() {
  const std::lock_guard lock(mutex_);
  for (RouteCounter& counter : routes_) counter.launches = counter.captures = 0;
}

}  // namespace ptxgen::runtime
