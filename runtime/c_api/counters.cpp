// The plan cache's limit, and the counters.
#include "runtime/c_api/boundary.hpp"
#include "runtime/launch_counters.hpp"
#include "runtime/plan_cache.hpp"

using namespace ptxgen::c_api;
using namespace ptxgen::runtime;

void ptxgen_plan_cache_set_limit(uint64_t bytes) {
  guarded([&] { PlanCache::global().set_limit(bytes); });
}

ptxgen_status ptxgen_counters_read(ptxgen_counters* counters) {
  return guarded([&] {
    const PlanCache::Statistics cache = PlanCache::global().statistics();
    ptxgen_counters result{.plan_builds = cache.builds,
                           .plan_build_nanoseconds = cache.build_nanoseconds,
                           .plan_hits = cache.hits,
                           .plan_evictions = cache.evictions,
                           .cached_plans = cache.plans,
                           .cached_bytes = cache.bytes};
    for (const RouteCounter* route : LaunchCounters::global().routes()) {
      result.launches += route->launches;
      result.captures += route->captures;
      ++result.route_count;
    }
    write_struct(counters, "counters", result);
  });
}

ptxgen_status ptxgen_counters_route(size_t index, ptxgen_route_counter* counter) {
  return guarded([&] {
    const auto routes = LaunchCounters::global().routes();
    const RouteCounter& found = *item_at(routes, index, "route");
    write_struct(counter, "counter", {.route = found.route.c_str(), .launches = found.launches});
  });
}

void ptxgen_counters_reset() {
  guarded([] {
    PlanCache::global().reset_counters();
    LaunchCounters::global().reset();
  });
}
