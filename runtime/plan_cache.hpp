#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "runtime/context.hpp"
#include "runtime/model/plan.hpp"

namespace ptxgen::runtime {

/// All that determines a plan. Addresses and scalars are no part of one.
struct PlanKey {
  cu::Context context = nullptr;
  std::uint64_t context_id = 0;
  const model::Code* code = nullptr;  ///< Stands for the kernel and its target.
  model::Values values;               ///< Sizes and strides.

  bool operator==(const PlanKey& other) const;
};

/// Keeps the plans that were used last, up to a limit in bytes. A plan owns nothing on a device, so evicting one calls
/// no driver and harms no launch, not even one that is using it. Any thread may call.
class PlanCache {
 public:
  static constexpr std::uint64_t kDefaultLimit = 16 << 20;

  struct Counters {
    std::uint64_t builds = 0;
    std::uint64_t build_nanoseconds = 0;
    std::uint64_t hits = 0;
    std::uint64_t evictions = 0;
  };

  struct Statistics : Counters {
    std::uint64_t plans = 0;
    std::uint64_t bytes = 0;
  };

  /// The process's own, which PTXGEN_PLAN_CACHE=0 disables.
  static PlanCache& global();

  /// A disabled one keeps nothing, whatever its limit.
  explicit PlanCache(bool enabled = true) : enabled_(enabled) {}

  /// Calls `build` if it has no such plan. A hit allocates nothing.
  std::shared_ptr<const model::Plan> find(const PlanKey& key, const std::function<model::Plan()>& build);

  /// Drops plans whose code is about to go, and whose keys another might then share.
  void forget(const Context& context, const model::Code& code);

  void set_limit(std::uint64_t bytes);
  Statistics statistics() const;
  void reset_counters();

 private:
  struct Entry {
    std::vector<std::int64_t> values;
    PlanKey key;  ///< Refers to `values`.
    std::shared_ptr<const model::Plan> plan;
    std::uint64_t bytes = 0;
  };
  using Entries = std::list<Entry>;

  struct Hash {
    std::size_t operator()(const PlanKey& key) const;
  };

  // These need the lock.
  void insert(const PlanKey& key, const std::shared_ptr<const model::Plan>& plan);
  Entries::iterator erase(Entries::iterator entry);
  void evict_to_limit();

  const bool enabled_;
  mutable std::mutex mutex_;
  std::uint64_t limit_ = kDefaultLimit;
  std::uint64_t bytes_ = 0;
  Counters counters_;
  Entries entries_;  ///< The most recently used first.
  std::unordered_map<PlanKey, Entries::iterator, Hash> index_;
};

}  // namespace ptxgen::runtime
